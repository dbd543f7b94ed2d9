"""The runs of `make test-gpu`, and the rule by which a device learns as the CPU does."""

import math
from collections import defaultdict
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from consolibench.catalogue import lookup
from consolibench.catalogue.requests import applicable, build_requests
from consolibench.core.devices import device_name
from consolibench.execution.runner import execute
from consolibench.records.store import HISTORY, RunFiles, RunStore


class Trial(NamedTuple):
    """Some baselines on a task that needs no download."""

    task: str  # bundled, or else one of the files of `bench check`
    tolerances: dict  # by metric
    settings: dict
    seeds: int = 1

    @property
    def score(self):
        return next(iter(self.tolerances))


# On a GPU, vision and continual methods draw other numbers, so they differ as two seeds do.
# Episodic ones draw the same. They learn little in so few trials, but `drift` shows that they do.
_EPISODIC = {"trained_accuracy": 0.01, "drift": 0.02}
TRIALS = {
    "vision": Trial("digits", {"test_accuracy": 0.15}, {}),
    # One seed of `ewc` or `lwf` has a standard deviation of about 0.06, so this averages three.
    "continual": Trial("split-digits", {"test_accuracy": 0.15}, {"task.budget": [8192]}, seeds=3),
    "ring": Trial("ring", _EPISODIC, {}, seeds=30),  # which are one batch
    "compositional": Trial("compositional", _EPISODIC, {}, seeds=30),
    "rewrites": Trial("chains", {"test_loss": 0.02}, {}),
    "budgets": Trial("chains-budget", {"test_loss": 0.05}, {"task.keep": [0.5]}),
    # `cartridge` would train on texts that it samples, which are others on a GPU.
    "documents": Trial("notes.yaml", {"test_loss": 0.05}, {"written": [0]}),
}
_LEAST_FALL = 0.2  # of a training loss, as a share of its fall on the CPU; it may stop early


def baselines_by_trial(miniatures):
    """Return each trial's task and baselines. A baseline is in the first trial that it fits."""
    found, taken = {}, set()
    for name, trial in TRIALS.items():
        reference = trial.task if trial.task in lookup.task_files() else miniatures / trial.task
        task = lookup.find_task(str(reference))
        fitting = {(task.family, method.name) for method in applicable(task)}
        found[name] = str(reference), sorted(method for _, method in fitting - taken)
        taken |= fitting
    return found


class Row(NamedTuple):
    """How one baseline did on the CPU, and on the other device."""

    method: str
    scores: list[float]
    seconds: list[float]
    fault: str | None


def compare(trial, task, methods, workspace, device):
    """Run the methods on the CPU and on the device, each with its own cache, and judge each."""
    requests = build_requests(
        methods, [task], protocol="quick", seeds=trial.seeds, sweep=trial.settings
    )
    sides = []
    for name in ("cpu", device):
        folder = workspace.out / name.replace(":", "")
        folders = replace(workspace, out=folder / "runs", cache=folder / "cache")
        by_method = defaultdict(list)
        for record in execute(requests, folders, device=name, track=False):
            by_method[record.method].append(record)
        sides.append([_Runs(records, RunStore(folders.out)) for records in by_method.values()])
    return [
        Row(
            pair[0].records[0].method,
            [runs.mean(trial.score) for runs in pair],
            [sum(record.cost.wall_seconds for record in runs.records) for runs in pair],
            next(_faults(trial, device, *pair), None),
        )
        for pair in zip(*sides, strict=True)
    ]


class _Runs(NamedTuple):
    """The seeds of one method on one device."""

    records: list
    store: RunStore

    def mean(self, metric):
        return fmean(record.metrics.get(metric, math.nan) for record in self.records)

    def fall_of_the_loss(self):
        """Return how far a vision method's own training lowered its loss, or else 0."""
        history = RunFiles(self.store.folder(self.records[0])).load(HISTORY, object)
        epochs = history["method"] if self.records[0].family == "vision" else []
        return epochs[0]["train_loss"] - epochs[-1]["train_loss"] if epochs else 0


def _faults(trial, device, on_the_cpu, there):
    for record in on_the_cpu.records + there.records:
        if record.error:
            yield f"on {record.provenance.device}, {record.error}"
    for record in there.records:
        used = {record.provenance.device, *record.provenance.reused_from}
        if used != {device_name(device)}:
            yield f"it ran on {' and '.join(sorted(used))}"
        if record.batch_dependent:
            yield "its answers seem to depend on their batch, so it would get no rank"
    for metric, tolerance in trial.tolerances.items():
        is_measured = metric == trial.score or metric in on_the_cpu.records[0].metrics
        if is_measured and not abs(there.mean(metric) - on_the_cpu.mean(metric)) <= tolerance:
            yield f"its {metric} differs by more than {tolerance}"
    # A method that starts from the trained readout would score well without learning anything.
    if there.fall_of_the_loss() < _LEAST_FALL * on_the_cpu.fall_of_the_loss():
        yield "its training loss hardly falls"
