"""What a family plans: runs grouped into jobs, and the shared stages that the jobs need.

All of it is plain data, so planning imports no torch, and the work can be done by any process on
any machine that shares the folders.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic

from typing_extensions import TypeVar

from consolibench.core.hashing import digest
from consolibench.family.task import Task
from consolibench.parsing.methods import Code, MethodSpec
from consolibench.records.record import Cost, Provenance, Run, Scores, SharedInputs, run_id

TaskT = TypeVar("TaskT", bound=Task, default=Any)
SetupT = TypeVar("SetupT", default=Any)

LEAST_MEMORY = 700 << 20  # bytes that a process takes once it has loaded torch and begun to train


@dataclass(frozen=True)
class Request(Generic[TaskT]):
    """One method with one setting, on one task with one setting, for some seeds."""

    task: TaskT
    task_params: dict[str, Any]  # as in a record; `task` has them applied
    task_sweep: dict[str, list[Any]]
    protocol: str
    method: MethodSpec
    params: dict[str, Any]
    declarations: dict[str, Any]
    seeds: tuple[int, ...]
    save_traces: bool = False
    since: float = 0  # a Unix time; cached training from before it is not reused
    in_container: bool = False  # if so, training cached outside a container is not reused
    device: str = "cpu"
    # For a stage that gains from a GPU even if the family's runs do not. It may still be "auto".
    stage_device: str = "cpu"
    task_file: Path | None = None  # if the task is a user's
    ablates: MethodSpec | None = None  # the method asked for, if this request is for its ablation

    def run(self, seed: int, inputs: SharedInputs) -> Run:
        """Return the run for one seed, with its id."""
        source = self.method.code.source
        run = Run(
            id="0",
            family=self.task.family,
            task=self.task.name,
            task_version=self.task.version,
            task_params=self.task_params,
            task_sweep=self.task_sweep,
            protocol=self.protocol,
            method=self.method.name,
            params=self.params,
            declarations=self.declarations,
            seed=seed,
            provenance=Provenance(
                **inputs.model_dump(),
                task_definition=digest(self.task.definition(self.protocol)),
                method_source=source.text_hash,
                method_code=source.code_hash,
            ),
        )
        return run.model_copy(update={"id": run_id(run)})


@dataclass(frozen=True)
class Stage:
    """Work that several jobs share, and whose product is cached.

    A worker calls `builder(setup, folder)`, and the folder then becomes the cache's `entry`.
    Before any worker starts, the command itself calls `download(setup)`, since a worker may be on
    a machine with no network.
    """

    title: str
    entry: Path
    builder: str  # "module:function", written out in full so that a search finds it
    setup: object
    needs: tuple["Stage", ...] = ()
    download: str | None = None  # "module:function"
    fetches: str | None = None  # what `download` has yet to fetch, for `--dry-run`
    device: str = "cpu"  # on which the builder computes; unless it is a GPU, it can see none
    memory: int = LEAST_MEMORY  # the bytes of RAM that it is expected to take at its peak


@dataclass(frozen=True)
class Job(Generic[SetupT]):
    """Runs that are done together, by one call of their family's harness with `setup`."""

    runs: tuple[Run, ...]
    code: Code
    setup: SetupT
    needs: tuple[Stage, ...] = ()
    shared_folders: tuple[Path, ...] = ()  # weights that the method may read, in a container too
    fills: tuple[Path, ...] = ()  # entries of the cache that the harness fills, or finds filled
    memory: int = LEAST_MEMORY  # the bytes of RAM that it is expected to take at its peak
    harness_settings: tuple[str, ...] = ()  # those of the runs' `params` that are not the method's

    @property
    def method_params(self) -> dict[str, Any]:
        """The arguments with which the method is created."""
        return {k: v for k, v in self.runs[0].params.items() if k not in self.harness_settings}

    @property
    def entries(self) -> list[Path]:
        """The entries of the cache that the runs rest on."""
        stages = list(self.needs)
        for stage in stages:
            stages += stage.needs
        return [*(stage.entry for stage in stages), *self.fills]

    @property
    def family(self) -> str:
        """The name of the runs' family."""
        return self.runs[0].family

    @property
    def title(self) -> str:
        """What to call the job in a message."""
        first, count = self.runs[0], len(self.runs)
        seeds = f"seed {first.seed}" if count == 1 else f"{count} seeds"
        return f"{first.method} on {first.task}, {seeds}"


@dataclass(frozen=True)
class Outcome:
    """A harness's result for one seed: its scores and files, or the reason why it failed."""

    scores: Scores = field(default_factory=Scores)
    artefacts: Mapping[str, bytes] = field(default_factory=dict)  # by file name
    error: str | None = None
    declined: bool = False  # whether the `error` is that the method cannot fit the task's budget
    carried: Cost = field(default_factory=Cost)  # what an earlier job paid for cached work
