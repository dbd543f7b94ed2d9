"""Sweeps, frontiers and protocols from end to end, on the embedded digits."""

import csv
import json
import re
from pathlib import Path

import pytest
import torch
from torch.nn.modules.module import register_module_forward_hook

import consolibench
from consolibench.catalogue import lookup
from consolibench.core.devices import noted_devices
from consolibench.family.registry import load_family
from consolibench.images import stages
from consolibench.images.encoders import load_autoencoder
from consolibench.vision.reference import load_seed_data

DIGITS = lookup.task_files()["digits"].read_text().replace("name: digits\nf", "name: own\nf")
HEAD = DIGITS.partition("params:")[0]
SMALL = "seeds: 1, rows: {train: 300, test: 60}, encoder: {width: 8, epochs: 5, lr: 5e-3}"


def numbers(figure):
    return list(csv.DictReader(Path(f"figures/{figure}.csv").read_text().splitlines()))


@pytest.mark.slow
def test_a_sweep_is_made_of_ordinary_runs_and_a_users_method_is_drawn_in_it(
    bench, write, write_method
):
    protocol = f"protocols: {{standard: {{{SMALL}, sweep: {{latent: [8, 16]}}}}}}"
    write("t.yaml", f"{HEAD}params: {{traces: wake}}\n{protocol}")
    write_method()
    line = "run --method mine.py,replay --task t.yaml --no-track"
    alone = bench(f"{line} --set task.latent=16").stdout
    assert (
        "mine lacks latent 8: bench run --method mine.py --task t.yaml --set task.latent=8" in alone
    )
    assert (
        "replay lacks latent 8: run `bench run"
        in bench("plot --task t.yaml --figure capacity").stderr
    )

    whole = bench(f"{line} --json")
    assert "2 of 4 runs were finished already" in whole.stderr
    records = [record for record in json.loads(whole.stdout) if record["method"] == "mine"]
    scores = {str(r["task_params"]["latent"]): r["metrics"]["test_accuracy"] for r in records}
    row = next(row for row in consolibench.leaderboard("t.yaml") if row["method"] == "mine")
    assert row["score"]["mean"] == pytest.approx((scores["8"] + scores["16"]) / 2)

    written = [Path(path).stem for path in bench("plot --task t.yaml").stdout.split()[::2]]
    assert written == [
        *("capacity", "steps", "geometry", "compression", "training", "norms", "dreams"),
        *("scores", "by-latent"),
    ]
    drawn = [
        r for r in numbers("capacity") if (r["method"], r["metric"]) == ("mine", "test_accuracy")
    ]
    assert {row["swept"]: float(row["mean"]) for row in drawn} == scores
    assert sum(int(row["mean"]) for row in numbers("norms")) == 2 * 2 * 60


@pytest.mark.slow
def test_a_frontier_of_too_few_points_says_how_to_complete_it(bench, write):
    settings = "settings: {dropout: {labels: [A, all], p: [0.2, 0.3, 0.4, 0.6, 0.8]}}"
    write("t.yaml", f"{HEAD}protocols: {{standard: {{{SMALL}, {settings}}}}}")
    bench("run --method refiner,dropout --set p=0.2 --task t.yaml --no-track")
    plot = "plot --task t.yaml --figure frontier"
    refusal = bench(plot, code=2).stderr
    (command,) = re.findall(r"dropout lacks 8 of its 10 settings: run `bench (.*)`", refusal)
    bench(f"{command} --no-track")
    assert not bench(plot).stderr
    row = next(row for row in consolibench.leaderboard("t.yaml") if row["method"] == "refiner")
    drawn = {
        r["frontier"]: float(r["mean"]) for r in numbers("frontier") if r["metric"] == "distance"
    }
    assert drawn == {
        name: row["standing"][f"beyond_{name}_frontier"]["mean"] for name in ("paper", "matched")
    }


def test_each_seed_of_the_papers_protocol_has_its_own_encoder_and_all_share_a_table(
    ask, write, workspace
):
    path = write("t.yaml", f"{HEAD}protocols: {{paper: {{{SMALL}, encoder_per_seed: true}}}}")
    consolibench.run("online", path, protocol="paper", seeds=2, track=False)
    assert [row["seeds"] for row in consolibench.leaderboard(path, protocol="paper")] == [2]
    jobs = load_family("vision").plan(
        ask("online", task=path, protocol="paper", seeds=2)[0], workspace
    )
    first, second = (load_seed_data(job.setup.data).test.traces for job in jobs)
    assert not torch.allclose(first, second, atol=0.1)


@pytest.mark.parametrize(
    ("per_seed", "features", "noted"),
    [
        (True, {"avx512_bf16"}, "cpu in bfloat16"),
        (True, (), "cpu"),
        (False, {"avx512_bf16"}, "cpu"),
    ],
)
def test_only_a_seeds_own_encoder_is_trained_in_bfloat16_and_says_so(
    ask, write, workspace, monkeypatch, tmp_path, per_seed, features, noted
):
    monkeypatch.setattr(stages, "processor_features", lambda: features)
    path = write("t.yaml", f"{HEAD}protocols: {{paper: {{{SMALL}, encoder_per_seed: {per_seed}}}}}")
    (job,) = load_family("vision").plan(ask("online", task=path, protocol="paper")[0], workspace)
    needed = list(job.needs)
    while needed[0].needs:
        needed = needed[0].needs
    kinds = set()
    with register_module_forward_hook(lambda module, inputs, output: kinds.add(output.dtype)):
        stages.build_encoder(needed[0].setup, tmp_path)
    assert kinds == {torch.float32 if noted == "cpu" else torch.bfloat16}
    assert noted_devices([tmp_path]) == {noted}


@pytest.mark.slow
def test_wake_traces_decode_better_and_a_vaes_lie_near_its_prior():
    def run(**params):
        params = {f"task.{name}": [value] for name, value in params.items()}
        (record,) = consolibench.run(
            "online", "digits", protocol="quick", seeds=1, params=params, track=False
        )
        return record["metrics"]

    plain, wake, variational = run(), run(traces="wake", step_size=0.2), run(encoder="vae")
    assert wake["reconstruction_error"] < plain["reconstruction_error"]
    assert variational["trace_norm"] < min(32**0.5, plain["trace_norm"] / 2)
    assert variational["test_accuracy"] > 0.3


def test_inference_that_diverges_fails_with_that_cause(bench):
    line = "run --method replay --task digits --protocol quick --seeds 1 --no-track"
    for settings in ("step_size=50", "task.traces=wake --set task.step_size=500"):
        assert (
            "inference diverges at step_size=5" in bench(f"{line} --set {settings}", code=1).stderr
        )


def test_the_released_encoders_for_capacity_are_small():
    task = lookup.bundled_task("capacity")
    folder = lookup.task_files()["capacity"].with_name("encoders")
    paths = {
        int(d): folder / f"cifar10-{d}.safetensors"
        for d in task.protocols["standard"].sweep["latent"]
    }
    assert sum(path.stat().st_size for path in paths.values()) <= 15e6
    for latent, path in paths.items():
        assert load_autoencoder(path).encoder(torch.rand(1, 3, 32, 32)).shape == (1, latent)
