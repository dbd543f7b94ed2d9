"""The harness, with small methods that try its guarantees."""

import json
import re
import textwrap
from pathlib import Path

import pytest
from safetensors.numpy import load

import consolibench
from consolibench.catalogue import lookup
from consolibench.core.errors import MethodError, UsageError
from consolibench.execution.runner import execute
from consolibench.records.store import DETAILS, TRACES

METHOD = """
import torch
from consolibench.episodic import EpisodicMethod, Linear

class Plain(EpisodicMethod):
    def setup(self, setting): self.layer = Linear(setting.random, setting.inputs, setting.outputs)
    def predict(self, x): return self.layer(x)
    def observe(self, x, y): pass

class Mine(Plain):
"""

SPY = """
def note(self, letter): open('calls', 'a').write(letter)
def setup(self, setting): super().setup(setting); self.episodes = 0
def begin(self, context):
    assert context.task is None
    self.episodes += 1; self.note(f'{self.episodes}b')
def predict(self, x): assert x._base is None; self.note('p'); return self.layer(x)
def observe(self, x, y): self.note('o')
def end(self): self.note('e')
def freeze(self): self.note('F')
"""


@pytest.fixture
def method(write):
    return lambda body: write("mine.py", METHOD + textwrap.indent(body, "    "))


def test_the_compositional_curriculum_with_its_probe_before_any_feedback(run_method, method):
    run_method(method(SPY), "compositional", trials=1)

    def episodes(first, last):
        return "".join(f"{n}bpopopopoe" for n in range(first, last + 1))

    # The count goes back after each of the eight probes, and for the untrained tests.
    expected = f"{episodes(1, 14)}F{'15bpopop' * 8}{episodes(15, 22)}F{episodes(1, 16)}"
    assert Path("calls").read_text() == expected


def test_the_ring_gives_no_feedback_in_a_test_after_ten_observations(run_method, method):
    run_method(method(SPY), "ring", trials=3)
    tested, trained = f"b{'po' * 10}pppe", f"b{'po' * 13}e"
    calls = re.sub(r"\d", "", Path("calls").read_text())
    assert calls == f"{trained * 12}F{tested * 12}F{tested * 24}"


def test_an_oracle_with_the_true_geometry_gets_perfect_marks_and_no_rank(run_method, method, ask):
    path = method(
        "oracle = True\n"
        "def begin(self, context): self.task = context.task\n"
        "def representation(self): return self.task[:, None] >> torch.arange(3) & 1"
    )
    metrics = run_method(path, "compositional")[0].scores.metrics
    assert [metrics[name] for name in ("ccgp", "rdm_correlation", "drift")] == pytest.approx(
        [1, 1, 0]
    )
    assert ask(path, task="ring")[0].declarations["role"] == "reference"


def test_the_saved_accuracies_are_by_task(run_method, method):
    body = """oracle = True
def begin(self, context): self.task, self.signed = context.task[:, None], []
def observe(self, x, y): self.signed.append(x * y)
def predict(self, x): return (x * sum(self.signed)).sum(1, keepdim=True) * (self.task == 4)
"""
    saved = load(run_method(method(body), "ring", save_traces=True)[1].artefacts[TRACES])
    assert saved["test_accuracy"].tolist() == [0.5] * 4 + [1] + [0.5] * 7
    assert saved["held_out"].tolist() == [0, 2, 4, 6, 8, 10]
    outcome = run_method(method("pass"), "compositional", save_traces=True, trials=1)[1]
    probed = load(outcome.artefacts[TRACES])["probe_accuracy"]
    assert probed.tolist() == pytest.approx([outcome.scores.metrics["probe_accuracy"]])


def test_retrievals_are_traced_to_their_tasks(run_method, method):
    body = """oracle = True
def setup(self, setting): super().setup(setting); self.tasks = []
def begin(self, context): self.tasks.append(context.task)
def diagnostics(self):
    wanted = (self.tasks[-1] + 1) // 2 * 2 - 1  # itself if it was trained, else the one before
    matches = torch.stack(self.tasks, 1) == wanted[:, None] % 12
    return {'retrieved': matches.byte().argmax(1)[:, None]}
"""
    outcome = run_method(method(body), "ring")[1]
    assert json.loads(outcome.artefacts[DETAILS])["retrievals"] == {"-1": 6, "0": 6}
    assert outcome.scores.diagnostics == {"memory_errors": 0.5, "errors_on_neighbours": 1}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("def observe(self, x, y): self.layer.bias.data += 1e-6", "weights changed after freeze"),
        ("def predict(self, x): return self.layer(x)[:, 0]", r"shape \(3,\), not .* \(3, 1\)"),
        ("def predict(self, x): pass", "predict returned NoneType"),
        ("def predict(self, x): return self.layer(x) / 0", "NaN or infinity in its predictions"),
        ("def representation(self): return torch.ones(8)", r"not \(seeds, units\)"),
        (
            "def diagnostics(self): return {'n': torch.ones(9)}",
            r"diagnostic n has the shape \(9,\)",
        ),
    ],
)
def test_a_broken_contract_names_its_cause(run_method, method, body, cause):
    with pytest.raises(MethodError, match=cause):
        run_method(method(body), "ring")


@pytest.mark.slow
def test_one_seed_that_diverges_fails_alone(ask, write, workspace):
    body = """
        from consolibench.baselines.episodic.em import Em

        class Unlucky(Em):
            def learn(self, hs, ys):
                super().learn(hs, ys)
                if not self.frozen:
                    self.output.readout.weight.data[1] = float("nan")
        """
    records = execute(
        ask(write("unlucky.py", body), "em", task="ring", seeds=3), workspace, track=False
    )
    assert [record.status for record in records] == ["ok", "failed", *["ok"] * 4]
    assert "diverged in epoch 1" in records[1].error
    assert [records[0].metrics, records[2].metrics] == [records[3].metrics, records[5].metrics]


@pytest.mark.slow
def test_a_seed_is_the_same_alone_and_the_development_worlds_are_the_next_thirty(
    ask, workspace, write
):
    def metrics(task, **options):
        records = execute(ask("em", task=task, **options), workspace, force=True, track=False)
        return [record.metrics for record in records]

    text = lookup.task_files()["ring"].read_text()
    later = write("later.yaml", text.replace("trials: 40", "trials: 40, first_world: 30"))
    many = metrics("ring", seeds=32)
    assert metrics("ring", seeds=1) == many[:1]
    assert metrics(later, seeds=2, save_traces=True) == many[30:]

    assert [row["seeds"] for row in consolibench.leaderboard("ring", protocol="quick")] == [30]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("em-no-replay", "made for the compositional world; try em, episodes, "),
        ("refiner", "method of the vision family, not of episodic; try em, episodes, "),
    ],
)
def test_a_method_that_does_not_fit_is_refused_with_those_that_do(ask, name, message):
    with pytest.raises(UsageError, match=message):
        ask(name, task="ring")
