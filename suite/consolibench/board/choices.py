"""Chooses a method's setting on validation, anew at each value of a sweep and on each task."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from consolibench.board.load import is_baseline, ranking_of
from consolibench.core.hashing import digest
from consolibench.records.entries import Entry, is_own_ablation


class Choice(NamedTuple):
    """A method's chosen entry in each table that has any."""

    parts: tuple[Entry, ...]
    tried: int  # the most settings that were compared in one table


def chosen_settings(entries: Sequence[Entry]) -> list[Choice]:
    """Return the choices that get a row, given the entries of one or several tables.

    A method's row has its best setting in each table. Its defaults get a row beside that if it is a
    baseline, or if they have no validation score, with which they could win or lose.
    """
    choices = []
    for settings in _by_method(entries):
        tables = _by_table(settings)
        best = choose_in_each([[e for e in t if _competes(e)] or t for t in tables])
        kept = [e for e in settings if not e.changed and (is_baseline(e.first) or not _competes(e))]
        defaults = choose_in_each(_by_table(kept))
        if not {part.key for part in defaults.parts} <= {part.key for part in best.parts}:
            choices.append(defaults)
        choices.append(best)
    return choices


def choose_in_each(tables: Iterable[Sequence[Entry]]) -> Choice:
    """Return the best of each table's settings, which are all of one method."""
    tables = list(filter(None, tables))
    return Choice(tuple(map(_best_setting, tables)), max(map(len, tables), default=0))


def _best_setting(settings: Sequence[Entry]) -> Entry:
    """Return the best on validation.

    So that lucky seeds cannot stand for a method, provisional settings compete only if all are
    provisional, and then only those with the most seeds.
    """
    most = max(len(entry.records) for entry in settings)
    complete = [entry for entry in settings if not entry.provisional]
    rivals = complete or [entry for entry in settings if len(entry.records) == most]
    return ranking_of(rivals[0]).best_on_validation(rivals)


def rival_settings(entries: Sequence[Entry]) -> list[list[list[Entry]]]:
    """Return, for each method that validation has to choose for, its settings in each table."""
    methods = ([e for e in settings if _competes(e)] for settings in _by_method(entries))
    return [tables for tables in map(_by_table, methods) if any(len(t) > 1 for t in tables)]


def every_setting(entries: Sequence[Entry]) -> list[tuple[Entry, ...]]:
    """Return each setting's entries in all the tables, with no choice among the settings.

    A method that has one entry in each table counts as one setting, whatever their parameters.
    """
    found = []
    for own in _grouped(entries, lambda entry: (_method_key(entry), is_own_ablation(entry))):
        has_several = len(_by_table(own)) < len(own)
        found += _grouped(own, _setting_key) if has_several else [own]
    return [tuple(parts) for parts in found]


def _by_method(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Return each method's entries. Its own ablation is among them only if it has no other."""
    methods = _grouped(entries, _method_key)
    return [[e for e in settings if not is_own_ablation(e)] or settings for settings in methods]


def _by_table(entries: Iterable[Entry]) -> list[list[Entry]]:
    return _grouped(entries, lambda entry: entry.table_key)


def _method_key(entry: Entry) -> Hashable:
    """Return a key that entries share if they differ only in settings that validation chooses."""
    first, ranking = entry.first, ranking_of(entry)
    declared = tuple(first.declarations.get(name) for name in ranking.declared)
    # A protocol without validation is itself for tuning, so every setting keeps its row.
    setting = None if ranking.validation else _setting_key(entry)
    return first.method, first.provenance.method_version, ranking.division, declared, setting


def _setting_key(entry: Entry) -> str:
    """Return a key of the entry's setting. What a task gives a baseline is no part of it."""
    return digest(dict(entry.settings) if is_baseline(entry.first) else entry.first.params)


def _competes(entry: Entry) -> bool:
    """Return False for defaults that have no validation score, as on episodic tasks."""
    return bool(entry.changed or ranking_of(entry).validation_of(entry))


def _grouped(entries: Iterable[Entry], key: Callable[[Entry], Hashable]) -> list[list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return list(groups.values())
