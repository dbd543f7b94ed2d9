"""Lays out a board's columns: their styles, and which of them a narrow screen keeps longest."""

from typing import NamedTuple

from consolibench.board.render.cells import METHOD, RANK, SEEDS, VALIDATION, TableCells, as_key
from consolibench.board.tables import Table

DOTS = "(dots)"  # the column that plots each score with its interval


class Look(NamedTuple):
    """How the site shows one column."""

    classes: str  # of CSS
    # The page adds the columns that fit in this order, from 1. Those with 0 are always shown.
    turn: int


def column_looks(table: Table, cells: TableCells) -> dict[str, Look]:
    """Return the look of each column by its key, and that of `DOTS`."""
    ranking = table.ranking
    classes = {column.key: "number" if column.numeric else "" for column in cells.columns}
    classes |= {column.key: "number part" for column in cells.parts}
    classes |= {key: "declared" for key in ranking.declared if key in classes}
    classes |= {RANK: "number rank", METHOD: "name", DOTS: "plot"}

    tasks = [as_key(task) for task in table.summary_tasks]
    beside = [column.metric for column in ranking.beside]
    first = [*ranking.declared, *tasks, *beside, "cpu", VALIDATION, SEEDS]
    # A table with a column for each budget has a figure, and so less need of the dots.
    first = [*first, DOTS] if cells.parts else [DOTS, *first]
    wanted = dict.fromkeys([*first, *(column.key for column in cells.details)])
    turns = {key: turn for turn, key in enumerate(wanted, 1)}
    # A summary shows all its tasks or none, since some of them would not add up to the mean.
    for key in tasks:
        turns[key] = turns[tasks[0]]
    return {key: Look(names, turns.get(key, 0)) for key, names in classes.items()}
