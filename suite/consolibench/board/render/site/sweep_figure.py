"""The figure beside a board that has a column for each budget: the score against the budget."""

from collections.abc import Iterator, Sequence

from consolibench.board.render.curve_plot import line_dots
from consolibench.board.render.palette import Palette
from consolibench.board.tables import ABLATION, Table
from consolibench.family.curves import draw_curves
from consolibench.family.figures import BY, Drawing, DrawnEntry
from consolibench.family.registry import load_family
from consolibench.records.means import Mean

MOST_LINES = 8  # besides the references; more could not be told apart


def sweep_lines(table: Table) -> list[list[DrawnEntry]]:
    """Return the entries of each line: those of the table's best methods, and of its references."""
    rows = [r for r in table.rows if r.current and r.mean.is_one_method and r.remark != ABLATION]
    best = [row for row in rows if row.role != "reference"][:MOST_LINES]
    references = [row for row in rows if row.role == "reference"]
    # A row may have a display name, while its colour follows from its own name.
    palette, entries = Palette([table.results]), {e.key: e for e in table.results.entries}
    return [
        palette.painted(Mean(tuple(entries[key] for key in row.mean.key)), shown_as=row.mean)
        for row in (*best, *references)
    ]


def sweep_drawings(
    table: Table, lines: Sequence[Sequence[DrawnEntry]]
) -> Iterator[tuple[str, Drawing]]:
    """Yield the figure with its name, unless no line has two points."""
    results, budget = table.results, load_family(table.first.family).budget
    parameter = results.parameter or ""
    label = budget.meaning if budget and results.sweeps_budget else parameter.replace("_", " ")
    dots = [
        dot._replace(x_axis=dot.x_axis._replace(label=label))
        for line in lines
        for dot in line_dots(parameter, None, results.split(), line)
    ]
    if drawing := draw_curves(dots):
        yield f"{BY}{parameter}", drawing
