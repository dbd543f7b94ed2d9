"""`TaskResults`: all the entries on one task, at each value of the parameter that it sweeps."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

from consolibench.core.hashing import digest
from consolibench.family.budget import Budget
from consolibench.family.registry import load_family
from consolibench.records.entries import (
    Entry,
    Origin,
    format_settings,
    format_value,
    is_own_ablation,
    sweep_key,
    swept_value,
    task_label,
)
from consolibench.records.means import Mean
from consolibench.records.record import Record

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskResults:
    """The results on a task under one protocol, with the same data and task parameters.

    Attributes:
        tables: The entries at each swept value that has any, or a single list without a sweep.
        values: The swept values that a score needs: all of them, unless `at` has narrowed them.
        declined: The entries whose method could not fit the budget. They have no scores.
    """

    tables: Sequence[list[Entry]]
    values: Sequence[Any] = ()
    declined: Sequence[Entry] = ()

    @property
    def entries(self) -> list[Entry]:
        """The entries of all the tables."""
        return [entry for table in self.tables for entry in table]

    @property
    def first(self) -> Record:
        """A record to read the family, the task and the protocol from."""
        return self.tables[0][0].first

    @property
    def outdated(self) -> str | None:
        """The reason, if the task, its data or its family has changed since."""
        return self.tables[0][0].outdated

    @property
    def parameter(self) -> str | None:
        """The name of the parameter that the task sweeps, if there is one."""
        return next(iter(self.first.task_sweep), None)

    @property
    def is_whole_sweep(self) -> bool:
        """Whether a score is the mean over all the values of a sweep."""
        return any(len(self.values) == len(swept) for swept in self.first.task_sweep.values())

    @property
    def fixed_params(self) -> dict[str, Any]:
        """The task parameters that differ from the task's file, but for the swept one."""
        return {k: v for k, v in self.first.task_params.items() if k != self.parameter}

    @property
    def task_params(self) -> dict[str, Any]:
        """The `fixed_params`, and the swept one if the results are narrowed to a single value."""
        is_at_one_value = len(self.values) == 1 and not self.is_whole_sweep
        return self.first.task_params if is_at_one_value else self.fixed_params

    @property
    def sweeps_budget(self) -> bool:
        """Whether the swept parameter is the family's budget."""
        return bool(self._budget and self._budget.parameter == self.parameter)

    @property
    def single_budget(self) -> str | None:
        """The budget with its unit, if it is among the `task_params`."""
        value = self.task_params.get(self._budget.parameter) if self._budget else None
        return self._budget.format(value) if self._budget and value else None

    @property
    def conditions(self) -> list[str]:
        """The `task_params` in words, such as ["days=2", "at 32 KiB"]."""
        params = dict(self.task_params)
        if self._budget and self.single_budget:
            del params[self._budget.parameter]
            return [*format_settings(params), f"at {self.single_budget}"]
        return format_settings(params)

    @property
    def label(self) -> str:
        """The task's name with its `conditions`."""
        return " ".join([self.first.task, *self.conditions])

    @property
    def title(self) -> str:
        """The `label`, with the protocol and with what sets these results apart from the usual."""
        title, provenance = f"{self.label}, {self.first.protocol}", self.first.provenance
        if provenance.data_differs:
            title += f", on other data ({provenance.data})"
        return f"{title}, outdated ({self.outdated})" if self.outdated else title

    def heading(self, value: Any) -> str:
        """Write a swept value. A budget gets its unit."""
        if self._budget and self.sweeps_budget and value:
            return self._budget.format(value)
        return format_value(value)

    def mean(self, parts: Sequence[Entry]) -> Mean:
        """Return the mean of entries from different tables, with the values that it lacks."""
        present = [swept_value(part.first) for part in parts]
        return Mean(tuple(parts), tuple(value for value in self.values if value not in present))

    def declined_by(self, mean: Mean) -> list[Any]:
        """Return the budgets at which a mean lacks a score, or some seeds, as it declined them."""
        chosen = {part.table_key: part.key for part in mean.parts}
        found = [
            swept_value(entry.first)
            for entry in self.declined
            if _has_setting_of(mean, entry) and chosen.get(entry.table_key, entry.key) == entry.key
        ]
        return [value for value in self.values if value in found]

    def still_to_run(self, mean: Mean) -> list[Any]:
        """Return the swept values that a mean lacks because its setting has not been run there."""
        tried = [
            swept_value(entry.first)
            for entry in [*self.entries, *self.declined]
            if _has_setting_of(mean, entry)
        ]
        return [value for value in mean.lacks if value not in tried]

    @property
    def unfit_methods(self) -> list[str]:
        """The methods whose present code declined all its runs here. Ablations do not count."""

        def methods(entries: Iterable[Entry]) -> set[str]:
            return {e.first.method for e in entries if e.current and not is_own_ablation(e)}

        return sorted(methods(self.declined) - methods(self.entries))

    def only(self, is_wanted: Callable[[Entry], bool]) -> Self | None:
        """Return a copy with only the wanted entries, or None if there are none."""
        tables = [[entry for entry in table if is_wanted(entry)] for table in self.tables]
        return replace(self, tables=list(filter(None, tables))) if any(tables) else None

    def at(self, values: Sequence[Any]) -> Self | None:
        """Return the results at some of the swept values, or None if there are none."""
        narrowed = replace(
            self,
            values=[value for value in self.values if value in values],
            declined=[entry for entry in self.declined if swept_value(entry.first) in values],
        )
        return narrowed.only(lambda entry: swept_value(entry.first) in values)

    def split(self) -> list[Self]:
        """Return the results at each swept value by themselves. Without a sweep they stay whole."""
        return list(filter(None, (self.at([value]) for value in self.values))) or [self]

    @property
    def _budget(self) -> Budget | None:
        return load_family(self.first.family).budget


def _has_setting_of(mean: Mean, entry: Entry) -> bool:
    """Return whether the entry is of the mean's method, with a setting that the mean has.

    All defaults count as one setting, since a task may give other ones at each budget.
    """
    ours, theirs = mean.first, entry.first
    return (
        ours.method == theirs.method
        and ours.provenance.method_version == theirs.provenance.method_version
        and is_own_ablation(mean.parts[0]) == is_own_ablation(entry)
        and any(
            part.first.params == theirs.params or not (part.changed or entry.changed)
            for part in mean.parts
        )
    )


def gather_sweeps(tables: Sequence[list[Entry]], declined: Iterable[Entry]) -> list[TaskResults]:
    """Return the results that the tables make up: one for each sweep, and for each other table."""
    sweeps, declined_in = defaultdict(list), defaultdict(list)
    for entries in _one_for_each_value(tables):
        sweeps[sweep_key(entries[0].first)].append(entries)
    for entry in declined:
        declined_in[sweep_key(entry.first)].append(entry)
    found = []
    for key, parts in sweeps.items():
        values = next(iter(parts[0][0].first.task_sweep.values()), [])
        in_order = [t for value in values for t in parts if swept_value(t[0].first) == value]
        found.append(TaskResults(in_order or parts, values, declined_in[key]))
    return found


def _one_for_each_value(tables: Sequence[list[Entry]]) -> Iterator[list[Entry]]:
    """Yield the tables, but only one where a swept value was run with several encoders."""

    def place(entries: list[Entry]) -> str:
        return digest([sweep_key(entries[0].first), entries[0].first.task_params])

    preferred = {place(entries): entries for entries in sorted(tables, key=precedence)}
    for entries in tables:
        if preferred[place(entries)] is entries:
            yield entries
        else:
            task = task_label(entries[0].first)
            log.warning("Results on %s with another model are left out.", task)


def main_results(found: Iterable[TaskResults], task: str) -> TaskResults | None:
    """Return the results on the task as its file defines it now, on its usual data, or None."""
    candidates = (
        results
        for results in found
        if results.first.task == task
        and not (results.fixed_params or results.first.provenance.data_differs or results.outdated)
    )
    return max(candidates, key=lambda results: precedence(results.entries), default=None)


def precedence(entries: Sequence[Entry]) -> tuple[int, datetime]:
    """Return the key by which one of several sets of results on a task is preferred.

    It is the one with the most trusted records of present code, and of those the latest.
    """
    return max(
        (list(Origin).index(entry.origin) if entry.current else -1, record.finished)
        for entry in entries
        for record in entry.records
    )
