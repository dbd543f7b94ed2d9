"""The figure of the score against one of a task's parameters, with a line for each method."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from matplotlib.ticker import NullLocator

from consolibench.board.build_rows import defaults_and_tuned
from consolibench.board.render.cells import one_line
from consolibench.board.select import ranking_of
from consolibench.family.figures import (
    MARKERS,
    ROLE_LINES,
    Drawing,
    DrawnEntry,
    band,
    caption,
    grid,
    legend,
    numbers,
    within_percent,
)
from consolibench.metrics.intervals import mean_interval
from consolibench.records.entries import format_settings, format_value, is_own_ablation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDE_RANGE = 8  # from this ratio of the largest value to the smallest, the axis is logarithmic


class Dot(NamedTuple):
    """An entry, and the parameter's value at which it ran."""

    value: Any
    entry: DrawnEntry


def draw_curves(
    parameter: str, tasks: Sequence[Sequence[Dot]], *, every_setting: bool
) -> Drawing | None:
    """Draw a panel for each task in which some method has run at several values, or return None.

    A method's line joins the settings that were chosen at each value, unless `every_setting` is
    to have a line of its own.
    """
    found = (_lines(dots, _label if every_setting else _method) for dots in tasks)
    if not (panels_lines := [lines for lines in found if lines]):
        return None
    figure, panels = grid(1, len(panels_lines), (6.4 if len(panels_lines) == 1 else 4.2, 4.2))
    rows, markers = [], dict[str, str]()
    for axes, lines in zip(panels.flat, panels_lines, strict=True):
        first = lines[0][0].entry
        column, places = ranking_of(first).score, _places([d.value for x in lines for d in x])
        for line in lines:
            line.sort(key=lambda dot: places[format_value(dot.value)])
            label, entry = _line_label(line), line[0].entry
            points = [mean_interval(dot.entry.values(column.metric)) for dot in line]
            band(
                axes,
                [places[format_value(dot.value)] for dot in line],
                points,
                100 if column.percent else 1,
                label=label,
                color=entry.colour,
                linestyle=ROLE_LINES[entry.first.declarations.get("role", "entry")],
                marker=markers.setdefault(label, MARKERS[len(markers) % len(MARKERS)]),
            )
            for dot, point in zip(line, points, strict=True):
                value = format_value(dot.value)
                rows.append(numbers(dot.entry, column.metric, point, **{parameter: value}))
        _label_values(axes, places)
        fixed = {k: v for k, v in first.first.task_params.items() if k != parameter}
        title = " ".join([first.first.task, *format_settings(fixed)])
        axes.set_title(one_line(title), fontsize=10, parse_math=False)
        axes.set(xlabel=f"task.{parameter}", ylabel=column.axis_label)
        if column.percent:
            axes.set_ylim(within_percent(axes.get_ylim()))
    legend(figure, panels.flat)
    caption(figure, [[panels_lines[0][0][0].entry]])
    return Drawing(figure, rows)


def _lines(dots: Sequence[Dot], line_of: Callable[[DrawnEntry], Hashable]) -> list[list[Dot]]:
    lines = defaultdict(list)
    for dot in dots:
        lines[line_of(dot.entry)].append(dot)
    split = (
        defaults_and_tuned(line, lambda dot: format_value(dot.value)) for line in lines.values()
    )
    return [line for series in split for line in series if len(line) > 1]


def _label(entry: DrawnEntry) -> Hashable:
    return entry.label


def _method(entry: DrawnEntry) -> Hashable:
    ranking, declared = ranking_of(entry), entry.first.declarations
    if not ranking.validation:  # then nothing chooses among its settings
        return entry.label
    return entry.name, is_own_ablation(entry), *(declared[name] for name in ranking.declared)


def _line_label(line: Sequence[Dot]) -> str:
    """Return the method's name, with the settings that it has all along the line."""
    entry, *others = (dot.entry for dot in line)
    settings = {k: v for dot in line for k, v in dot.entry.settings.items()}
    shared = {
        name: value
        for name, value in settings.items()
        if all(other.first.params[name] == entry.first.params[name] for other in others)
    }
    label = " ".join([entry.name, *format_settings(shared)])
    division = ranking_of(entry).division
    remarks = [f"{division} division"] if division else []
    remarks += ["settings vary"] if shared != settings else []
    remarks += ["provisional"] if any(dot.entry.provisional for dot in line) else []
    remarks += ["depends on its batch"] if any(dot.entry.batch_dependent for dot in line) else []
    return one_line(f"{label} ({', '.join(remarks)})" if remarks else label)


def _places(values: Sequence[Any]) -> dict[str, float]:
    """Return each value's place on the axis. Unless all are numbers, they are evenly spaced."""
    numeric = sorted({value for value in values if isinstance(value, int | float)})
    words = sorted({format_value(value) for value in values if value not in numeric})
    if not words:
        return {format_value(value): value for value in numeric}
    return {name: n for n, name in enumerate([*map(format_value, numeric), *words])}


def _label_values(axes: Axes, places: dict[str, float]) -> None:
    xs = list(places.values())
    if 0 < _WIDE_RANGE * xs[0] <= xs[-1]:
        axes.set_xscale("log")
    axes.set_xticks(xs, list(places), parse_math=False)
    axes.xaxis.set_minor_locator(NullLocator())
