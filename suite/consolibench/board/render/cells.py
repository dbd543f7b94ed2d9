"""The columns of every table, as cells of plain text that each format escapes and lays out.

Add a column that every table has in `_all_columns`, and its field in `Table.as_data` for JSON and
CSV. A column for one family's metric belongs in that family's `columns.py`. Each needs a
definition in the `glossary.py` beside it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from consolibench.board.invocation import Invocation
from consolibench.board.render import notes
from consolibench.board.render.glossary import GLOSSARY
from consolibench.board.render.view import View
from consolibench.board.tables import ABLATION, ROLES, VERSUS, Row, Table
from consolibench.core.errors import UsageError, printable
from consolibench.family.columns import NOTHING, Column
from consolibench.family.registry import load_family
from consolibench.metrics.intervals import Estimate
from consolibench.records.entries import Origin, format_settings

RANK, METHOD, SCORE, VALIDATION, SEEDS = "rank", "method", "score", "validation", "seeds"
_DIAGNOSTICS_SHOWN = 4  # only the commonest get a column unasked; JSON and CSV have them all


class Layout(Enum):
    """Where a table is shown, which decides its usual columns and notes."""

    PAGE = auto()  # Markdown and the site: every column
    SCREEN = auto()  # the ranking alone
    PAPER = auto()  # likewise, without what only matters at the keyboard
    RUN = auto()  # the end of a run: no ranks, but validation and the family's main metrics


class Cell(NamedTuple):
    """A cell's text, with the number that the site sorts it by."""

    text: str
    value: float | None = None
    remarks: Sequence[str] = ()  # on a row's name

    def __str__(self) -> str:
        return f"{self.text} ({', '.join(self.remarks)})" if self.remarks else self.text


class CellColumn(NamedTuple):
    """A column's heading, with a cell for each row."""

    key: str  # its name in `--columns`
    heading: str
    cells: Sequence[Cell]
    numeric: bool = True
    note: str = ""
    meaning: str = ""  # its definition, in Markdown
    is_score: bool = False  # whether it is the ranked score, or that at one value of a sweep
    lower_is_better: bool = False
    combines: str = ""  # "mean" or "total", if its cells combine the values of a sweep

    @property
    def stacked_heading(self) -> list[str]:
        """The heading as one line if the cells are as wide, and else as two of similar length."""
        words = self.heading.split()
        if len(words) < 2 or len(self.heading) <= max(len(str(cell)) for cell in self.cells):
            return [self.heading]
        splits = ([" ".join(words[:n]), " ".join(words[n:])] for n in range(1, len(words)))
        return min(splits, key=lambda lines: max(map(len, lines)))


@dataclass(frozen=True)
class TableCells:
    """A table as text."""

    title: str
    main: list[CellColumn]  # the columns that name a row and score it, or all those asked for
    parts: list[CellColumn]  # the score at each value of a sweep, such as each budget
    details: list[CellColumn]  # those that explain the score
    notes: list[str]
    commands: list[tuple[str, str]]  # a caption and a command for each of the missing runs
    row_notes: Sequence[str] = ()  # those of the `notes` that are about single rows

    @property
    def columns(self) -> list[CellColumn]:
        """All the columns, from left to right."""
        return [*self.main, *self.parts, *self.details]


def table_cells(
    table: Table, invocation: Invocation, view: View, layout: Layout = Layout.PAGE
) -> TableCells:
    """Return the columns, notes and commands of a table that `View.shown` has prepared."""
    table = replace(table, rows=[_as_displayed(row, table) for row in table.rows])
    offered = _all_columns(table)
    main, details = _chosen_keys(table, offered, view, layout)
    parts = [] if view.columns else [column.key for column in _swept_columns(table)]
    shown = {*main, *parts, *details}
    offered[METHOD] = offered[METHOD]._replace(cells=_names(table, shown, layout))

    said = [*notes.number_notes(table, shown), *(offered[key].note for key in (*main, *details))]
    if view.methods and RANK in shown and any(row.rank for row in table.rows):
        said.append("Ranks are among all the methods on the board, not only those shown.")
    said += notes.combining_notes(table, [offered[key].combines for key in details])
    of_rows = [*notes.remark_notes(table)]
    if layout is Layout.PAPER:
        of_rows += notes.choice_notes(table)
    else:
        of_rows += notes.tie_notes(table) if RANK in shown else ()
        of_rows += notes.version_notes(table)
    commands = [
        (one_line(missing.caption), one_line(invocation.command(missing, table.results)))
        for missing in table.missing
    ]
    return TableCells(
        one_line(table.title),
        [offered[key] for key in main],
        [offered[key] for key in parts],
        [offered[key] for key in details],
        [one_line(note) for note in dict.fromkeys([*said, *of_rows]) if note],
        commands,
        [one_line(note) for note in of_rows],
    )


def require_columns(view: View, tables: Sequence[Table]) -> None:
    """Raise `UsageError` if the view asks for a column that none of the tables has."""
    if view.columns:
        offered = [(table, _all_columns(table)) for table in tables]
        for name in view.columns:
            if not any(_key(name, table) in columns for table, columns in offered):
                known = dict.fromkeys(key for _, columns in offered for key in columns)
                raise UsageError(f"Unknown column {name!r}; choose from {', '.join(known)}.")


def one_line(text: str) -> str:
    """Make a user's text safe to put in a cell: one line, with no control characters."""
    return " ".join(printable(text).splitlines())


def _as_displayed(row: Row, table: Table) -> Row:
    """Return the row without the numbers that a display leaves out."""
    if row.test_hidden:
        return replace(row, sample=None, comparators={}, extra_columns={}, parts={})
    own = row.comparators.get(ABLATION)
    if row.remark == ABLATION and own and own.mean.key == row.mean.key:
        # Beside the method that it belongs to, an ablation need not say that it equals itself.
        others = (other.comparators.get(ABLATION) for other in table.rows if other is not row)
        if any(other and other.mean.key == row.mean.key for other in others):
            kept = {role: each for role, each in row.comparators.items() if role != ABLATION}
            return replace(row, comparators=kept)
    return row


def _chosen_keys(
    table: Table, offered: dict[str, CellColumn], view: View, layout: Layout
) -> tuple[list[str], list[str]]:
    """Return the keys of the main columns and of the details, from left to right."""
    if view.columns:
        named = (_key(name, table) for name in view.columns)
        keys = [key for key in named if key in offered]
        if METHOD not in keys:
            keys.insert(1 if keys[:1] == [RANK] else 0, METHOD)
        return list(dict.fromkeys(keys)), []

    ranking, everything = table.ranking, layout is Layout.PAGE or view.diagnostics
    chose = layout is Layout.RUN or any(row.settings_tried > 1 for row in table.rows)
    main = [
        *([] if layout is Layout.RUN else [RANK]),
        METHOD,
        *(k for k in ranking.declared if layout is Layout.PAGE or len({*offered[k].cells}) > 1),
        *([SEEDS] if layout is Layout.PAGE else []),
        *([VALIDATION] if chose and VALIDATION in offered else []),
        SCORE,
        *VERSUS.values(),
    ]
    details = []
    if everything or layout is Layout.RUN:
        details = [column.key for column in (*_extra_columns(table), *_task_columns(table))]
        details += [c.metric for c in (ranking.explaining if everything else ranking.beside)]
    if everything:
        details += [column.key for column in _diagnostic_columns(table)][:_DIAGNOSTICS_SHOWN]
        details += ["cpu", *([] if layout is Layout.PAPER else ["origin"])]
    if layout is Layout.PAPER:
        main = [key for key in main if {cell.text for cell in offered[key].cells} != {NOTHING}]
    return main, [key for key in details if key in offered]


def _key(name: str, table: Table) -> str:
    """Return the key of the column that a user names by its key, its metric or its heading."""
    key, validation = as_key(name), table.ranking.validation
    for value, heading in table.swept_values.items():
        if name.replace(" ", "").lower() == heading.replace(" ", "").lower():
            return as_key(f"{table.results.parameter} {value}")
    aliases = {table.ranking.score.metric: SCORE, "cpu_s/seed": "cpu"}
    return (aliases | ({validation.metric: VALIDATION} if validation else {})).get(key, key)


def as_key(name: str) -> str:
    """Return the key of the column with this name: `fashion_mnist` for "fashion-mnist"."""
    return one_line(re.sub(r"[\s-]+", "_", name.lower()))


def _all_columns(table: Table) -> dict[str, CellColumn]:
    """Return every column that the table can show, by key."""
    ranking, rows, score = table.ranking, table.rows, table.ranking.score
    places = [Cell(str(r.rank), sum(r.rank) / 2) if r.rank else Cell(NOTHING) for r in rows]
    cpu = _number_column("cpu", "CPU s/seed", [row.cost.cpu_seconds for row in rows], ",.1f")
    columns = [
        CellColumn(RANK, RANK, places, lower_is_better=True),
        text_column(METHOD, [table.name(row) for row in rows]),
        *(
            text_column(name, [row.first.declarations.get(name) for row in rows])
            for name in ranking.declared
        ),
        _number_column(SEEDS, SEEDS, [row.seeds for row in rows], "d"),
        *_validation_columns(table),
        _estimate_column(score.metric, [row.score for row in rows], score)._replace(
            key=SCORE, is_score=True
        ),
        *(_estimate_column(VERSUS[r], [row.versus(r) for row in rows], score, "+") for r in ROLES),
        *(
            text_column(r, [row.comparators[r].label if row.versus(r) else NOTHING for row in rows])
            for r in ROLES
        ),
        *_extra_columns(table),
        *_task_columns(table),
        *_swept_columns(table),
        *_metric_columns(rows, ranking.explaining),
        *_diagnostic_columns(table),
        cpu._replace(lower_is_better=True, combines="total"),
        text_column("origin", [row.origin for row in rows]),
    ]
    return {column.key: _with_meaning(column, table) for column in columns}


def _with_meaning(column: CellColumn, table: Table) -> CellColumn:
    """Return the column with its definition from the glossaries, and with its unit."""
    ranking = table.ranking
    metrics = {column.metric: column for column in ranking.explaining}
    metrics |= {SCORE: ranking.score, VALIDATION: ranking.validation or ranking.score}
    metric = metrics.get(column.key)
    glossary = {**GLOSSARY, **load_family(table.first.family).glossary}
    said = [column.meaning or glossary[metric.metric if metric else column.key]]
    if metric and metric.percent:
        said.append("In percent.")
    if column.key in VERSUS.values():
        said.append("In points of percent." if ranking.score.percent else "In the score's unit.")
    if column.key == SCORE:
        said.append("It ranks the table, and is the mean over seeds with its 95% interval.")
    combines = (column.combines or ("mean" if metric else "")) if table.swept_values else ""
    if combines:
        said.append(f"It is the {combines} over {notes.swept_count(table)}.")
    return column._replace(meaning=" ".join(said), combines=combines)


def _names(table: Table, shown: set[str], layout: Layout) -> list[Cell]:
    """Return the rows' names with their remarks, and with the declarations that lack a column."""
    implied = {Layout.RUN: [Origin.LOCAL]}.get(layout, [Origin.LOCAL, Origin.REPRODUCED])
    declared = [row.first.declarations for row in table.rows]
    unsaid = [k for k in table.ranking.declared if k not in shown]
    unsaid = [k for k in unsaid if len({each.get(k) for each in declared}) > 1]
    cells = []
    for row, values in zip(table.rows, declared, strict=True):
        name = " ".join([table.name(row), *format_settings({k: values.get(k) for k in unsaid})])
        # The count of settings comes last, since a narrow table moves the last remarks to a note.
        counts = [remark for remark in row.remarks if remark.startswith("best of")]
        remarks = [remark for remark in row.remarks if remark not in counts]
        remarks += [] if row.origin in implied else [str(row.origin)]
        remarks += [] if layout is Layout.PAPER else counts
        cells.append(Cell(one_line(name), remarks=remarks))
    return cells


def _validation_columns(table: Table) -> Iterator[CellColumn]:
    """Yield the validation score, if there is one. In a summary it is the mean over the tasks."""
    scores = [row.validation(table.ranking) for row in table.rows]
    means = [None if score is None else Estimate(score, None) for score in scores]
    column = table.ranking.validation
    if column and any(means):
        yield _estimate_column(column.metric, means, column)._replace(key=VALIDATION)


def _extra_columns(table: Table) -> Iterator[CellColumn]:
    for name in dict.fromkeys(name for row in table.rows for name in row.extra_columns):
        found = [row.extra_columns.get(name) for row in table.rows]
        yield _estimate_column(name, found, table.ranking.score, "+")


def _task_columns(table: Table) -> Iterator[CellColumn]:
    """Yield a column for the score on each task of a summary."""
    for task in table.summary_tasks:
        found = (row.parts.get(task) for row in table.rows)
        means = [estimate and Estimate(estimate.mean, None) for estimate in found]
        meaning = "The score on this task alone, in the unit of the ranked score."
        yield _estimate_column(task, means, table.ranking.score)._replace(meaning=meaning)


def _swept_columns(table: Table) -> Iterator[CellColumn]:
    """Yield a column for the score and its interval at each value of a sweep."""
    name = table.results.parameter or ""
    meaning = "The score at this value alone, with its 95% interval. The ranked score is the mean "
    meaning += f"of these columns. The task sweeps `{name}`. "
    meaning += load_family(table.first.family).glossary.get(name, "")
    for value, heading in table.swept_values.items():
        scores = [row.parts.get(value) for row in table.rows]
        column = _estimate_column(f"{name} {value}", scores, table.ranking.score)
        shown = heading if table.results.sweeps_budget else column.heading
        yield column._replace(heading=shown, meaning=meaning.strip(), is_score=True)


def _metric_columns(rows: Sequence[Row], columns: Sequence[Column]) -> Iterator[CellColumn]:
    """Yield a column of means for each metric that at least one row has."""
    found = [row.means([column.metric for column in columns]) for row in rows]
    for column in columns:
        means = [Estimate(f[column.metric], None) if column.metric in f else None for f in found]
        if any(means):
            yield _estimate_column(column.metric, means, column)._replace(note=column.note)


def _diagnostic_columns(table: Table) -> Iterator[CellColumn]:
    """Yield a column for each number that the methods report themselves, the commonest first."""
    glossary = load_family(table.first.family).glossary
    found = [row.own_diagnostics for row in table.rows]
    for name, _ in Counter(name for means in found for name in means).most_common():
        key = as_key(f"own_{name}")  # it hides no metric
        column = _number_column(key, f"{name}*", [row.get(name) for row in found], ".3g")
        source = "From what the method reports, in its own unit."
        meaning = glossary.get(f"{name}*", source)
        yield column._replace(note=f"* {source}", meaning=meaning, combines="mean")


def _estimate_column(
    name: str, estimates: Sequence[Estimate | None], column: Column, sign: str = ""
) -> CellColumn:
    cells = [Cell(column.format(each, sign), each and each.mean) for each in estimates]
    lower = not column.higher_is_better
    return CellColumn(as_key(name), one_line(name.replace("_", " ")), cells, lower_is_better=lower)


def _number_column(key: str, heading: str, values: Sequence[float | None], form: str) -> CellColumn:
    cells = [Cell(NOTHING if value is None else f"{value:{form}}", value) for value in values]
    return CellColumn(key, one_line(heading.replace("_", " ")), cells)


def text_column(key: str, texts: Sequence[object]) -> CellColumn:
    """Return a column of plain text, whose heading is its key."""
    return CellColumn(key, key, [Cell(one_line(str(text))) for text in texts], numeric=False)
