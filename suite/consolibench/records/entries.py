"""Groups records as tables and figures show them.

A *table* holds the runs that may be compared: those with the same task, task parameters, protocol
and data. So each value of a sweep has its own. An *entry* holds the runs of a table that differ
only in their seed.
"""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, TypeVar

from consolibench.core.hashing import digest
from consolibench.records.record import Record, Run, SharedInputs
from consolibench.records.store import RunFiles

T = TypeVar("T")

RANK_SEEDS = 5  # or all that the protocol has, if they are fewer

_INPUTS = (*SharedInputs.model_fields, "task_definition")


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
    current: bool = True  # whether it is of the method's present code, or published and outdated
    outdated: str | None = None  # the reason, if its task, data or family has changed since
    changed: frozenset[str] = frozenset()  # the parameters that are known not to be defaults
    rank_seeds: int = RANK_SEEDS  # a rank needs this many of the first seeds

    @property
    def first(self) -> Record:
        """The first record, from which to read the fields that all seeds share."""
        return self.records[0]

    @cached_property
    def key(self) -> str:
        """What tells the entry from every other, whichever seeds it has."""
        return entry_key(self.first)

    @cached_property
    def table_key(self) -> str:
        """What it shares with the entries that it may be compared with."""
        return table_key(self.first)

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
    def batch_dependent(self) -> bool:
        """Whether, in any run, the method's answer for a test item depended on the other items."""
        return any(record.batch_dependent for record in self.records)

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
        """Return whether the first seed has kept a file of that name."""
        return self.files[0].has(name)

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


def sweep_key(run: Run) -> str:
    """Return a key that the tables at all values of one sweep share. Without one, the table's."""
    if not run.task_sweep:
        return table_key(run)
    fixed = {name: value for name, value in run.task_params.items() if name not in run.task_sweep}
    # The encoder is left out, since it differs where the sweep is over its size.
    inputs = run.provenance.model_dump(include={*_INPUTS} - {"model"})
    knows_its_code = bool(run.provenance.method_code)
    task = [run.task, run.task_version, fixed, run.task_sweep]
    return digest([task, run.protocol, inputs, knows_its_code])


def _table_of(run: Run) -> list[object]:
    inputs = attrgetter(*_INPUTS)(run.provenance)
    knows_its_code = bool(run.provenance.method_code)
    return [run.task, run.task_version, run.task_params, run.protocol, inputs, knows_its_code]


def is_own_ablation(entry: Entry) -> bool:
    """Return whether the entry has the settings that switch its own consolidation off."""
    declared, params = entry.first.declarations["ablation"], entry.first.params
    return isinstance(declared, dict) and all(params.get(k, v) == v for k, v in declared.items())


def swept_value(run: Run) -> Any:
    """Return a run's value of the parameter that its task sweeps, or None if there is no sweep."""
    return next((run.task_params[name] for name in run.task_sweep), None)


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
