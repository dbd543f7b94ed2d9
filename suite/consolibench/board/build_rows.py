"""Turns the entries of one table into rows: chooses each method's setting, and scores it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from consolibench.board.comparators import (
    Comparators,
    best_on_validation,
    comparator_name,
)
from consolibench.board.load import is_baseline
from consolibench.board.missing import MissingRuns, changed_settings
from consolibench.board.select import ranking_of
from consolibench.board.tables import ABLATION, CONTROL, OTHER_CONTROL, Comparator, Row
from consolibench.family.registry import load_family
from consolibench.metrics.samples import Sample
from consolibench.records.entries import (
    Entry,
    entry_key,
    format_value,
    is_own_ablation,
    swept_value,
)


class _HasEntry(Protocol):
    @property
    def entry(self) -> Entry: ...


T = TypeVar("T", bound=_HasEntry)


class RowBuilder:
    """Builds rows, each with its ablation and its control from among a table's entries."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries, self.comparators = entries, Comparators(entries)
        self._current = [entry for entry in entries if entry.current]
        self._samples: dict[int, tuple[Entry, Sample]] = {}

    def chosen_rows(self) -> list[Row]:
        """Return a row for each method at its chosen setting, and for that setting's ablation."""
        rows = {}
        for entry, count in chosen_settings(self.entries):
            rows[entry_key(entry.first)] = replace(self.row(entry), settings_tried=count)
            if (ablation := self.comparators.ablation(entry)) and is_own_ablation(ablation):
                rows.setdefault(entry_key(ablation.first), self.row(ablation))
            if (control := self.comparators.control(entry)) and control.joins_controls:
                rows.setdefault(entry_key(control.first), self.row(control))
        return list(rows.values())

    def row(self, entry: Entry) -> Row:
        """Return the unranked row of an entry. It need not be one of the builder's own."""
        first = entry.first
        scored = {format_value(swept_value(p)): self._scores(p).mean() for p in entry.parts}
        if entry.lacks:
            (values,) = first.task_sweep.values()
            parts = dict.fromkeys(map(format_value, values))
            return Row(entry, None, parts=parts | scored, lacks=entry.lacks, remark="incomplete")
        control = self.comparators.control(entry)
        is_control = control is not None and entry_key(control.first) == entry_key(first)
        found = {
            ABLATION: self.comparators.ablation(entry),
            CONTROL: None if is_control else control,
        }
        comparators = {
            role: Comparator(
                comparator_name(entry, other, role),
                self._scores(other),
                [other],
                provisional=other.provisional and not entry.provisional,
            )
            for role, other in found.items()
            if other
        }
        extra = load_family(first.family).extra_columns(entry, self._current)
        remark = ABLATION if self.comparators.is_an_ablation(entry) else _role_remark(entry)
        remark = CONTROL if is_control else remark
        return Row(entry, self._scores(entry), comparators, extra, scored, remark=remark)

    def _scores(self, entry: Entry) -> Sample:
        """Return one sample for each entry, since a sample keeps the items that it has unpacked."""
        if id(entry) not in self._samples:
            self._samples[id(entry)] = entry, Sample.of(entry, ranking_of(entry).score.metric)
        return self._samples[id(entry)][1]


def _role_remark(entry: Entry) -> str:
    role = str(entry.first.declarations.get("role", "entry"))
    return {"entry": "", "control": OTHER_CONTROL}.get(role, role)


def chosen_settings(entries: Sequence[Entry]) -> list[tuple[Entry, int]]:
    """Return the entries that get a row, each with how many settings it was chosen from.

    A method's row goes to its best setting. If that is not a baseline's default, they get one each.
    """
    chosen = {}
    for tried in rival_settings(entries):
        defaults = [entry for entry in tried if is_baseline(entry.first) and not entry.changed]
        for rivals in (defaults, tried):
            if best := choose_setting(rivals):
                chosen[id(best)] = best, len(rivals)
    return list(chosen.values())


def defaults_and_tuned(found: Sequence[T], place: Callable[[T], Hashable]) -> list[list[T]]:
    """Sort a method's chosen settings on several tables into series, with one from each `place`.

    There are two series if some table has chosen both the defaults and another setting.
    """
    by_place = defaultdict(list)
    for each in found:
        by_place[place(each)].append(each)
    series = [
        [pick(rivals, key=lambda each: len(each.entry.changed)) for rivals in by_place.values()]
        for pick in (min, max)
    ]
    return series if len(by_place) < len(found) else series[:1]


def rival_settings(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Return the entries in groups, of which validation chooses one each.

    A method's own ablation is not one of its settings, unless it has no other. Defaults that have
    no validation score can neither win nor lose, and are a group of their own.
    """
    methods = defaultdict(list)
    for entry in entries:
        first, ranking = entry.first, ranking_of(entry)
        declared = [first.declarations.get(name) for name in ranking.declared]
        # A protocol without validation is itself for tuning, so every setting keeps its row.
        setting = None if ranking.validation else entry_key(first)
        methods[first.method, first.provenance.method_version, setting, *declared].append(entry)
    groups = defaultdict(list)
    for key, settings in methods.items():
        for entry in [e for e in settings if not is_own_ablation(e)] or settings:
            is_apart = not entry.changed and not ranking_of(entry).validation_of(entry)
            groups[key, is_apart].append(entry)
    return list(groups.values())


def missing_validation(entries: Sequence[Entry]) -> Iterator[MissingRuns]:
    """Yield the validation seeds that a setting needs before it can compete with its rivals."""
    rivals = (entry for group in rival_settings(entries) if len(group) > 1 for entry in group)
    for entry in rivals:
        ranking = ranking_of(entry)
        if ranking.seeds and not ranking.validation_of(entry):
            caption, seeds = f"{entry.label} lacks validation", ranking.seeds + max(entry.seeds) + 1
            yield MissingRuns(caption, entry.first.method, changed_settings(entry), seeds)


def choose_setting(settings: Sequence[Entry]) -> Entry | None:
    """Return the best of a method's settings on validation, or None if there are none.

    So that lucky seeds cannot stand for a method, provisional settings compete only if all are
    provisional, and then only those with the most seeds.
    """

    def shortfall(entry: Entry) -> tuple[int, bool, int]:
        return len(entry.lacks), entry.provisional, -len(entry.records) if entry.provisional else 0

    least = min(map(shortfall, settings), default=None)
    return best_on_validation([entry for entry in settings if shortfall(entry) == least])
