import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load

from consolibench.catalogue import lookup
from consolibench.core.errors import MethodError
from consolibench.core.workspace import bundled
from consolibench.execution.learners.local import LocalLearner
from consolibench.execution.learners.proxy import ProxyLearner
from consolibench.language import harness
from consolibench.language.checks import is_batch_dependent
from consolibench.language.phases.phase_one import PhaseOne
from consolibench.language.phases.phase_two import fit_method
from consolibench.records.store import TRACES

PAPER = lookup.bundled_task("gsm8k").protocols["paper"]


def varied(sums, write, name="sums", problems=None, **protocol):
    """The task of sums with a protocol of its own, named mine."""
    text = sums.read_text().replace("sums.jsonl", str(problems or sums.with_suffix(".jsonl")))
    return write(f"{name}.yaml", f"{text}protocols: {json.dumps({'mine': protocol})}\n")


@pytest.mark.parametrize("name", ["refiner", "cache-bias", "finetune", "lora"])
def test_each_baseline_beats_online_where_there_is_much_to_learn(run_method, name):
    scores = run_method(name, lr=0.01).scores
    learned, online = scores.metrics, run_method("online").scores.metrics
    assert not scores.batch_dependent
    assert learned["val_loss"] < online["val_loss"]
    assert (learned["value_drift"] > 0) == (name in ("refiner", "cache-bias"))
    assert (learned["key_drift"] > 0) == (name == "refiner")
    if name == "cache-bias":
        assert learned["global_update_fraction"] == pytest.approx(1)


def test_the_refiner_starts_as_online_and_its_null_does_not(run_method):
    online = run_method("online").scores
    assert run_method("refiner", lr=1e-30).scores.items == online.items
    null = run_method("refiner-untrained").scores
    assert null.metrics["value_drift"] > 0
    assert null.items["test_loss"].unpack().mean() == pytest.approx(null.metrics["test_loss"])
    assert (
        run_method("refiner", trained=False, k=0).scores.metrics["value_drift"]
        < null.metrics["value_drift"]
    )


@pytest.mark.parametrize(
    ("name", "settings"), [("online", {}), ("refiner", {"positions": "random"}), ("lora", {})]
)
@pytest.mark.slow
def test_through_the_proxy_every_number_is_the_same(run_method, name, settings):
    here = run_method(name, force=True, **settings)
    there = run_method(name, force=True, host=ProxyLearner, **settings)
    assert (there.scores, there.artefacts) == (here.scores, here.artefacts)


def test_nothing_is_learned_from_the_test(run_method, method):
    accumulator = method(
        "def setup(self, cache): self.total = torch.zeros(())",
        "def rewrite(self, prefix):",
        "    update = Update(prefix.last_step, values=self.total.clone())",
        "    self.total += prefix.values.abs().mean()",
        "    return update",
    )
    assert run_method(accumulator).scores.items == run_method("online").scores.items


@pytest.mark.slow
def test_the_example_submission_is_not_flagged(run_method):
    assert not run_method(bundled("submissions") / "binding").scores.batch_dependent


def test_the_saved_results_are_each_problems(plan):
    job = plan("online")
    outcome = harness.run(replace(job.setup, save_traces=True), LocalLearner(job.code, {}))[0]
    saved, items = load(outcome.artefacts[TRACES]), outcome.scores.items
    assert saved["test_loss"].tolist() == items["test_loss"].unpack().tolist()
    assert saved["test_correct"].tolist() == items["accuracy"].unpack().tolist()


@pytest.mark.slow
def test_state_on_the_class_is_flagged_and_the_check_moves_no_number(
    run_method, method, monkeypatch
):
    running_mean = method(
        "seen = []",
        "def rewrite(self, prefix):",
        "    Mine.seen.append(prefix.values.std())",
        "    return Update(prefix.last_step, values=torch.stack(Mine.seen).mean())",
    )
    checked = run_method(running_mean).scores
    assert checked.batch_dependent
    monkeypatch.setattr(harness, "is_batch_dependent", lambda model: False)
    assert run_method(running_mean, force=True).scores.metrics == checked.metrics


@pytest.mark.parametrize(
    ("values", "dependent"),
    [
        ("Mine.steps * torch.ones(())", True),  # counts within a text, but texts take turns
        ("torch.randn(())", False),
        ("torch.tensor(__import__('random').SystemRandom().random())", False),
        ("prefix.values.mul_(2).mean()", False),
        ("1 / 0", True),
    ],
)
def test_only_a_dependence_on_other_texts_is_flagged(plan, method, values, dependent):
    job = plan(
        method(
            "steps = 0",
            "def rewrite(self, prefix):",
            "    Mine.steps = Mine.steps + 1 if prefix.start else 0",
            f"    return Update(prefix.last_step, values={values})",
        )
    )
    assert is_batch_dependent(fit_method(job.setup, LocalLearner(job.code, {}))) == dependent


def test_numbers_and_tensors_that_fit_makes_are_kept_and_each_text_has_its_own_draws(
    run_method, method
):
    keeper = method(
        "def fit(self, lesson):",
        "    self.share, self.bank = 0.1, torch.ones(5)",
        "    self.n = self.bank[:3].numpy().sum(dtype=int)",
        "def rewrite(self, prefix):",
        "    assert (self.share, list(range(self.n)), len(self.bank)) == (0.1, [0, 1, 2], 5)",
        "    if not prefix.start: print(torch.rand(()).item(), file=open('draws', 'a'))",
    )
    run_method(keeper)
    assert len(set(Path("draws").read_text().split())) == 6 + 2 + 2


def test_another_test_set_reuses_the_training_unless_forced(run_method, method, sums, write):
    counted = method("def fit(self, lesson): open('fits', 'a').write('x')")
    rows = write("other.jsonl", '{"question": "Is it?", "answer": "yes"}')
    other = write(
        "other.yaml",
        sums.read_text().replace("sums.jsonl", f"{sums.with_suffix('.jsonl')}, test: {rows}"),
    )
    again = write("more.jsonl", '{"question": "Or?", "answer": "no"}')
    more = write("more.yaml", other.read_text().replace(str(rows), str(again)))
    first, second = run_method(counted, other), run_method(counted, more)
    assert Path("fits").read_text() == "x"
    assert first.scores.metrics["val_loss"] == second.scores.metrics["val_loss"]
    assert first.carried.peak_memory_mb == 0 < second.carried.peak_memory_mb
    run_method(counted, more, force=True)
    assert Path("fits").read_text() == "xx"


def test_a_plain_model_is_scored_once_and_every_run_bears_the_cost(run_method, method, monkeypatch):
    silent = run_method(method("def rewrite(self, prefix): return None"))
    first = run_method("online", force=True)
    assert first.scores == silent.scores
    monkeypatch.setattr(harness, "score", None)
    second = run_method(method("seeds_alike: bool = True"))
    assert (second.scores, second.artefacts) == (first.scores, first.artefacts)
    assert first.carried.cpu_seconds == 0 < second.carried.cpu_seconds


def test_the_phases_and_the_held_out_parts_share_no_example(plan):
    setup = plan("online", protocol="standard").setup
    phase_one = PhaseOne(setup.phase_one, setup.protocol)
    parts = {
        name: {tuple(example.tokens.tolist()) for example in phase_one.examples(name)}
        for name in ("phase_1", "phase_2", "validation", "unseen", "scored")
    }
    assert parts.pop("scored") <= parts["phase_1"]
    assert all(parts.values())
    assert len(set().union(*parts.values())) == sum(map(len, parts.values())) == 48


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["def fit(self, lesson): return lesson.backbone.model.state_dict()"], "only a control"),
        (
            ["role = 'control'", "def fit(self, lesson): return {'w': torch.ones(1)}"],
            "no such weight",
        ),
        (
            ["def fit(self, lesson): self.late = nn.Linear(2, 2)"],
            "self.late is not as setup made it",
        ),
        (["def setup(self, cache): self.all = [nn.Linear(2, 2)]"], "use nn.ModuleList"),
        (["def fit(self, lesson): lesson.train(self.weights(), lr=1)"], "no weights to train"),
        (["def fit(self, lesson): lesson.train([torch.ones(1)], lr=1)"], "no gradient reached"),
        (["def setup(self, cache): self.state = torch.ones(1)"], "self.state hides"),
        (["def rewrite(self, prefix): 1 / 0"], r"ZeroDivisionError.*mine.py, line"),
    ],
)
def test_a_broken_contract_is_named(run_method, method, lines, cause):
    with pytest.raises(MethodError, match=cause):
        run_method(method(*lines))


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("name", ["refiner", "finetune", "cache-bias"])
def test_the_papers_protocol_runs_on_a_tiny_llama(run_method, sums, write, name, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    protocol = PAPER.model_dump(exclude={"params"}) | {"device": device, "reply_tokens": 8}
    scores = run_method(name, varied(sums, write, **protocol), "mine").scores
    assert scores.items["accuracy"].count == scores.items["test_loss"].count == 12
    assert 0 < scores.metrics["train_loss"] < 10
    assert not scores.batch_dependent
    if name == "cache-bias":
        assert scores.metrics["global_update_fraction"] == pytest.approx(1)


@pytest.mark.slow
def test_a_user_goes_from_a_task_file_to_tables_and_figures(bench, sums, write):
    long = [{"question": f"{n} " + "very " * 200, "answer": "1"} for n in range(30)]
    rows = write(
        "rows.jsonl", "\n".join([sums.with_suffix(".jsonl").read_text(), *map(json.dumps, long)])
    )
    task = f"--task {varied(sums, write, problems=rows, seeds=2, reply_tokens=8)} --protocol mine"
    table = " ".join(
        bench(f"run --method refiner,online,finetune {task} --no-track").stdout.split()
    )
    assert re.findall(r"To run the (\w+): bench run --method (\S+)", table) == [("control", "lora")]
    counts = re.search(r"their length: (\d+) test and (\d+) training problems", table)
    assert sum(map(int, counts.groups())) == 30
    assert "near the floor" in table
    written = bench(f"plot {task}").stdout.split()
    names = ["losses", "drift", "updates", "coherence", "scores"]
    assert written == [f"figures/{name}.{kind}" for name in names for kind in ("png", "csv")]
    for path in written[1::2]:
        assert "refiner" in {
            row["method"] for row in csv.DictReader(Path(path).read_text().splitlines())
        }
