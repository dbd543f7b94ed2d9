import json
from pathlib import Path

import pytest
from safetensors.torch import load_file

from consolibench.core.checkpoints import save_checkpoint
from consolibench.execution.runner import execute

pytestmark = pytest.mark.xdist_group("slurm")

SLOW_ENCODER = """
name: slow
family: vision
data: {name: digits, format: digits, shape: [8, 8, 1], classes: 10}
protocols:
  quick: {seeds: 1, encoder: {width: 8, epochs: 10000, patience: 10000}}
"""


def finish(process, code=0):
    printed, said = process.communicate(timeout=240)
    assert process.returncode == code, said
    return json.loads(printed or "[]"), said


def test_one_can_leave_and_collect_later_and_a_cancelled_job_is_run_again(
    slurm, ask, write_method, workspace
):
    fit = "if Path('hang').exists():\n  os.remove('hang')\n"
    write_method(fit=fit + "  Path('job').write_text(os.environ['SLURM_JOB_ID']); time.sleep(300)")
    Path("hang").touch()
    line = (
        "run --method mine.py --task digits --seeds 2 --slurm --partition short --json --no-track"
    )
    first = slurm.bench(line)
    assert any("You can leave" in said for said in first.stderr)
    first.kill()
    first.communicate()
    slurm.until(lambda: Path("job").exists() and Path("job").read_text())

    second = slurm.bench(line)
    assert any("in the queue already" in said for said in second.stderr)
    slurm.say(f"scancel --signal=KILL --full {Path('job').read_text()}")
    records, said = finish(second, code=1)
    assert "Submitted" not in said
    assert sorted(record["status"] for record in records) == ["failed", "ok"]
    assert "its Slurm job" in said

    last, said = finish(slurm.bench(line))
    assert "Submitted 1 job as" in said
    assert sum(record in last for record in records) == 1
    local = execute(ask("online", protocol="standard", seeds=2), workspace, track=False)
    assert [record["metrics"] for record in last] == [record.metrics for record in local]


def test_a_preempted_stage_resumes_from_its_checkpoint(slurm, write, monkeypatch, tmp_path):
    write("slow.yaml", SLOW_ENCODER)
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    command = slurm.bench(
        "run --method online --task slow.yaml --protocol quick --slurm --no-track --json"
    )
    slurm.until(lambda: list(tmp_path.glob("cache/checkpoints/[!.]*")))
    (job,) = slurm.say("squeue --noheader --states=RUNNING --format=%i").split()
    slurm.say(f"scancel --signal=USR2 {job}")  # the warning that comes before a pre-emption
    slurm.until(lambda: "PENDING" in slurm.say(f"squeue --jobs={job} --format=%T"))
    # The checkpoint is made to say that all epochs are done. From the start, they would take hours.
    (folder,) = tmp_path.glob("cache/checkpoints/[!.]*")
    save_checkpoint(folder, load_file(folder / "checkpoint.safetensors"), [1.0] * 10_000)
    (record,), _ = finish(command)
    assert record["status"] == "ok"
    assert not folder.exists()


def test_at_the_time_limit_a_job_is_queued_again_only_if_it_can_resume(slurm, write_method):
    fit = """from consolibench.core.checkpoints import save_checkpoint
attempt = os.environ.get('SLURM_RESTART_COUNT', '0')
if attempt == '0': save_checkpoint(Path('checkpoint'), {}, 1)
Path('job~').write_text(os.environ['SLURM_JOB_ID']); os.rename('job~', 'job' + attempt)
time.sleep(300)"""
    write_method(fit=fit)
    line = "run --method mine.py --task digits --protocol quick --seed 0 --slurm --no-track --json"
    command = slurm.bench(line)
    slurm.until(Path("job0").exists)
    # With so little left, Slurm sends its warning within half a minute, in each attempt.
    slurm.say(f"scontrol update JobId={Path('job0').read_text()} TimeLimit=2")
    (record,), _ = finish(command, code=1)
    assert record["error"].endswith("no new checkpoint to resume from; raise --time-limit")
    assert sorted(path.name for path in Path().glob("job*")) == ["job0", "job1"]


def test_a_continual_run_gives_the_numbers_that_it_gives_here(slurm, ask, workspace):
    line = "run --method gdumb --task split-digits --protocol quick --seed 0 --set task.budget=4096"
    (record,), _ = finish(slurm.bench(f"{line} --slurm --no-track --json"))
    request, _ = ask("gdumb", task="split-digits")
    (local,) = execute([request], workspace, track=False, force=True)
    assert record["curves"] == local.curves != {}


def test_what_slurm_refuses_is_one_sentence(slurm):
    _, said = finish(slurm.bench("run --method online --task digits --slurm --gpus 1"), code=2)
    assert said.startswith("Slurm refused the jobs")
    assert len(said.splitlines()) == 1
