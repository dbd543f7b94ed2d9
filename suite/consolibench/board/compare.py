"""Compares any two entries, for `bench compare`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import Any

from consolibench.board.build_rows import RowBuilder
from consolibench.board.choices import chosen_settings
from consolibench.board.labels import mean_settings
from consolibench.board.leaderboard import Board
from consolibench.board.load import is_baseline
from consolibench.board.tables import Row, Table
from consolibench.catalogue import lookup
from consolibench.catalogue.cards import METHOD
from consolibench.core.errors import UsageError, printable, unknown
from consolibench.core.workspace import expand_user
from consolibench.metrics.intervals import Estimate
from consolibench.records.entries import Entry, format_value, is_own_ablation


@dataclass(frozen=True)
class Comparison:
    """A table of two rows, with the first one's score minus the second one's."""

    table: Table
    difference: Estimate
    seeds: frozenset[int]  # the seeds that both rows have

    @property
    def sentence(self) -> str:
        """The result in one sentence, which can be quoted as it stands."""
        (a, b), column = self.table.shown(all_versions=True).rows, self.table.ranking.score
        mean, margin = self.difference
        size = column.format(abs(mean))
        low, high = (column.format(mean + side * (margin or 0), "+") for side in (-1, 1))
        unit, percent = (" points", "%") if column.percent else ("", "")
        # The scores are on the shared seeds, so that the numbers in the sentence add up.
        scores = (float(row.sample.on(self.seeds).mean()) for row in (a, b) if row.sample)
        score_a, score_b = (column.format(score) + percent for score in scores)
        first, summary_tasks = self.table.first, self.table.summary_tasks
        where = f"the mean of {', '.join(summary_tasks)}" if summary_tasks else first.task
        where = " ".join([where, *self.table.results.conditions])
        if swept := self.table.swept_values:
            over = "budget" if self.table.results.sweeps_budget else self.table.results.parameter
            where += f" (the mean over {over} {', '.join(swept.values())})"
        where += " (on other data)" if first.provenance.data_differs else ""
        where += f" (outdated: {self.table.outdated})" if self.table.outdated else ""
        text = (
            f"On {where} under the {first.protocol} protocol, the "
            f"{column.metric.replace('_', ' ')} of {a.label} ({score_a}) is {size}{unit} "
            f"{'below' if mean < 0 else 'above'} that of {b.label} ({score_b})"
        )
        if margin is None:
            text += "; one seed gives no interval, so this may be chance"
        else:
            text += f"; the 95% interval is {low} to {high} over {len(self.seeds)} paired seeds"
            winner = a if (mean > 0) == column.higher_is_better else b
            better = f"{winner.label} is the better"
            text += f", so {better if abs(mean) > margin else 'the two cannot be told apart'}"
        for name in self.table.ranking.declared:
            one, other = (row.first.declarations.get(name) for row in (a, b))
            if one != other:
                text += f", but their {name} differ ({one} against {other})"
        for row in (a, b):
            if not row.current:
                text += f"; {row.label} is an earlier version"
            if row.batch_dependent:
                text += f"; the answers of {row.label} depend on their batch"
        if a.provisional or b.provisional:
            text += "; this is provisional until both have the protocol's first seeds"
        return printable(text) + "."

    def as_data(self) -> dict[str, Any]:
        """Return the fields of the JSON output."""
        a, b = self.table.as_data()
        result = {"sentence": self.sentence, "difference": self.difference._asdict()}
        return result | {"seeds": len(self.seeds), "a": a, "b": b}


def compare_entries(first: str, second: str, board: Board) -> list[Comparison]:
    """Return a comparison for each table that has both entries, or raise `UsageError` if none has.

    `first` and `second` are each a method's name or file, perhaps with settings: "dropout p=0.8".
    """
    divisions = defaultdict(list)  # entries of different divisions of a task may be compared too
    for table in board.tables:
        divisions[table.title if table.summary_tasks else id(table.results)].append(table)
    found = []
    for tables in divisions.values():
        sides = [_candidates(name, tables) for name in (first, second)]
        pairs = [(a, b) for a, b in product(*sides) if a.mean.key != b.mean.key]
        if pairs:
            closest = min(pairs, key=partial(_distance, tables[0]))
            a, b = (replace(row, tied_with_previous=False) for row in closest)
            difference = a.sample.minus(b.sample) if a.sample and b.sample else None
            if difference:
                both = replace(tables[0], rows=[a, b], missing=[])
                found.append(Comparison(both, difference, frozenset(a.mean.seeds & b.mean.seeds)))
    if not found:
        raise _explain_failure(first, second, board)
    return found


def _candidates(reference: str, tables: Sequence[Table]) -> list[Row]:
    """Return the rows that `reference` names, among a task's divisions or in a summary.

    A setting that validation did not choose is not on the board, so it gets a row without a rank.
    """
    found = [
        row
        for table in tables
        for row in table.rows
        if row.sample
        and (
            all(matches(part, reference) for part in row.mean.parts)
            or (row.current and row.label == reference.strip())
        )
    ]
    if found or tables[0].summary_tasks:
        return found
    builder = RowBuilder(tables[0].results)
    named = [entry for entry in builder.entries if matches(entry, reference)]
    rows = (builder.row(choice.parts) for choice in chosen_settings(named))
    return [row for row in rows if row.sample]


def matches(entry: Entry, reference: str, *, any_version: bool = False) -> bool:
    """Return whether the entry has the method and all the settings that `reference` names.

    A name with no `@` and hash after it means the present version, unless `any_version` is set.
    """
    name, settings = _parse(reference)
    values = {**entry.first.declarations, **entry.first.params}
    method, version = (name, "") if lookup.is_path(name) else name.partition("@")[::2]
    if version:
        is_named = name == entry.name or entry.first.provenance.method_source.startswith(version)
    else:
        is_named = entry.current or any_version
    return (
        (_is_defined_in(entry, method) if lookup.is_path(method) else method == entry.first.method)
        and is_named
        and all(
            key in values and _is_written_as(text, values[key]) for key, text in settings.items()
        )
    )


def _is_defined_in(entry: Entry, reference: str) -> bool:
    """Return whether a file, or the folder of a `method.py`, is that of the entry's method.

    An unchanged copy of a baseline is that baseline. Runs of no known file go by their name.
    """
    path, first = expand_user(reference).resolve(), entry.first
    if entry.file and not is_baseline(first):
        return entry.file.resolve() in (path, path / METHOD)
    if first.method.startswith(
        lookup.safe_name(path.parent.name if path.name == METHOD else path.stem)
    ):
        with suppress(UsageError):
            method = lookup.read_method_file(reference)
            return (method.family, method.name) == (first.family, first.method)
    return False


def _distance(table: Table, pair: tuple[Row, Row]) -> tuple[int, int, int]:
    """Return a sort key that prefers equal declarations, and then settings near the defaults."""
    a, b = (row.mean for row in pair)
    unlike = sum(a.first.declarations[n] != b.first.declarations[n] for n in table.ranking.declared)
    ablations = sum(is_own_ablation(mean.parts[0]) for mean in (a, b))
    return unlike, ablations, len(mean_settings(a)) + len(mean_settings(b))


def _explain_failure(first: str, second: str, board: Board) -> UsageError:
    """Return the error that says why no table has both entries."""
    entries = [entry for results in board.results for entry in results.entries]
    for reference in (first, second):
        if not any(matches(entry, reference) for entry in entries):
            name, settings = _parse(reference)
            own = [entry for entry in entries if matches(entry, name, any_version=True)]
            if own and not settings:
                version = min(entry.first.provenance.method_source[:6] for entry in own)
                return UsageError(
                    f"{name} has changed since it was run; run it again, or name an earlier "
                    f"version, such as {own[0].first.method}@{version}."
                )
            labels = {entry.label for entry in (own if settings else entries)}
            return unknown(f"entry among the {board.protocol} results", reference, labels)
    families_a, families_b = (
        {e.first.family for e in entries if matches(e, name)} for name in (first, second)
    )
    if _parse(first) == _parse(second) or not families_a & families_b:
        return UsageError("Name two different entries of one family; `bench leaderboard` has them.")
    return UsageError(
        f"No table has two complete entries for {first} and {second} with a seed in common; run "
        "both on the same task and seeds, or name a value that both have, as in --set "
        "task.budget=32KiB."
    )


@cache
def _parse(reference: str) -> tuple[str, dict[str, str]]:
    """Split a label such as `dropout p=0.8` into the method's name or path, and its settings."""
    name, *settings = re.split(r"\s+(?=[\w-]+=)", reference.strip())
    pairs = (setting.partition("=") for setting in settings)
    if name.endswith("@"):  # as when a script's variable is empty
        raise UsageError(
            f"{name} names no version; give one as the board does, such as {name}3fa2c1."
        )
    method = name if "@" in name or lookup.is_path(name) else lookup.safe_name(name)
    return method, {key.replace("-", "_"): text for key, _, text in pairs}


def _is_written_as(text: str, value: object) -> bool:
    """Return whether `text` is a way to write `value`, as `8e-1` is for 0.8."""
    with suppress(ValueError):
        if isinstance(value, int | float) and not isinstance(value, bool):
            return float(text) == value
    return text.lower() == format_value(value).lower()
