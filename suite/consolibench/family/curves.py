"""Draws any score against a parameter or a measured quantity, with a line for each method.

`draw_curves` takes a tidy table, which has a `Dot` for each point. `against_budget` and
`against_measured` make the two usual ones.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from matplotlib.lines import Line2D
from matplotlib.ticker import AutoLocator, NullLocator

from consolibench.family.budget import Budget
from consolibench.family.columns import Column, Ranking
from consolibench.family.figures import (
    Drawing,
    DrawnEntry,
    Point,
    Tables,
    band,
    caption,
    grid,
    legend,
    numbers,
    within_percent,
)
from consolibench.metrics.intervals import mean_interval
from consolibench.records.entries import format_value, task_label
from consolibench.records.record import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROLE_LINES = {"entry": "-", "control": "--", "reference": ":"}
_MARKERS = "osD^v<>PX"
_WIDE_RANGE = 8  # from this ratio of the largest x to the smallest, the axis is logarithmic


class XAxis(NamedTuple):
    """What a score is drawn against."""

    name: str  # of its column in the figure's CSV
    label: str
    # Writes the tick at each value of a parameter. A measured quantity has None, and round ticks.
    tick: Callable[[Any], str] | None = format_value


class Dot(NamedTuple):
    """One point of a figure. The dots of one task and one `y_axis` share a panel."""

    entry: DrawnEntry  # the dots of a panel whose entries have the same label are joined by a line
    task: str
    x_axis: XAxis
    x: Any
    y_axis: Column
    y: Point


def against_budget(
    tables: Tables, budget: Budget, ranking: Callable[[Record], Ranking]
) -> list[Dot]:
    """Return the dots of each entry's ranked score against its budget."""
    x_axis = XAxis(budget.parameter, budget.meaning, budget.format)
    return [
        _score_dot(entry, ranking, budget, x_axis, budget.of(entry.first))
        for entries in tables
        for entry in entries
        if budget.of(entry.first)
    ]


def against_measured(
    tables: Tables, metric: str, label: str, budget: Budget, ranking: Callable[[Record], Ranking]
) -> list[Dot]:
    """Return the dots of each entry's ranked score against its mean `metric`, one for each budget.

    `label` is written on the axis. An entry that lacks the metric is left out.
    """
    x_axis, dots = XAxis(metric, label, tick=None), []
    for entries in tables:
        for entry in entries:
            if measured := entry.values_or_diagnostics(metric):
                dots.append(_score_dot(entry, ranking, budget, x_axis, fmean(measured)))
    return dots


def _score_dot(
    entry: DrawnEntry, ranking: Callable[[Record], Ranking], budget: Budget, x_axis: XAxis, x: Any
) -> Dot:
    score, task = ranking(entry.first).score, task_label(entry.first, without=[budget.parameter])
    return Dot(entry, task, x_axis, x, score, mean_interval(entry.values(score.metric)))


def draw_curves(
    dots: Sequence[Dot], *, marker_by: str | None = None, panels_in_a_row: int = 3
) -> Drawing | None:
    """Draw the dots with their intervals, or return None if there are none.

    A control's line is dashed, and a reference's is dotted. Each line has a marker of its own,
    unless `marker_by` names a declaration, whose value then decides the marker.
    """
    if not dots:
        return None
    panels = _grouped(dots, lambda dot: (dot.task, dot.y_axis.metric))
    columns = min(len(panels), panels_in_a_row)
    rows = -(-len(panels) // columns)
    figure, all_axes = grid(rows, columns, (6.4, 4.2) if len(panels) == 1 else (4.2, 3.6))

    def marked(dot: Dot) -> str:
        if marker_by is None:
            return dot.entry.label
        return f"{marker_by}: {format_value(dot.entry.first.declarations.get(marker_by))}"

    markers = dict(zip(sorted(set(map(marked, dots))), cycle(_MARKERS), strict=False))
    for axes, panel in zip(all_axes.flat, panels, strict=False):
        _draw_panel(axes, panel, lambda dot: markers[marked(dot)])
    for unused in all_axes.flat[len(panels) :]:
        unused.set_visible(False)
    keys = [
        Line2D([], [], color="0.3", linestyle="", marker=marker, markersize=5, label=meaning)
        for meaning, marker in markers.items()
    ]
    legend(figure, all_axes.flat, keys if marker_by else ())
    caption(figure, [[dots[0].entry]])
    return Drawing(figure, [_as_row(dot) for panel in panels for dot in _by_line(panel)])


def _draw_panel(axes: Axes, dots: Sequence[Dot], marker_of: Callable[[Dot], str]) -> None:
    first, places = dots[0], _places([dot.x for dot in dots])
    for line in _grouped(_by_line(dots), lambda dot: dot.entry.label):
        entry = line[0].entry
        band(
            axes,
            [places[dot.x] for dot in line],
            [dot.y for dot in line],
            100 if first.y_axis.percent else 1,
            label=_line_label(line),
            color=entry.colour,
            linestyle=_ROLE_LINES[entry.first.declarations["role"]],
            marker=marker_of(line[0]),
        )
    axes.set_title(first.task, fontsize=10, parse_math=False)
    axes.set(xlabel=first.x_axis.label, ylabel=first.y_axis.axis_label)
    if first.y_axis.metric.endswith("accuracy"):
        axes.set_ylim(within_percent(axes.get_ylim()))

    xs = list(places.values())
    if not all(isinstance(x, int) for x in xs):
        axes.xaxis.set_major_locator(AutoLocator())  # `band` puts ticks at whole numbers
    if 0 < _WIDE_RANGE * xs[0] <= xs[-1]:
        axes.set_xscale("log")
    if first.x_axis.tick:
        axes.set_xticks(xs, map(first.x_axis.tick, places), parse_math=False)
        axes.xaxis.set_minor_locator(NullLocator())


def _grouped(dots: Iterable[Dot], key: Callable[[Dot], object]) -> list[list[Dot]]:
    groups = defaultdict(list)
    for dot in dots:
        groups[key(dot)].append(dot)
    return list(groups.values())


def _by_line(dots: Sequence[Dot]) -> list[Dot]:
    """Return a panel's dots line by line, and each line from left to right."""
    places = _places([dot.x for dot in dots])
    lines = _grouped(dots, lambda dot: dot.entry.label)
    return [dot for line in lines for dot in sorted(line, key=lambda dot: places[dot.x])]


def _places(values: Sequence[Any]) -> dict[Any, float]:
    """Return each value's place, from left to right. Unless all are numbers, the steps are even."""
    numeric = sorted({value for value in values if isinstance(value, int | float)})
    others = sorted(set(values) - set(numeric), key=format_value)
    if not others:
        return {value: value for value in numeric}
    return {value: place for place, value in enumerate([*numeric, *others])}


def _line_label(line: Sequence[Dot]) -> str:
    """Return a line's label, with its role and with what would cost it a rank."""
    entries = [dot.entry for dot in line]
    role = entries[0].first.declarations["role"]
    remarks = {
        role: role != "entry",
        "provisional": any(entry.provisional for entry in entries),
        "depends on its batch": any(entry.batch_dependent for entry in entries),
    }
    said = ", ".join(remark for remark, holds in remarks.items() if holds)
    return f"{entries[0].label} ({said})" if said else entries[0].label


def _as_row(dot: Dot) -> dict[str, Any]:
    position = {dot.x_axis.name: dot.x}
    return numbers(dot.entry, dot.y_axis.metric, dot.y, **position) | {"task": dot.task}
