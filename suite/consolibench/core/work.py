"""What a family plans: runs grouped into jobs, and the shared stages that the jobs need.

All of it is plain data that names its code, so planning imports no torch, and any process on any
machine that shares the folders can do the work.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from consolibench.core.hashing import digest
from consolibench.core.methods import Code, MethodSpec
from consolibench.core.records import Basis, Cost, Provenance, Run, Scores
from consolibench.core.tasks import Task


@dataclass(frozen=True)
class Request:
    """One method with one setting, on one task with one setting, for some seeds."""

    task: Task
    task_params: dict[str, Any]  # as in a record; `task` has them applied
    task_sweep: dict[str, list[Any]]
    protocol: str
    method: MethodSpec
    params: dict[str, Any]
    declarations: dict[str, Any]
    seeds: tuple[int, ...]
    save_traces: bool = False
    since: float = 0  # what the method learned before this time may not be reused
    confined: bool = False  # if it runs in a container, nor may what it learned outside one
    device: str = "cpu"

    def run(self, seed: int, basis: Basis) -> Run:
        """The run for one seed. Its id hashes all that decides the result, and nothing else."""
        named = {
            "family": self.task.family,
            "task": self.task.name,
            "task_version": self.task.version,
            "task_params": self.task_params,
            "protocol": self.protocol,
            "method": self.method.name,
            "params": self.params,
            "seed": seed,
        }
        inputs = {
            **basis.model_dump(),
            "task_definition": digest(self.task.definition(self.protocol)),
            "method_source": self.method.code.source.digest,
        }
        return Run.model_validate(
            {
                **named,
                "id": digest(named | inputs),
                "task_sweep": self.task_sweep,
                "declarations": self.declarations,
                "provenance": Provenance.model_validate(inputs),
            }
        )


@dataclass(frozen=True)
class Stage:
    """Work whose product is cached and shared: `builder(setup, folder)` fills `entry`."""

    title: str
    entry: Path
    builder: str  # "module:function"
    setup: object
    needs: tuple["Stage", ...] = ()


@dataclass(frozen=True)
class Job:
    """Runs that are done together: `harness(setup, learner)` gives an outcome for each seed."""

    runs: tuple[Run, ...]
    code: Code
    harness: str  # "module:function"
    setup: object
    needs: tuple[Stage, ...] = ()
    lends: tuple[Path, ...] = ()  # folders of weights that the method must be able to read

    @property
    def title(self) -> str:
        """What to call the job in a message."""
        first, count = self.runs[0], len(self.runs)
        seeds = f"seed {first.seed}" if count == 1 else f"{count} seeds"
        return f"{first.method} on {first.task}, {seeds}"


@dataclass(frozen=True)
class Outcome:
    """What a harness made of one seed: scores and files to keep, or why it failed alone."""

    scores: Scores = field(default_factory=Scores)
    artefacts: Mapping[str, bytes] = field(default_factory=dict)
    error: str | None = None
    carried: Cost = field(default_factory=Cost)  # of the method's learning in an earlier job
