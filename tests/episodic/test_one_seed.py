"""Methods that declare `one_seed = True`."""

import re
import textwrap
from pathlib import Path

import pytest

from consolibench.catalogue import lookup
from consolibench.core.errors import MethodError
from consolibench.execution.container.config import Limits
from consolibench.execution.runner import execute
from consolibench.family.registry import load_family
from consolibench.submitting.check import check_methods

PAGE = (Path(__file__).parents[2] / "docs/episodic.md").read_text()
EXAMPLE, COMMAND = re.findall(r"```\w+\n(.*?)```", PAGE.partition("### One seed")[2], re.S)[:2]

# It works with or without the seed axis, and all that it reports depends on the world.
EITHER = """
import torch
from consolibench.episodic import EpisodicMethod

class Plain(EpisodicMethod):
    one_seed = {}
    oracle = True
    def setup(self, setting): self.setting = setting
    def begin(self, context):
        self.task, self.w, self.ys = context.task, torch.zeros(self.setting.outputs, 1), []
    def predict(self, x): return (self.w * x[..., None, :]).sum(-1)
    def observe(self, x, y):
        self.w, self.ys = self.w + y[..., None] * (x[..., None, :] + 1), [*self.ys, y]
    def representation(self): return self.w.sum(-1) + self.task[..., None]
    def diagnostics(self):
        ys = torch.stack(self.ys, -2)
        return dict(error=self.setting.error(ys.flip(-2), ys), retrieved=self.task[..., None])

class Mine(Plain):
"""


@pytest.fixture
def method(write):
    def method(body="pass", one_seed=True):
        return write(
            f"mine_{one_seed}.py".lower(), EITHER.format(one_seed) + textwrap.indent(body, "    ")
        )

    return method


@pytest.mark.parametrize("task", ["ring", "ring-hard", "compositional"])
def test_a_seed_meets_the_world_that_it_has_in_a_batch(run_method, method, task):
    options = {"trials": 3, "first_world": 30, "save_traces": True}
    batch = run_method(method(one_seed=False), task, **options)
    (alone,) = run_method(method(), task, seeds=(2,), **options).values()
    assert alone == batch[2] != batch[1]


def test_only_the_seeds_asked_for_run_and_each_has_a_job(ask, method, workspace):
    (request,) = ask(method(), task="ring", seeds=3)
    jobs = load_family("episodic").plan(request, workspace)
    assert [(job.setup.seeds, [run.seed for run in job.runs]) for job in jobs] == [
        ((seed,), [seed]) for seed in range(3)
    ]


def test_the_global_generators_follow_the_seed(run_method, method):
    path = method(
        "def diagnostics(self):\n"
        "    import random, numpy\n"
        "    return dict(a=torch.rand(()), b=random.random(), c=numpy.random.rand())"
    )
    first, other, again = (
        run_method(path, "ring", seeds=(seed,), trials=1)[seed].scores.diagnostics
        for seed in (0, 1, 0)
    )
    assert first == again
    assert [first[name] != other[name] for name in "abc"] == [True] * 3


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("def predict(self, x): return x[None, :1]", r"\(1, 1\), not \(outputs\) = \(1,\)"),
        ("def representation(self): return torch.ones(1, 8)", r"\(1, 8\), not \(units\)"),
        ("def diagnostics(self): return dict(n=torch.ones(1))", r"shape \(1,\), not \(\)"),
        ("def predict(self, x): return x[:1] / 0", "diverged in epoch 1"),
        (
            "def setup(self, setting): self.setting, self.layer = setting, torch.nn.Linear(2, 1)\n"
            "def end(self): self.layer.bias.data += 1",
            "weights changed after freeze",
        ),
    ],
)
def test_a_broken_contract_names_its_cause(run_method, method, body, cause):
    with pytest.raises(MethodError, match=cause):
        run_method(method(body), "ring", seeds=(0,), trials=1)


@pytest.mark.slow
def test_the_manuals_example_runs_learns_and_conforms(bench, write, run_method):
    path = write("rehearse.py", EXAMPLE)
    assert "rehearse" in bench(COMMAND.removeprefix("bench "), "--no-track").stdout
    longer = run_method(path, "compositional", seeds=(0,), trials=20)[0]
    assert longer.scores.metrics["trained_accuracy"] > 0.9
    (checks,) = check_methods([lookup.read_method_file(str(path))])
    assert [check.ok for check in checks] == [True] * 4


def test_a_container_gives_the_same_scores(engine, write, ask, workspace):
    requests = ask(write("rehearse.py", EXAMPLE), task="compositional", protocol="check")
    (outside,) = execute(requests, workspace, track=False)
    (inside,) = execute(requests, workspace, track=False, host=Limits())
    assert (inside.error, bool(inside.provenance.container)) == (None, True)
    assert inside.metrics == pytest.approx(outside.metrics, abs=0.03)


@pytest.mark.parametrize("declared", [False, True])
def test_modules_are_tested_in_evaluation_mode_unless_it_declares_otherwise(
    run_method, method, declared
):
    body = (
        f"scored_in_training_mode = {declared}\n"
        "def setup(self, setting): self.setting, self.dropout = setting, torch.nn.Dropout(1.0)\n"
        "def predict(self, x): return self.dropout(super().predict(x))"
    )
    scores = run_method(method(body), "ring", seeds=(0,), trials=3)[0].scores
    assert (scores.metrics["holdout_accuracy"] == 0.5) == declared  # a tie counts half
