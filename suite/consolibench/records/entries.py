"""Groups records as tables and figures show them.

A *table* holds the runs that may be compared: those with the same task, protocol and data. An
*entry* holds the runs of a table that differ only in their seed.
"""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, TypeVar

from consolibench.core.hashing import digest
from consolibench.records.record import Record, Run, SharedInputs
from consolibench.records.store import RunFiles

T = TypeVar("T")

RANK_SEEDS = 5  # or all that the protocol has, if they are fewer

_SHARED_INPUTS = attrgetter(*SharedInputs.model_fields, "task_definition")


class Origin(StrEnum):
    """Where a result comes from, from the least to the most trusted source."""

    SELF_REPORTED = "self-reported"  # a submission's own records
    LOCAL = "local"  # the user's runs
    REPRODUCED = "reproduced"  # published, from a run in a container


def least_trusted(origins: Iterable[Origin]) -> Origin:
    """Return the least trusted of some origins, which is the origin of a mean over them."""
    return min(origins, key=list(Origin).index)


@dataclass(frozen=True)
class Entry:
    """The runs of one method with one setting on one table: a run for each seed."""

    name: str  # the method's name, with its source's hash if the table holds several versions
    settings: Mapping[str, Any]  # the parameters that differ from the method's other entries
    records: tuple[Record, ...]  # by seed
    files: tuple[RunFiles, ...]  # by seed
    origin: Origin = Origin.LOCAL
    file: Path | None = None  # that of its method, or the script of its class
    # Where the task is a sweep, the records are means over its parts, and have no files.
    parts: tuple["Entry", ...] = ()
    lacks: tuple[Any, ...] = ()  # the swept values that have no part
    declined: tuple[Any, ...] = ()  # the swept budgets that the method says it cannot fit
    unfit_methods: tuple[str, ...] = ()  # the others on its table that declined every run there
    joins_controls: bool = False  # whether it joins the differing controls of parts or tasks
    unfinished: tuple[int, ...] = ()  # seeds that are left out, since they have only some parts
    current: bool = True  # whether it is of the method's present code, or published and outdated
    outdated: str | None = None  # the reason, if its task, data or family has changed since
    changed: frozenset[str] = frozenset()  # the parameters that are known not to be defaults
    rank_seeds: int = RANK_SEEDS  # a rank needs this many of the first seeds

    @property
    def first(self) -> Record:
        """The first record, from which to read the fields that all seeds share."""
        return self.records[0]

    @property
    def label(self) -> str:
        """The name with the settings."""
        return self.label_without(())

    @property
    def seeds(self) -> set[int]:
        """The seeds that have a result."""
        return {record.seed for record in self.records}

    @property
    def provisional(self) -> bool:
        """Whether it lacks one of the seeds that a rank needs."""
        return not self.seeds.issuperset(range(self.rank_seeds))

    @property
    def cannot_fit(self) -> list[Any]:
        """The budgets that it lacks because it declined them."""
        return [value for value in self.declined if value in self.lacks]

    @property
    def batch_dependent(self) -> bool:
        """Whether, in any run, the method's answer for a test item depended on the other items."""
        return any(r.batch_dependent for part in self.parts or [self] for r in part.records)

    def label_without(self, hidden: Container[str]) -> str:
        """Return the name with the settings, leaving out those named in `hidden`."""
        shown = {name: value for name, value in self.settings.items() if name not in hidden}
        return " ".join([self.name, *format_settings(shown)])

    def only(self, seeds: Container[int]) -> Self:
        """Return a copy that has only the given seeds."""
        kept = [record.seed in seeds for record in self.records]
        records, files = tuple(compress(self.records, kept)), tuple(compress(self.files, kept))
        return replace(self, records=records, files=files)

    def values(self, metric: str) -> list[float]:
        """Return a metric's value for each seed."""
        return [record.metrics[metric] for record in self.records]

    def values_or_diagnostics(self, name: str) -> list[float]:
        """Return the values of a metric or a diagnostic, for the seeds that have it."""
        held = (record.metrics.get(name, record.diagnostics.get(name)) for record in self.records)
        return [value for value in held if value is not None]

    def has_artefact(self, name: str) -> bool:
        """Return whether the first seed has kept a file of that name, in every part of a sweep."""
        return all(part.files[0].has(name) for part in self.parts or [self])

    def artefacts(self, name: str, content_type: type[T]) -> list[T]:
        """Load a JSON file, for each seed that has kept it undamaged."""
        found = (files.load(name, content_type) for files in self.files)
        return [content for content in found if content is not None]


def table_key(run: Run) -> str:
    """Return a key that two runs share only if they may be compared."""
    return digest(_table_of(run))


def entry_key(run: Run) -> str:
    """Return a key that two runs share only if they differ in nothing but their seed."""
    return digest([_table_of(run), run.method, run.provenance.method_version, run.params])


def _table_of(run: Run) -> list[object]:
    inputs = _SHARED_INPUTS(run.provenance)
    knows_its_code = bool(run.provenance.method_code)
    return [run.task, run.task_version, run.task_params, run.protocol, inputs, knows_its_code]


def without_sweep(record: Record) -> Record:
    """Return the record without the fields in which the parts of its sweep differ."""
    if not record.task_sweep:
        return record
    params = {k: v for k, v in record.task_params.items() if k not in record.task_sweep}
    provenance = record.provenance.model_copy(update={"model": None})  # it differs between parts
    return record.model_copy(update={"task_params": params, "provenance": provenance})


def is_own_ablation(entry: Entry) -> bool:
    """Return whether the entry has the settings that switch its own consolidation off."""
    declared, params = entry.first.declarations["ablation"], entry.first.params
    return isinstance(declared, dict) and all(params.get(k, v) == v for k, v in declared.items())


def swept_value(part: Entry) -> Any:
    """Return the value of the swept task parameter in one part of an entry."""
    (name,) = part.first.task_sweep
    return part.first.task_params[name]


def format_settings(settings: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Write each setting as `--set` takes it: `name=value`, after `prefix`."""
    return [f"{prefix}{name}={format_value(value)}" for name, value in settings.items()]


def format_value(value: object) -> str:
    """Write a value as `--set` takes it."""
    if isinstance(value, list):
        return f"[{','.join(map(format_value, value))}]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def task_label(run: Run, without: Container[str] = ()) -> str:
    """Return the name of a run's task, with the changed task parameters but for those `without`."""
    shown = {name: value for name, value in run.task_params.items() if name not in without}
    return " ".join([run.task, *format_settings(shown)])
