"""Does one stage, or one job with its records, in this process. Workers call this."""

import platform
import traceback
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from consolibench.core.cache import build_once
from consolibench.core.devices import device_name, noted_devices
from consolibench.core.errors import CannotFitError, MethodError, UsageError, one_line, printable
from consolibench.core.lazy import resolve
from consolibench.execution import conformance
from consolibench.execution.container.config import ContainerConfig
from consolibench.family.plan import Job, Outcome, Stage
from consolibench.family.registry import load_family
from consolibench.parsing.sources import BASELINES, ENTRY
from consolibench.records.cost import Meter, in_turn
from consolibench.records.inputs import describe_inputs
from consolibench.records.record import Cost, Record, Run
from consolibench.records.store import SOURCE, TRACEBACK, RunStore

# The default host of a method: the class of `Learner` that calls it in the worker's own process.
IN_PROCESS = "consolibench.execution.learners.local:LocalLearner"

_LIBRARIES = ("consolibench", "numpy", "torch")  # every record keeps their versions
_MAX_ERROR_LENGTH = 1000


@dataclass(frozen=True)
class Assignment:
    """A job for a worker to do, with all that the worker must know to save its records."""

    job: Job
    wanted: tuple[Run, ...]  # the runs of the job that have no usable record yet
    store: RunStore
    replace: bool  # whether new records overwrite existing ones
    host: str | ContainerConfig = IN_PROCESS  # a `Learner` class as "module:Class", or a container
    device: str = "cpu"
    checking: bool = False  # whether the checks of `bench check` run around the harness

    @property
    def title(self) -> str:
        """What to call the job in a message."""
        return self.job.title

    def record(self, run: Run, outcome: Outcome, cost: Cost, **provenance: object) -> Record:
        """Return the record of a run that has just ended, with further fields of `provenance`."""
        provenance["container"] = None if isinstance(self.host, str) else self.host.image
        return Record(
            **dict(run) | {"provenance": run.provenance.model_copy(update=provenance)},
            **dict(outcome.scores),
            status="declined" if outcome.declined else "failed" if outcome.error else "ok",
            error=outcome.error and printable(outcome.error[:_MAX_ERROR_LENGTH]),
            cost=in_turn(outcome.carried, cost),
            finished=datetime.now(UTC),
        )


WorkItem = Stage | Assignment


@dataclass
class WorkResult:
    """How a work item ended."""

    saved: dict[str, bool] = field(default_factory=dict)  # for each saved run's id, did it fail?
    error: str | None = None  # the reason to give if a run or a stage turns out to be missing
    traceback: str = ""


def build_stage(stage: Stage) -> None:
    """Put the stage's product in the cache, unless it is there."""
    build_once(stage.entry, partial(resolve(stage.builder), stage.setup))


def perform(assignment: Assignment, *, raising: bool = False) -> Iterator[Record]:
    """Run the job, and yield the record of each wanted run once it is on disk.

    An exception gives failed records, or with `raising` is passed on.
    """
    job, meter, spent = assignment.job, Meter(), Cost()
    family, method_versions, inputs = load_family(job.family), {}, {}
    harness = partial(conformance.run, family) if assignment.checking else family.harness()
    try:
        with closing(_learner(job, assignment.host)) as learner:
            try:
                outcomes = harness(job.setup, learner)
                spent, method_versions = learner.spent(), learner.versions
            except CannotFitError as error:
                outcomes = _declined(job, error)
            inputs = describe_inputs(learner.opened_files(), assignment.store.root)
    except CannotFitError as error:  # as the method was imported
        outcomes = _declined(job, error)
    except Exception as error:
        if raising:
            raise
        files = {TRACEBACK: printable(traceback.format_exc()).encode()}
        failure = Outcome(artefacts=files, error=describe_failure(error))
        outcomes = {run.seed: failure for run in job.runs}
    cost, device = meter.read(spent, len(outcomes)), device_name(assignment.device)
    versions = {name: version(name) for name in (*_LIBRARIES, *family.libraries)}
    versions |= {"python": platform.python_version(), **method_versions}
    devices = {"device": device, "reused_from": sorted(noted_devices(job.entries) - {device})}
    for run in assignment.wanted:
        outcome = outcomes[run.seed]
        record = assignment.record(run, outcome, cost, versions=versions, **devices)
        files = {**outcome.artefacts, **_sources(job), **inputs}
        assignment.store.save(record, files, replace=assignment.replace)
        yield record


def describe_failure(error: BaseException) -> str:
    """Describe an exception in one line, with no full stop, to be part of a sentence."""
    if isinstance(error, MethodError | UsageError):
        return str(error).rstrip(".")
    path = f" ({error.filename})" if isinstance(error, OSError) and error.filename else ""
    return f"{type(error).__name__}: {one_line(error)}{path}"


def _declined(job: Job, error: CannotFitError) -> dict[int, Outcome]:
    return {run.seed: Outcome(error=one_line(error), declined=True) for run in job.runs}


def _learner(job: Job, host: str | ContainerConfig) -> Any:
    code, params = job.code, job.method_params
    forgets = load_family(job.family).forgets_on_reset  # which takes a process that can be ended
    if isinstance(host, str) and not (forgets and host == IN_PROCESS):
        return resolve(host)(code, params)
    # These load torch.
    from consolibench.execution.container.transport import ContainerTransport
    from consolibench.execution.learners.proxy import ProxyLearner
    from consolibench.execution.learners.transport import start_supervisor

    if isinstance(host, str):
        return ProxyLearner(code, params, start_supervisor())
    transport = ContainerTransport(host, job.shared_folders, forgets_on_reset=forgets)
    return ProxyLearner(code, params, transport)


def _sources(job: Job) -> dict[str, bytes]:
    """Return the method's files by path, to keep beside the record in case they are edited."""
    sources = {}
    for module, file in job.code.source.files.items():
        if file.text and not module.startswith(BASELINES):
            depth = 1 if module == ENTRY else module.count(".") + 1 + file.is_package
            sources["/".join([SOURCE, *Path(file.path).parts[-depth:]])] = file.text.encode()
    return sources
