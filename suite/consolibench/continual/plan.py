"""Plans a continual request: the traces, if the task has an encoder, and a job for each seed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from consolibench.continual.task import BUDGET, ContinualTask, StreamParams
from consolibench.core.errors import UsageError
from consolibench.core.hashing import derive_seed, digest
from consolibench.core.workspace import Workspace
from consolibench.family.plan import LEAST_MEMORY, Job, Request
from consolibench.images.plan import TracesSetup, dataset_of, input_bytes, plan_traces

_USUAL_SEED = 1993  # of the order of classes in iCaRL's code, and in most work since


@dataclass(frozen=True)
class RunSetup:
    """What the harness needs for one run."""

    class_name: str  # of the method
    inputs: TracesSetup
    classes: int  # of the data set
    params: StreamParams
    budget: int | None
    seed: int
    save_traces: bool
    # A reference has no budget, so its runs at every budget share the scores in this cache entry.
    shared_scores: Path | None
    since: float  # a Unix time; scores that were cached before it are not reused

    @property
    def classes_by_day(self) -> list[NDArray[np.int64]]:
        """The classes that each day of a round brings."""
        params = self.params
        if isinstance(params.order, tuple):
            order = np.array(params.order)
        else:
            seed = _USUAL_SEED if params.order else derive_seed(self.seed, "classes")
            order = np.random.RandomState(seed).permutation(self.classes)
        if params.first_day is None or params.days == 1:
            return np.array_split(order, params.days)
        first, others = np.split(order, [params.first_day])
        return [first, *np.array_split(others, params.days - 1)]

    @property
    def nights(self) -> int:
        """The number of days in all rounds."""
        return self.params.days * self.params.rounds


def plan_jobs(
    request: Request[ContinualTask], workspace: Workspace, revision: int
) -> list[Job[RunSetup]]:
    """Return a job for each seed of the request, with the stages that it needs."""
    task, params = request.task, request.task.params
    if request.device.startswith("mps"):
        raise UsageError(
            "Each night of a continual run is a forked process, in which MPS does not work; use "
            "--device cpu."
        )
    dataset = dataset_of(task, workspace)
    classes, jobs = dataset.classes(task.data), []
    if reason := params.why_classes_do_not_fill(classes):
        raise UsageError(f"For {task.name}, {reason}.")
    for seed in request.seeds:
        traces = plan_traces(request, dataset, seed, workspace, revision)
        run = request.run(seed, traces.inputs)
        shared = None
        if BUDGET.is_exempt(request.declarations):
            where = [request.device, request.in_container, request.save_traces]
            shared = workspace.entry("scores", digest([BUDGET.id_at_any_budget(run), where]))
        setup = RunSetup(
            class_name=request.method.code.class_name,
            inputs=traces.setup,
            classes=classes,
            params=params,
            budget=BUDGET.limit(request),
            seed=seed,
            save_traces=request.save_traces,
            shared_scores=shared,
            since=request.since,
        )
        _require_examples_each_day(setup)
        fills = (shared,) if shared else ()
        ram = LEAST_MEMORY + 4 * input_bytes(task, traces.setup)  # both sides hold copies
        jobs.append(Job((run,), request.method.code, setup, traces.stages, fills=fills, memory=ram))
    return jobs


def _require_examples_each_day(setup: RunSetup) -> None:
    source = setup.inputs
    train, test = (source.dataset.split(split).labels[:rows] for split, rows in source.rows)
    _, given, partition = source.labelling.apply(train)
    for name, labels in {"training": given[partition.pool], "test": test}.items():
        counts = np.bincount(labels, minlength=setup.classes)
        for day, classes in enumerate(setup.classes_by_day):
            if not counts[classes].any():
                more = "raise task.examples" if source.labelling.examples else "use more data"
                raise UsageError(
                    f"In seed {setup.seed}, day {day} has no {name} examples; lower task.days, "
                    f"or {more}."
                )
    counts = np.bincount(given[partition.pool], minlength=setup.classes)
    rounds = setup.params.rounds
    if rounds > (most := max(1, counts.min())):
        raise UsageError(
            f"In seed {setup.seed}, class {counts.argmin()} has {counts.min()} training examples, "
            f"which cannot fill {rounds} rounds; set task.rounds from 1 to {most}."
        )
