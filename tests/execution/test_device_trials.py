"""`make test-gpu` itself: it leaves out no baseline, and it can fail."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import stand_in
from device_trials import TRIALS, Trial, baselines_by_trial, compare

from consolibench.catalogue import lookup
from consolibench.family.registry import FAMILIES

PLANTED = """
import sys
from dataclasses import dataclass
from consolibench.baselines.continual.ncm import NCM

@dataclass
class Planted(NCM):
    "Goes wrong on the stand-in alone."

    def predict(self, inputs):
        p = super().predict(inputs)
        if sys.modules["stand_in"]._device != "cpu":
            {}
        return p
"""


@pytest.fixture(scope="module")
def device():
    with stand_in.standing_in() as name:
        yield name


def test_every_baseline_is_in_a_trial(tiny_backbone):
    tried = {
        (lookup.find_task(task).family, method)
        for task, methods in baselines_by_trial(tiny_backbone.parent).values()
        for method in methods
    }
    assert tried == {(family, name) for family in FAMILIES for name in lookup.method_files(family)}


@pytest.mark.slow
def test_without_a_gpu_it_says_so_and_fails():
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "tests/gpu"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "need a CUDA GPU" in done.stdout


@pytest.mark.slow
def test_what_goes_wrong_on_the_device_alone_is_found(device, workspace, write):
    mistakes = {
        "worse": "p = p.roll(1, 1)",
        "broken": "raise RuntimeError('no kernel')",
        "dependent": "p = p.lerp(p.mean(0), 0.1)",
    }
    files = [str(write(f"{name}.py", PLANTED.format(line))) for name, line in mistakes.items()]
    rows = compare(TRIALS["continual"], "split-digits", ["ncm", *files], workspace, device)
    faults = {row.method: row.fault for row in rows}
    assert faults["ncm"] is None
    assert "test_accuracy differs" in faults["worse"]
    assert "no kernel" in faults["broken"]
    assert "depend on their batch" in faults["dependent"]


@pytest.mark.slow
def test_a_method_whose_loss_does_not_fall_is_found(device, workspace, write_method, few_digits):
    fit = """from consolibench.vision import train
lr = 1e-2 if sys.modules["stand_in"]._device == "cpu" else 1e-9
train(torch.nn.Linear(32, 10), memory.a, memory.a, lr=lr, epochs=3)"""
    methods, trial = ["vib-encoder", str(write_method(fit=fit))], TRIALS["vision"]
    convolutional, idle = compare(trial, str(few_digits), methods, workspace, device)
    assert (convolutional.fault, idle.fault) == (None, "its training loss hardly falls")


@pytest.mark.slow
@pytest.mark.parametrize(("task", "methods"), [("sums", "refiner lora"), ("sums-budget", "gist")])
def test_bfloat16_moves_a_loss_but_little(device, workspace, tiny_backbone, task, methods):
    trial, file = Trial(task, {"test_loss": 0.1}, {}), tiny_backbone.with_name(f"{task}.yaml")
    for row in compare(trial, str(file), methods.split(), workspace, device):
        assert row.fault is None
        assert row.scores[0] != row.scores[1]
