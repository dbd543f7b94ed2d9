"""The figure of the score against one of a task's parameters, with a line for each method."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from consolibench.board.build_rows import defaults_and_tuned
from consolibench.board.render.cells import one_line
from consolibench.board.select import ranking_of
from consolibench.family import curves
from consolibench.family.curves import XAxis
from consolibench.family.figures import (
    Drawing,
    DrawnEntry,
)
from consolibench.metrics.intervals import mean_interval
from consolibench.records.entries import format_settings, format_value, is_own_ablation, task_label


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
    x_axis, points = XAxis(parameter, f"task.{parameter}"), []
    for line in (line for lines in found for line in lines):
        label = _line_label(line)
        for value, entry in line:
            column = ranking_of(entry).score
            task = one_line(task_label(entry.first, without=[parameter]))
            score = mean_interval(entry.values(column.metric))
            named = replace(entry, name=label, settings={})
            points.append(curves.Dot(named, task, x_axis, value, column, score))
    return curves.draw_curves(points)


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
    return one_line(f"{label} ({', '.join(remarks)})" if remarks else label)
