"""The figure that every family has: each row's score and interval, in a panel for each table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from matplotlib.ticker import MaxNLocator

from consolibench.board.labels import mean_label
from consolibench.board.render.cells import one_line
from consolibench.board.tables import ABLATION, CONTROL, OTHER_CONTROL, ROLES, Row, Table
from consolibench.family.figures import Drawing, blank_figure, numbers, within_percent
from consolibench.metrics.intervals import Estimate
from consolibench.records.entries import format_settings
from consolibench.records.means import Mean

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = {CONTROL: "s", ABLATION: "D"}
_LINES = {CONTROL: (0, (5, 3)), ABLATION: (0, (1, 2))}
_ROW, _AROUND = 0.27, 0.85  # inches for each row, and for a panel's title and axis
_CHARACTER = 0.068  # inches


def draw_scores(tables: Sequence[Table], colour_of: Callable[[Mean], str]) -> Drawing:
    """Draw the rows of each table, which must all have a score, in their order.

    A control is a square and a dashed line, and an ablation a hollow diamond. If either is not a
    row, it is a line with a legend.
    """
    labels = [[_label(table, row) for row in table.rows] for table in tables]
    heights = [_ROW * len(table.rows) + _AROUND for table in tables]
    width = 3.9 + _CHARACTER * max(len(label) for each in labels for label in each)
    figure = blank_figure(width, sum(heights))
    panels = figure.subplots(
        len(tables), squeeze=False, height_ratios=[len(t.rows) for t in tables]
    )
    rows = []
    for table, names, (axes,) in zip(tables, labels, panels, strict=True):
        rows += _draw_rows(axes, table, names, colour_of)
        rows += _draw_comparators(axes, table, colour_of)
    # A legend gets room of its own, so that it covers nothing.
    for (axes,) in panels:
        if handles := axes.get_legend_handles_labels()[0]:
            title = axes.get_title("left")
            axes.set_title(
                title, loc="left", fontsize=9, parse_math=False, pad=8 + 13 * len(handles)
            )
            box = axes.legend(
                loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize=8, borderpad=0,
                borderaxespad=0.3,
            )  # fmt: skip
            for text in box.get_texts():
                text.set_parse_math(False)
            figure.set_figheight(figure.get_figheight() + 0.18 * len(handles))
    return Drawing(figure, rows)


def _draw_rows(
    axes: Axes, table: Table, labels: list[str], colour_of: Callable[[Mean], str]
) -> list[dict[str, Any]]:
    column = table.ranking.score
    scale, rows = 100 if column.percent else 1, []
    for y, row in enumerate(table.rows):
        if score := row.score:
            role, colour = _role(table, row), colour_of(row.mean)
            axes.errorbar(
                scale * score.mean,
                y,
                xerr=None if score.margin is None else scale * score.margin,
                marker=_MARKERS.get(role, "o"),
                markersize=5 if role else 6,
                markerfacecolor="white" if role == ABLATION else colour,
                color=colour,
                linewidth=1.5,
                capsize=2.5,
                zorder=3,
            )
            if role == CONTROL:
                axes.axvline(
                    scale * score.mean, color=colour, linestyle=_LINES[role], linewidth=0.8
                )
            rows.append(_numbers(table, row.mean, score, role))
    places = range(len(table.rows))
    axes.set_yticks(places, labels, fontsize=9, parse_math=False)
    axes.set_ylim(len(places) - 0.4, -0.6)
    values = axes.secondary_yaxis("right")
    values.set_yticks(places, [column.format(row.score) for row in table.rows], fontsize=8)
    values.spines["right"].set_visible(False)
    values.tick_params(length=0, labelcolor="0.3")
    axes.tick_params(axis="y", length=0)
    axes.tick_params(axis="x", labelsize=8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.grid(axis="y", color="0.92")
    axes.margins(x=0.06)
    if column.percent:
        axes.set_xlim(within_percent(axes.get_xlim()))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="x", useOffset=False)
    interval = ", with 95% interval" if any(row.seeds > 1 for row in table.rows) else ", one seed"
    axes.set_xlabel(f"{column.axis_label}{interval}", fontsize=9)
    axes.set_title(one_line(table.title), loc="left", fontsize=9, parse_math=False)
    return rows


def _draw_comparators(
    axes: Axes, table: Table, colour_of: Callable[[Mean], str]
) -> list[dict[str, Any]]:
    """Draw a line for each ablation and control of the entries that is not among the rows."""
    column = table.ranking.score
    drawn, rows = {row.mean.key for row in table.rows}, []
    for role in ROLES:
        for row in (row for row in table.rows if not row.remark and role in row.comparators):
            comparator = row.comparators[role]
            mean, score = comparator.mean, comparator.sample.mean()
            if score and mean.key not in drawn:
                drawn.add(mean.key)
                label = one_line(" ".join([comparator.label, *_differing(table, row)]))
                axes.axvline(
                    (100 if column.percent else 1) * score.mean,
                    color=colour_of(mean),
                    linestyle=_LINES[role],
                    linewidth=1.2,
                    label=f"{role}: {label}, {column.format(score)}",
                )
                rows.append(_numbers(table, mean, score, role))
    return rows


def _numbers(table: Table, mean: Mean, score: Estimate, role: str) -> dict[str, Any]:
    """Return a row of the figure's CSV."""
    row = numbers(mean.parts[0], table.ranking.score.metric, score, role=role)
    return row | {"task": table.results.label, "method": mean_label(mean), "seeds": len(mean.seeds)}


def _role(table: Table, row: Row) -> str:
    """Return "control" or "ablation" if the row is that of another row, and else ""."""
    if row.remark in ROLES:
        return row.remark
    entries = (other for other in table.rows if not other.remark and ABLATION in other.comparators)
    ablations = {other.comparators[ABLATION].mean.key for other in entries}
    # An entry stays one, though a later method names it as its ablation.
    is_plain = ABLATION not in row.comparators or bool(row.remark)
    return ABLATION if is_plain and row.mean.key in ablations else ""


def _label(table: Table, row: Row) -> str:
    name = " ".join([table.name(row), *_differing(table, row)])
    remark = _role(table, row) or ("" if row.remark == OTHER_CONTROL else row.remark)
    remarks = ", ".join(filter(None, [remark, *row.caveats]))
    return one_line(f"{name} ({remarks})" if remarks else name)


def _differing(table: Table, row: Row) -> list[str]:
    """Return the row's declarations, such as its labels, that not all rows share."""
    ours, all_ = row.first.declarations, [r.first.declarations for r in table.rows]
    names = (k for k in table.ranking.declared if any(each[k] != ours[k] for each in all_))
    return format_settings({name: ours[name] for name in names})
