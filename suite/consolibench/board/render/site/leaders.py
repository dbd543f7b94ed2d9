"""What the front page concludes from a table: who leads, and what consolidation has gained."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

from consolibench.board.render.site.summaries import direction
from consolibench.board.tables import CONTROL, ROLES, Row, Table, rank_rows
from consolibench.family.registry import load_family


class Answer(NamedTuple):
    """How the consolidating methods of a table do against their ablations, or their controls."""

    role: str  # "ablation" or "control"
    methods: int  # how many have one
    winners: int  # how many of those are better than it, beyond the interval
    row: Row  # the winner with the best score, or without one, the row that comes nearest


class Leader(NamedTuple):
    """The row with the best score, be it a plain learner's or a consolidating method's."""

    row: Row
    is_plain: bool
    rivals: int  # how many others it is not surely better than
    answers: list[Answer]
    has_unscored_entries: bool  # which count in no answer
    ceiling: Row | None  # the best reference, if its score is better than the leader's


def leader(table: Table) -> Leader | None:
    """Return the leader of a table that has all its rows, or None if fewer than two compete.

    The rows that compete are the ranked ones, and the controls that the table leaves unranked.
    """
    unranked = tuple(role for role in table.ranking.unranked if role != CONTROL)
    rows = rank_rows(table.rows, replace(table.ranking, unranked=unranked))
    ranked = [(row, row.rank) for row in rows if row.rank]
    if len(ranked) < 2:
        return None
    best, rank = ranked[0]
    consolidating = [row for row, _ in ranked if not _is_plain(table, row)]
    answers = list(_answers(table, consolidating))
    unscored = any(not (row.sample or _is_plain(table, row)) for row in rows)
    ceiling = _ceiling(table, best)
    return Leader(best, _is_plain(table, best), rank.worst - 1, answers, unscored, ceiling)


def open_boards(tables: Iterable[Table]) -> list[Table]:
    """Return the boards of `bench submit` whose leader is behind a reference, under a budget.

    Those whose leader beats the control come first.
    """
    found = [
        (direction(table, lead.row, CONTROL) != "better", table)
        for table in tables
        if table.results.sweeps_budget
        and not table.summary_tasks
        and table.first.task in load_family(table.first.family).submission_tasks
        and (lead := leader(table))
        and lead.ceiling
    ]
    return [table for _, table in sorted(found, key=itemgetter(0))]


def _ceiling(table: Table, best: Row) -> Row | None:
    for row in table.rows:
        if row.role == "reference" and row.sample and best.sample:
            lead = row.sample.minus(best.sample)
            if lead and table.ranking.score.sign * lead.mean > 0:
                return row
    return None


def _is_plain(table: Table, row: Row) -> bool:
    return row.role == CONTROL or row.first.method in table.ranking.plain_learners


def _answers(table: Table, rows: Sequence[Row]) -> Iterator[Answer]:
    """Yield an answer for each role that some of the `rows`, which are best first, have."""
    sign = table.ranking.score.sign
    for role in ROLES:
        gains = [(row, sign * gain.mean) for row in rows if (gain := row.versus(role))]
        if gains:
            winners = [row for row, _ in gains if direction(table, row, role) == "better"]
            nearest, _ = max(gains, key=lambda pair: pair[1])
            methods = {row.first.method for row, _ in gains}
            winning = {row.first.method for row in winners}
            yield Answer(role, len(methods), len(winning), winners[0] if winners else nearest)
