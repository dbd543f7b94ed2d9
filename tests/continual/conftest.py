import textwrap

import pytest

from consolibench.execution.runner import execute

# It remembers class means, and answers with the nearest. `keep` and `find` say where they go.
METHOD = """\
import os, random, subprocess, sys, time
from dataclasses import dataclass
from pathlib import Path

import torch

from consolibench.continual import CannotFitError, ContinualMethod

STASH = {{}}


@dataclass
class Mine(ContinualMethod):
    "Nearest mean."

{fields}

    def find(self, memory):
{find}

    def keep(self, means, day):
{keep}

    def consolidate(self, memory, day):
        means = self.means_in(memory).clone()
        for k in day.classes:
            means[k] = day.inputs[day.labels == k].flatten(1).mean(0)
        return self.keep(means, day)

    def means_in(self, memory):
        found = self.find(memory)
        return torch.zeros(self.stream.classes, 64) if found is None else found

    def recall(self, memory):
        self.means = self.means_in(memory)

    def predict(self, inputs):
        p = (-(inputs.flatten(1)[:, None] - self.means).square().sum(-1)).softmax(-1)
{predict}
        return p
"""


@pytest.fixture
def write_means(write):
    """Writes a continual method that keeps class means in its memory, but for the given lines."""

    def write_means(
        name="mine",
        fields="",
        keep="return {'m': means}",
        find="return memory.get('m')",
        predict="",
    ):
        parts = {"keep": keep, "find": find, "predict": predict}
        filled = {key: textwrap.indent(text, " " * 8) for key, text in parts.items()}
        return write(f"{name}.py", METHOD.format(fields=textwrap.indent(fields, "    "), **filled))

    return write_means


@pytest.fixture
def run(ask, workspace):
    """Runs one seed of each method on the small split-digits, by default with two days."""

    def run(*methods, budget=4096, days=2, settings=None, save_traces=False, **options):
        sweep = {"task.budget": [budget], "task.days": [days], **(settings or {})}
        requests = ask(*methods, task="split-digits", sweep=sweep, save_traces=save_traces)
        return execute(requests, workspace, **{"track": False, "jobs": 1, **options})

    return run
