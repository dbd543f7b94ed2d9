"""`Family`: everything that the command line, the boards and the scheduler ask of a task family."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from consolibench.core.devices import AUTO
from consolibench.core.errors import UsageError
from consolibench.core.workspace import Workspace
from consolibench.family.budget import Budget
from consolibench.family.columns import Ranking
from consolibench.family.contract import Learner
from consolibench.family.plan import Job, Outcome, Request, SetupT, TaskT
from consolibench.family.task import Schema
from consolibench.records.means import Mean
from consolibench.records.record import Record
from consolibench.records.store import DETAILS, RunFiles

if TYPE_CHECKING:  # these load SciPy and matplotlib
    from consolibench.family.claims import Claim, PaperFigure
    from consolibench.family.figures import Plot
    from consolibench.metrics.intervals import Estimate

T = TypeVar("T")

# Trains and scores a method. It returns an outcome for each seed of the job.
Harness = Callable[[SetupT, Learner], dict[int, Outcome]]
# Gets a method that the harness has just run, and that run's outcomes. If the method's answer for
# one input depends on the others in its batch, it returns a message that says how to fix that.
BatchCheck = Callable[[SetupT, Learner, Mapping[int, Outcome]], str | None]


class Family(ABC, Generic[TaskT, SetupT]):
    """The hooks of a task family.

    `TaskT` is the schema of its task files, and `SetupT` is what its `plan` hands to its `harness`.

    A family must define the abstract hooks, and have the files `harness.py`, `checks.py` and
    `template.py` in its package. It may have `figures.py` and `claims.py`. Importing a family must
    be quick, so these files, which need torch or matplotlib, are imported only when they are used.
    """

    description: ClassVar[str]
    glossary: ClassVar[Mapping[str, str]]  # what its terms and metrics mean, in Markdown
    # Raise this whenever a change to the family's code moves its numbers. Golden tests guard it.
    revision: ClassVar[int]
    # The class attributes that a method may set, such as `ablation`, with their defaults.
    declarations_type: ClassVar[type[Schema]]
    budget: ClassVar[Budget | None] = None  # if its tasks can limit what a method keeps
    other_templates: ClassVar[Mapping[str, Path]] = {}  # by hook, for `bench new --hook`
    libraries: ClassVar[tuple[str, ...]] = ()  # a record keeps their versions, besides torch's
    method_libraries: ClassVar[tuple[str, ...]] = ()  # installed in a method's container
    # Whether `Learner.reset` must leave a method nothing: no global, process or container's file.
    forgets_on_reset: ClassVar[bool] = False
    # If set, `bench check` flags a literal of more characters, which could hold fitted data.
    longest_literal: ClassVar[int | None] = None
    submission_tasks: ClassVar[tuple[str, ...]]  # what `bench submit` runs by default
    summary_tasks: ClassVar[tuple[str, ...]]  # the family's summary table is the mean over these
    summary_metric: ClassVar[str]  # the heading of that mean
    demonstration_tasks: ClassVar[tuple[str, ...]] = ()  # bundled, but on no published board

    # Tasks and their data

    @abstractmethod
    def task_type(self, content: Mapping[str, Any]) -> type[TaskT]:
        """Choose the schema for a task file, given its unvalidated content."""

    def data_status(self, task: TaskT, workspace: Workspace) -> str:
        """Say where the task's data would come from, without reading it. For `bench doctor`."""
        return "generated"

    def prepare_data(self, task: TaskT, workspace: Workspace) -> dict[str, str]:
        """Fetch, check and cache the task's data. Return the facts that `bench data` prints."""
        return {"source": "generated for each run; there is nothing to fetch"}

    def own_data_fingerprint(self, task: TaskT, workspace: Workspace) -> str | None:
        """Return what a new record would have as its `data`, if the task reads a user's files."""
        return None

    def fetchers(self, task: TaskT, workspace: Workspace) -> list[Callable[[], object]]:
        """Return a function for each data set or model that planning gets, and may download."""
        return []

    def why_not_applicable(self, task: TaskT, declarations: Mapping[str, Any]) -> str | None:
        """Return the reason, if a method with these declarations cannot run on the task."""
        return None

    def is_meant_for(self, task: TaskT, declarations: Mapping[str, Any]) -> bool:
        """Return whether `bench check` and `bench submit` run such a method on the task unasked."""
        return not self.why_not_applicable(task, declarations)

    def harness_settings(self, task: TaskT, declarations: Mapping[str, Any]) -> type[Schema]:
        """Return settings that such a method has on the task beside its fields, for the harness.

        They are set and chosen among as its own are. One that is left at its default enters no id.
        """
        return Schema

    # Running a method

    @abstractmethod
    def plan(self, request: Request[TaskT], workspace: Workspace) -> list[Job[SetupT]]:
        """Return the jobs for a request, including those that have been run before."""

    def harness(self) -> Harness[SetupT]:
        """Return the function that does one job: `run` in `harness.py`."""
        run: Harness[SetupT] = self._module("harness").run
        return run

    def given(self, setup: SetupT, seed: int) -> object:
        """Return what the harness gives a method to learn from, for `consolibench.given`.

        `seed` is one of the job's, whose stages are cached. The result holds nothing of the test.
        """
        raise UsageError("This family of tasks cannot hand out what it gives a method.")

    def validation_seeds(self, request: Request[TaskT]) -> tuple[int, ...]:
        """Return the further seeds that choose among settings, if a run has no validation split."""
        return ()

    def default_device(self, request: Request[TaskT]) -> str:
        """Return what `--device auto` stands for. `AUTO` means a GPU where there is one."""
        return AUTO

    def max_parallel_jobs(self, job: Job[SetupT]) -> int | None:
        """Return how many such jobs fit in memory, or None for one on each core.

        Raise `UsageError` if not even one fits.
        """
        return None

    def with_own_cache(self, setup: SetupT, folder: Path) -> SetupT:
        """Return a setup whose harness caches in `folder` all that depends on the method.

        `bench run --debug` uses it, so that such work is neither reused nor kept.
        """
        return setup

    # `bench new` and `bench check`

    @property
    def template(self) -> Path:
        """The method that `bench new` copies."""
        return self._folder / "template.py"

    @abstractmethod
    def check_tasks(self, workspace: Workspace) -> dict[str, str]:
        """Return tasks that take seconds and need no download, each with the protocol to use."""

    def batch_check(self) -> BatchCheck[SetupT]:
        """Return the function that tests whether a method's answers depend on their batch."""
        check: BatchCheck[SetupT] = self._module("checks").check_batch_independence
        return check

    # Tables, figures and claims

    @abstractmethod
    def ranking(self, record: Record) -> Ranking:
        """Return the columns of the record's table, and how its rows are ordered."""

    def extra_columns(self, row: Mean, table: Sequence[Mean]) -> Mapping[str, "Estimate"]:
        """Return further cells for a row, which depend on every setting in its table."""
        return {}

    def plots(self) -> Mapping[str, "Plot"]:
        """Return the figures that `bench plot` can draw, by name: `PLOTS` in `figures.py`."""
        return self._if_defined("figures", "PLOTS", {})

    def published_files(self, files: RunFiles) -> dict[str, Any]:
        """Return what the plots read of a run's files, as JSON by file name.

        This is published with the record, so it must hold none of the task's data.
        """
        return files.json_files(DETAILS)

    def claims(self) -> Sequence["Claim"]:
        """Return the paper's claims, which `bench claims` tests: `CLAIMS` in `claims.py`."""
        return self._if_defined("claims", "CLAIMS", ())

    def paper_figures(self) -> Sequence["PaperFigure"]:
        """Return the figures that `bench reproduce` draws: `PAPER_FIGURES` in `claims.py`."""
        return self._if_defined("claims", "PAPER_FIGURES", ())

    # The files of the family's package

    @property
    def _folder(self) -> Path:
        return Path(inspect.getfile(type(self))).parent

    def _module(self, name: str) -> ModuleType:
        package = type(self).__module__.rpartition(".")[0]
        return import_module(f"{package}.{name}")

    def _if_defined(self, module: str, name: str, default: T) -> T:
        if not (self._folder / f"{module}.py").exists():
            return default
        return getattr(self._module(module), name, default)
