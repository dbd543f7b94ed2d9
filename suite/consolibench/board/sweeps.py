"""Joins the tables of a task's sweep into one, whose scores are means over the sweep.

A task may sweep one of its parameters, such as the latent size. The runs at one value of it are
called a part.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import reduce
from statistics import fmean

from consolibench.core.hashing import digest
from consolibench.records.cost import in_turn
from consolibench.records.entries import (
    Entry,
    Origin,
    entry_key,
    least_trusted,
    swept_value,
    table_key,
    task_label,
    without_sweep,
)
from consolibench.records.record import Items, Record

log = logging.getLogger(__name__)


def join_sweeps(tables: Iterable[list[Entry]]) -> list[list[Entry]]:
    """Return the tables, with those that are parts of one sweep replaced by a single table."""
    joined: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entries in _latest_of_each_part(list(tables)):
        for entry in entries:
            joined[_sweep_key(entry)][entry_key(without_sweep(entry.first))].append(entry)
    return [[_join(parts) for parts in table.values()] for table in joined.values()]


def split_sweep(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Return a table for each part of a joined sweep, in order. Any other table stays whole."""
    if not entries[0].parts:
        return [list(entries)]
    (values,) = entries[0].first.task_sweep.values()
    parts = [replace(p, name=e.name, settings=e.settings) for e in entries for p in e.parts]
    tables = ([part for part in parts if swept_value(part) == value] for value in values)
    return [table for table in tables if table]


def join_controls(parts: list[Entry]) -> Entry:
    """Return one entry for a sweep, from the control at each of its values."""
    joined = _join(parts)
    if len({entry_key(without_sweep(part.first)) for part in parts}) == 1:
        return joined
    # A row shows declarations, such as its labels, in columns of their own.
    name = " / ".join(dict.fromkeys(p.label_without(p.first.declarations) for p in parts))
    declared = joined.first.declarations | {"ablation": None, "role": "control"}
    fields = {"method": name, "params": {}, "declarations": declared}
    records = tuple(record.model_copy(update=fields) for record in joined.records)
    return replace(
        joined, name=name, settings={}, records=records, declined=(), joins_controls=True
    )


def _sweep_key(entry: Entry) -> str:
    return digest([table_key(without_sweep(entry.first)), entry.first.task_sweep])


def _latest_of_each_part(tables: list[list[Entry]]) -> Iterator[list[Entry]]:
    """Yield one table for each part. If it was run with several encoders, that is the latest.

    A table that has only self-reported records, or those of earlier code, never displaces another.
    """

    def part(entries: list[Entry]) -> str:
        return digest([_sweep_key(entries[0]), entries[0].first.task_params])

    def precedence(entries: list[Entry]) -> tuple[bool, datetime]:
        trusted = [e for e in entries if e.current and e.origin is not Origin.SELF_REPORTED]
        return bool(trusted), max(r.finished for entry in trusted or entries for r in entry.records)

    latest = {part(entries): entries for entries in sorted(tables, key=precedence)}
    for entries in tables:
        if latest[part(entries)] is entries:
            yield entries
        else:
            task = task_label(entries[0].first)
            log.warning("Results on %s with an earlier model are left out.", task)


def _join(parts: list[Entry]) -> Entry:
    """Average over the seeds that ran every swept value; otherwise list the missing values.

    The missing values are those of the seed that has the most parts.
    """
    if not parts[0].first.task_sweep:
        return parts[0]
    (values,) = parts[0].first.task_sweep.values()
    seeds = sorted(set.union(*(part.seeds for part in parts)))
    parts = max(([part for part in parts if seed in part.seeds] for seed in seeds), key=len)
    shared = set.intersection(*(part.seeds for part in parts))
    parts = sorted((p.only(shared) for p in parts), key=lambda p: values.index(swept_value(p)))
    return replace(
        max(parts, key=lambda part: len(part.label)),
        records=tuple(map(_mean_record, zip(*(part.records for part in parts), strict=True))),
        files=(),
        origin=least_trusted(part.origin for part in parts),
        parts=tuple(parts),
        unfinished=tuple(seed for seed in seeds if seed not in shared),
        lacks=tuple(value for value in values if value not in map(swept_value, parts)),
    )


def _mean_record(records: Sequence[Record]) -> Record:
    """Average the scores of one seed's parts, and add up their costs."""
    first = records[0]
    items = {
        name: Items.mean([record.items[name] for record in records])
        for name, kept in first.items.items()
        if all(name in r.items and r.items[name].count == kept.count for r in records)
    }
    scores = {
        "metrics": _shared_means([record.metrics for record in records]),
        "diagnostics": _shared_means([record.diagnostics for record in records]),
        "items": items,
        "curves": {},
        "cost": reduce(in_turn, (record.cost for record in records)),
    }
    return without_sweep(first).model_copy(update=scores)


def _shared_means(parts: Sequence[Mapping[str, float]]) -> dict[str, float]:
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    return {name: fmean(part[name] for part in parts) for name in shared}
