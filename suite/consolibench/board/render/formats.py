"""Writes a board as Markdown, LaTeX, CSV or JSON. Each format escapes the user's text."""

import csv
import html
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tabulate import tabulate

from consolibench.board.invocation import Invocation
from consolibench.board.leaderboard import Board
from consolibench.board.render.cells import CellColumn, Layout, table_cells
from consolibench.board.render.latex import table_as_latex
from consolibench.board.render.view import View
from consolibench.board.tables import VERSUS, Rank
from consolibench.metrics.intervals import Estimate
from consolibench.records.entries import format_value


def as_json(board: Board) -> str:
    """Return a JSON array with an object for each row."""
    return json.dumps(board.as_data(), indent=1) + "\n"


def as_csv(board: Board) -> str:
    """Return the JSON's rows as CSV. Ranks and estimates keep their columns even if empty."""
    estimates = dict.fromkeys(("score", *VERSUS.values()), Estimate._fields)
    shapes = estimates | {"rank": Rank._fields}
    empty = {name: dict.fromkeys(fields) for name, fields in shapes.items()}
    rows = board.as_data()
    return rows_as_csv([row | {name: row[name] or empty[name] for name in empty} for row in rows])


def rows_as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return CSV that is safe in a spreadsheet. A nested field gets a column like `score.mean`."""
    flat, text = [dict(_flatten(row)) for row in rows], io.StringIO()
    names = {name: None for row in flat for name in row}
    fields = list({field: None for row in rows for field in row})
    nested = {name.partition(".")[0] for name in names if "." in name}
    columns = sorted(
        (name for name in names if name not in nested),
        key=lambda name: fields.index(name.partition(".")[0]),
    )
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(flat)
    return text.getvalue()


def _flatten(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, str):  # a spreadsheet would run what begins like a formula
            yield prefix + name, re.sub(r"^(?=\s*[=+\-@])", "'", value)
        else:
            yield prefix + name, "" if value is None else format_value(value)


def as_markdown(board: Board, invocation: Invocation, view: View) -> str:
    """Return the tables in GitHub's Markdown, with their notes and commands."""
    parts = []
    for table in board.tables:
        cells = table_cells(table, invocation, view)
        parts += [
            f"### {_markdown(cells.title)}",
            markdown_table(cells.columns),
            _markdown(" ".join(cells.notes)),
            *(f"{_markdown(caption)}:\n\n    {command}" for caption, command in cells.commands),
        ]
    if board.not_run:
        commands = (invocation.every_baseline(task.name, board.protocol) for task in board.not_run)
        parts += ["### Not run", "\n".join(f"    {command}" for command in commands)]
    return "\n\n".join(parts) + "\n"


def as_latex(board: Board, invocation: Invocation, view: View) -> str:
    r"""Return a LaTeX float for each table, to `\input`. It needs no package."""
    return "\n".join(
        table_as_latex(table, table_cells(table, invocation, view, Layout.PAPER))
        for table in board.tables
    )


def markdown_table(columns: Sequence[CellColumn]) -> str:
    """Return the columns as a table in GitHub's Markdown."""
    return tabulate(
        zip(*([_markdown(str(cell)) for cell in column.cells] for column in columns), strict=True),
        [_markdown(column.heading) for column in columns],
        tablefmt="pipe",
        colalign=["right" if column.numeric else "left" for column in columns],
        disable_numparse=True,
    )


def _markdown(text: str) -> str:
    return re.sub(r"([\\|_*`~$\[\]#])", r"\\\1", html.escape(text, quote=False))


DATA_WRITERS = {"csv": as_csv, "json": as_json}  # they take a board with all its rows
TEXT_WRITERS = {"latex": as_latex, "markdown": as_markdown}  # and these, one from `View.shown`
