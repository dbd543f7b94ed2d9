"""What a family's figure functions return, and the drawing helpers that give them one look."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from matplotlib.ticker import MaxNLocator

from consolibench.records.entries import Entry, is_own_ablation, task_label

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SCORES = "scores"  # the figure that every family has beside its own
BY = "by-"  # and before the name of a task's parameter, the score against that


@dataclass(frozen=True)
class DrawnEntry(Entry):
    """An entry under its display name, with the colour that it has in every figure."""

    colour: str = "black"


Tables = Sequence[Sequence[DrawnEntry]]  # what a figure function gets: the entries on each task
Point = tuple[float, float | None]  # a mean, and the half-width of its interval


@dataclass(frozen=True)
class Drawing:
    """A figure, with the numbers in it as the rows of a table."""

    figure: Figure
    rows: list[dict[str, Any]]


def blank_figure(width: float, height: float) -> Figure:
    """Return an empty figure of this size in inches, which lays out its panels by itself."""
    from matplotlib.figure import Figure  # slow, and a site whose figures are kept draws none

    return Figure(figsize=(width, height), layout="constrained")


def grid(rows: int, columns: int, size: tuple[float, float] = (3.3, 2.3)) -> tuple[Figure, Any]:
    """Return a figure and its axes (rows, columns). `size` is that of one panel, in inches."""
    figure = blank_figure(max(size[0] * columns, 6), size[1] * rows + 0.8)
    panels = figure.subplots(rows, columns, squeeze=False)
    for axes in panels.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="0.92")
        axes.set_axisbelow(True)
        axes.tick_params(labelsize=8)
    return figure, panels


def colours(tables: Tables) -> dict[str, str]:
    """Return the colour of each entry's label."""
    return {entry.label: entry.colour for entries in reversed(tables) for entry in entries}


def without_own_ablations(tables: Tables) -> Tables:
    """Return the tables without the methods' own ablations, unless only one method is drawn."""
    if len({entry.first.method for entries in tables for entry in entries}) == 1:
        return tables
    return [[e for e in entries if not is_own_ablation(e)] or entries for entries in tables]


def band(axes: Axes, xs: Sequence[float], curve: Sequence[Point], scale: int, **style: Any) -> None:
    """Draw a curve times `scale`, with its intervals shaded. One point becomes a dot on a bar."""
    low = [scale * (mean - (margin or 0)) for mean, margin in curve]
    high = [scale * (mean + (margin or 0)) for mean, margin in curve]
    if len(curve) == 1:
        style.setdefault("marker", "o")
        axes.vlines(xs, low, high, color=style["color"], alpha=0.3, linewidth=3, zorder=1)
    else:
        axes.fill_between(xs, low, high, color=style["color"], alpha=0.15, linewidth=0)
    axes.plot(xs, [scale * mean for mean, _ in curve], linewidth=1.4, markersize=3.5, **style)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.ticklabel_format(axis="y", useOffset=False)


def within_percent(limits: tuple[float, float]) -> tuple[float, float]:
    """Cut the limits of an axis of accuracy, where an interval of few seeds can pass 0 or 100."""
    return max(limits[0], -1), min(limits[1], 101)


def numbers(entry: Entry, metric: str, point: Point, **position: object) -> dict[str, Any]:
    """Return one point of a figure as a row of its CSV. `position` adds columns, such as a step."""
    return {
        "task": task_label(entry.first),
        "method": entry.label,
        "metric": metric,
        **position,
        "seeds": len(entry.records),
        "mean": point[0],
        "margin": point[1],
    }


def caption(
    figure: Figure, tables: Tables, text: str = "means over seeds, with 95% intervals"
) -> None:
    """Say above a figure what it shows, and under which protocol."""
    figure.suptitle(f"Protocol {tables[0][0].first.protocol}: {text}", fontsize=10)


def legend(figure: Figure, panels: Iterable[Axes], keys: Sequence[Artist] = ()) -> None:
    """Add one legend under the figure: the labelled lines of all `panels`, and then any `keys`."""
    handles = {
        label: handle
        for axes in panels
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    labels = sorted(handles) + [str(key.get_label()) for key in keys]
    handles |= {str(key.get_label()): key for key in keys}
    width = 0.8 + 0.07 * max(map(len, labels), default=0)  # inches
    box = figure.legend(
        [handles[label] for label in labels],
        labels,
        loc="outside lower center",
        ncols=max(1, int(figure.get_figwidth() / width)),
        frameon=False,
        fontsize=9,
    )
    for text in box.get_texts():
        text.set_parse_math(False)


@dataclass(frozen=True)
class Plot:
    """A figure that a family offers."""

    draw: Callable[[Tables], Drawing | None]  # returns None if the entries do not allow it
    needs: str = "results of other methods"  # what to tell the user then
    every_setting: bool = False  # also gets those not chosen, unless methods are named
    always: tuple[str, ...] = ()  # methods of which it gets every setting, whichever are named
    has_steps: Callable[[Entry], bool] | None = None  # if true of no entry, `scores` comes first
