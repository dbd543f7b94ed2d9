"""The continual figures: accuracy against bytes, accuracy by night, and the matrix of both days."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from consolibench.continual.columns import RANKING, day_curve
from consolibench.continual.task import BUDGET
from consolibench.family.columns import Column
from consolibench.family.curves import Dot, XAxis, against_budget, draw_curves
from consolibench.family.figures import (
    Drawing,
    DrawnEntry,
    Plot,
    Point,
    Tables,
    caption,
    grid,
    numbers,
    without_own_ablations,
)
from consolibench.metrics.intervals import mean_interval
from consolibench.records.entries import task_label

_MOST_DAYS_WRITTEN = 6  # a larger matrix has no room for its numbers


def accuracy_against_bytes(tables: Tables) -> Drawing | None:
    """Draw each method's final accuracy at each budget, marked by what it keeps."""
    dots = against_budget(without_own_ablations(tables), BUDGET, lambda _: RANKING)
    return draw_curves(dots, marker_by="keeps")


def accuracy_by_night(tables: Tables) -> Drawing | None:
    """Draw the accuracy on all classes so far after each night, for each task and budget."""
    x_axis = XAxis("night", "night", tick=None)
    y_axis = Column("test_accuracy", label="accuracy on the classes so far (%)")
    dots = [
        Dot(entry, f"{task}, {_budget_label(entries)}", x_axis, night, y_axis, point)
        for task, parts in _by_task(tables).items()
        for entries in parts
        for entry in entries
        for night, point in enumerate(_curve(entry, "test_accuracy"))
    ]
    drawing = draw_curves(dots, panels_in_a_row=max(map(len, _by_task(tables).values())))
    for axes in drawing.figure.axes if drawing else ():
        axes.set_ylim(0, 101)  # so that the budgets can be compared
    return drawing


def accuracy_matrices(tables: Tables) -> Drawing:
    """Draw the accuracy on each day's classes after each night, for each method and budget."""
    columns = [(task, entries) for task, parts in _by_task(tables).items() for entries in parts]
    labels = sorted({entry.label for _, entries in columns for entry in entries})
    figure, panels = grid(len(labels), len(columns), (2, 1.6))
    rows = []
    for axes in panels.flat:
        axes.grid(False)
        axes.set(xticks=[], yticks=[], frame_on=False)
    for column, (task, entries) in zip(panels.T, columns, strict=True):
        column[0].set_title(f"{task}\n{_budget_label(entries)}", fontsize=9)
        column[-1].set_xlabel("day of the classes")
        for entry in entries:
            nights = len(entry.first.curves["test_accuracy"])
            days = sum(day_curve(day) in entry.first.curves for day in range(nights))  # of a round
            matrix = np.full((nights, days), np.nan)
            for day in range(days):
                for night, point in enumerate(_curve(entry, day_curve(day)), day):
                    matrix[night, day] = 100 * point[0]
                    rows.append(numbers(entry, "test_accuracy", point, night=night, day=day))
            image = _draw_matrix(column[labels.index(entry.label)], matrix)
    for axes, label in zip(panels[:, 0], labels, strict=True):
        axes.set_ylabel(f"{label}\nnight", fontsize=9, parse_math=False)
    figure.colorbar(image, ax=panels, label="test accuracy (%)", shrink=min(1, 2 / len(labels)))
    caption(figure, tables, "accuracy by night and day, as means over seeds")
    return Drawing(figure, rows)


def _draw_matrix(axes: Any, matrix: Any) -> Any:
    image = axes.imshow(matrix, vmin=0, vmax=100, cmap="viridis", aspect="auto")
    nights, days = (range(0, n, -(-n // _MOST_DAYS_WRITTEN)) for n in matrix.shape)
    axes.set(xticks=days, yticks=nights)
    if len(matrix) <= _MOST_DAYS_WRITTEN:
        for night, day in np.argwhere(~np.isnan(matrix)):
            value = matrix[night, day]
            colour = "black" if value > 60 else "white"
            axes.text(day, night, f"{value:.0f}", ha="center", va="center", size=7, color=colour)
    return image


def _by_task(tables: Tables) -> dict[str, list[Sequence[DrawnEntry]]]:
    """Group the tables by their task, from the smallest budget up, and drop the own ablations."""
    tasks = defaultdict(list)
    for entries in without_own_ablations(tables):
        tasks[task_label(entries[0].first, without=[BUDGET.parameter])].append(entries)
    for parts in tasks.values():
        parts.sort(key=lambda entries: BUDGET.of(entries[0].first) or np.inf)
    return tasks


def _budget_label(entries: Sequence[DrawnEntry]) -> str:
    budget = BUDGET.of(entries[0].first)
    return BUDGET.format(budget) if budget else "no sweep of budgets"


def _curve(entry: DrawnEntry, name: str) -> list[Point]:
    by_seed = (record.curves[name] for record in entry.records)
    return [mean_interval(values) for values in zip(*by_seed, strict=True)]


PLOTS = {
    "bytes": Plot(accuracy_against_bytes, "runs with a budget", has_steps=lambda entry: True),
    "nights": Plot(accuracy_by_night),
    "matrix": Plot(accuracy_matrices),
}
