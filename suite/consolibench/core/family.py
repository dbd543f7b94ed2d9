"""The one interface through which a task family plugs in."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar

from consolibench.core.claims import Claim, PaperFigure
from consolibench.core.devices import AUTO
from consolibench.core.entries import Entry
from consolibench.core.errors import unknown
from consolibench.core.estimate import Estimate
from consolibench.core.records import Record
from consolibench.core.tasks import Schema, Task
from consolibench.core.work import Job, Request
from consolibench.core.workspace import Workspace

FAMILIES = ("vision", "episodic", "language")


@dataclass(frozen=True)
class Column:
    """A metric as a table shows it."""

    metric: str
    percent: bool = True
    higher_is_better: bool = True
    digits: int = 2
    scientific: bool = False


@dataclass(frozen=True)
class Ranking:
    """How the entries on a task are ordered, and what is shown beside the score."""

    score: Column
    validation: Column | None  # chooses among a method's settings; without it all are shown
    beside: tuple[Column, ...] = ()
    further: tuple[Column, ...] = ()  # on the leaderboard too, where a record has them
    unranked: tuple[str, ...] = ("reference",)  # the roles that are shown without a rank
    declared: tuple[str, ...] = ()  # declarations that are shown, and make entries of their own
    seeds: int | None = None  # if set, later seeds are for development, and on no board
    by_item: bool = True  # whether a record keeps the score of each test item
    division: str = ""  # entries of different divisions are compared, but ranked apart
    notes: tuple[str, ...] = ()  # what a reader of the table needs to know

    @property
    def columns(self) -> list[Column]:
        """All that a row shows or is chosen by, the score first."""
        return [self.score, *filter(None, [self.validation]), *self.beside]

    @property
    def explaining(self) -> list[Column]:
        """The metrics that explain a score. Each can be gamed, so none decides a rank."""
        return [*self.beside, *self.further]


@dataclass(frozen=True)
class Plot:
    """A figure that a family offers."""

    function: str  # the "module:function" that turns tables into a `Drawing`, or into None
    needs: str = "results of other methods"  # what to say if it gives None
    every_setting: bool = False  # otherwise it gets the entries that the leaderboard shows
    always: tuple[str, ...] = ()  # methods that it gets even if only others are asked for


@dataclass(frozen=True)
class Companion:
    """A method to compare an entry with, and the settings that make the comparison fair."""

    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)


class Family(ABC):
    """What `cli`, `board` and `execution` know of a family. Importing one must not load torch."""

    description: ClassVar[str]
    # What a method declares as class attributes, with the defaults. A field may stand for one.
    declarations_type: ClassVar[type[Schema]]
    # Raised whenever a change to the family's code moves its numbers. Golden tests guard it.
    revision: ClassVar[int]
    figures: ClassVar[Mapping[str, Plot]]
    libraries: ClassVar[tuple[str, ...]] = ()  # besides torch, those whose versions a record keeps
    method_libraries: ClassVar[tuple[str, ...]] = ()  # those that a method's container needs
    submitted_on: ClassVar[tuple[str, ...]]  # the tasks of a submission, unless it names others
    summary_tasks: ClassVar[tuple[str, ...]]  # those that the family's summary is the mean over
    summary_metric: ClassVar[str]  # what that mean is called
    demonstrations: ClassVar[tuple[str, ...]] = ()  # tasks that are on no published board

    @property
    def claims(self) -> Sequence[Claim]:
        """Those of its paper, from `claims.py` beside `family.py`."""
        claims: Sequence[Claim] = self._sibling("claims").CLAIMS
        return claims

    @property
    def paper_figures(self) -> Sequence[PaperFigure]:
        """What `bench reproduce` draws, from `paper.py`."""
        figures: Sequence[PaperFigure] = self._sibling("paper").FIGURES
        return figures

    @abstractmethod
    def task_type(self, content: Mapping[str, Any]) -> type[Task]:
        """The schema of a task file with this content."""

    @abstractmethod
    def data_status(self, task: Any, workspace: Workspace) -> str:
        """Where the task's data would come from, found without reading it."""

    @abstractmethod
    def prepare(self, task: Any, workspace: Workspace) -> dict[str, str]:
        """Fetch, check and cache the task's data, and describe what was found."""

    @abstractmethod
    def plan(self, request: Request, workspace: Workspace) -> list[Job]:
        """The jobs that answer a request, whether or not they have been run before."""

    @abstractmethod
    def trials(self, workspace: Workspace) -> dict[str, str]:
        """Tasks that take seconds and need no download, each with its protocol, for `bench check`.

        Beside `family.py` lie `company.py`, which says what batch company means in the family,
        and `template.py`, which `bench new` copies.
        """

    @abstractmethod
    def ranking(self, record: Record) -> Ranking:
        """How the record is ranked."""

    @abstractmethod
    def companions(self, record: Record) -> dict[str, Companion]:
        """The record's `ablation` and `control`, where it has them."""

    def misfit(self, task: Any, declarations: Mapping[str, Any]) -> str | None:
        """Why a method of this family does not apply to a task, if it does not."""
        return None

    def device(self, request: Request) -> str:
        """What `--device auto` stands for, if not a GPU where there is one."""
        return AUTO

    def at_once(self, job: Job) -> int | None:
        """How many such jobs fit this machine, if not one for each core. If none do, it raises."""
        return None

    def standing(self, entry: Entry, table: Sequence[Entry]) -> Mapping[str, Estimate]:
        """Further columns for an entry's row, which depend on the others in its table."""
        return {}

    def _sibling(self, module: str) -> ModuleType:
        return import_module(f"..{module}", type(self).__module__)


@cache
def load_family(name: str) -> Family:
    """The family of that name, imported on first use."""
    if name not in FAMILIES:
        raise unknown("family", name, FAMILIES)
    family: Family = import_module(f"consolibench.{name}.family").FAMILY
    return family
