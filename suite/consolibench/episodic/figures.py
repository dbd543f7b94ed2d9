"""Figures 3 and 4 of the paper that defines the episodic tasks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from scipy.spatial.distance import squareform

from consolibench.episodic.details import Details
from consolibench.family.figures import (
    Drawing,
    Plot,
    Tables,
    band,
    caption,
    colours,
    grid,
    legend,
    numbers,
    within_percent,
)
from consolibench.metrics.intervals import mean_interval
from consolibench.metrics.rdm_and_ccgp import distances, rdm_correlation
from consolibench.records.entries import Entry, task_label
from consolibench.records.store import DETAILS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Shown = list[list[tuple[Entry, list[Details]]]]  # by task: entries with each seed's details

_ACCURACIES = {
    "trained_accuracy": "trained tasks (%)",
    "holdout_accuracy": "holdout tasks (%)",
    "probe_accuracy": "probe (%)",
}
_GEOMETRY = {
    "ccgp": "CCGP",
    "rdm_correlation": "RDM correlation, per seed",
    "drift": "drift",
    "inference_steps": "inference steps (self-reported)",
}


def learning(tables: Tables) -> Drawing | None:
    """Draw Figures 3b and 4j: accuracy along a block in each epoch, averaged over the tasks."""
    shown = _with_details(tables, lambda details: True)
    if not shown:
        return None
    figure, panels = grid(len(shown), 1, size=(10, 2.8))
    colour, rows = colours(tables), []
    for table, (axes,) in zip(shown, panels, strict=True):
        for entry, seeds in table:
            trials, curves = seeds[0].trials, np.array([seed.learning for seed in seeds])
            along = (np.arange(curves.shape[2]) + 0.5) * trials / curves.shape[2]
            for epoch, values in enumerate(curves.transpose(1, 2, 0)):
                xs, curve = (epoch * trials + along).tolist(), list(map(mean_interval, values))
                band(axes, xs, curve, 100, color=colour[entry.label], label=entry.label)
                for x, y in zip(xs, curve, strict=True):
                    rows.append(numbers(entry, "accuracy", y, trial=x))
        for boundary in range(0, curves.shape[1] * trials + 1, trials):
            axes.axvline(boundary, color="0.6", linestyle="--", linewidth=0.7)
        axes.set_title(task_label(table[0][0].first), fontsize=10, fontweight="bold")
        axes.set_ylim(within_percent(axes.get_ylim()))
        axes.set_ylabel("accuracy in training (%)", fontsize=8)
        axes.set_xlabel("trials of one task; a dashed line is a block boundary", fontsize=8)
    caption(figure, tables)
    legend(figure, panels.flat)
    return Drawing(figure, rows)


def accuracy(tables: Tables) -> Drawing | None:
    """Draw Figures 3c, 3d and 4k: accuracy in the test with frozen weights, and in the probe."""
    return _bars(tables, _ACCURACIES, 100, "means over seeds, with 95% intervals")


def geometry(tables: Tables) -> Drawing | None:
    """Draw Figures 3a, 3e, 3f, 4l and 4m: each measure of geometry beside its untrained value."""
    return _bars(tables, _GEOMETRY, 1, "means with 95% intervals; ◇ is the untrained learner")


def rdm(tables: Tables) -> Drawing | None:
    """Draw Figures 3g to 3i and 4f to 4i: the test's mean RDM over seeds, beside the true one."""
    shown = _with_details(tables, lambda details: details.distances is not None)
    if not shown:
        return None
    figure, panels = _gallery(shown, extra=1)
    rows = []
    for table, row in zip(shown, panels, strict=True):
        truth = distances(np.array(table[0][1][0].positions))
        _draw_rdm(row[0], truth, "truth")
        for (entry, seeds), axes in zip(table, row[1:], strict=False):
            mean = np.array([seed.distances for seed in seeds]).mean(0)
            r = rdm_correlation(mean, truth)
            _draw_rdm(axes, mean, f"{entry.label}\nr = {r:.2f}")
            rows.append(numbers(entry, "rdm_correlation_of_mean", (r, None), row="", column=""))
            for (i, j), value in np.ndenumerate(squareform(mean)):
                rows.append(numbers(entry, "distance", (float(value), None), row=i, column=j))
    caption(figure, tables, "distances between task codes, from 0 (dark) to each panel's largest")
    return Drawing(figure, rows)


def pca(tables: Tables) -> Drawing | None:
    """Draw Figures 4b to 4d: one seed's code after each training block, in two components."""
    shown = _with_details(tables, lambda details: details.components is not None)
    if not shown:
        return None
    figure, panels = _gallery(shown)
    rows = []
    for entry, (first, *_), axes in _entry_panels(shown, panels):
        points = np.array(first.components).reshape(-1, len(first.trained), 2)
        hues = np.array(first.trained) / len(first.positions)
        for epoch, (xs, ys) in enumerate(points.transpose(0, 2, 1), 1):
            size = 70 * (epoch / len(points)) ** 2
            axes.scatter(xs, ys, size, hues, cmap="hsv", vmin=0, vmax=1, edgecolors="0.3", lw=0.4)
        if "ccgp" not in entry.first.metrics:  # a ring, whose neighbours can be joined
            axes.fill(*points[-1].T, fill=False, edgecolor="0.7", linewidth=0.8, zorder=0)
        axes.set_aspect("equal", "datalim")
        axes.set_title(f"{entry.label}, seed {entry.first.seed}", fontsize=9, parse_math=False)
        for (epoch, task, axis), value in np.ndenumerate(points):
            where = {"epoch": epoch + 1, "task_number": first.trained[task]}
            rows.append(numbers(entry, f"pc{axis + 1}", (value, None), **where) | {"seeds": 1})
    caption(figure, tables, "PCA of the task codes. Hue is the task, and size grows with the epoch")
    return Drawing(figure, rows)


def memory(tables: Tables) -> Drawing | None:
    """Draw Figure 4e: how far from the true task the memories retrieved in the test were stored."""
    shown = _with_details(tables, lambda details: bool(details.retrievals))
    if not shown:
        return None
    figure, panels = _gallery(shown)
    rows = []
    for entry, seeds, axes in _entry_panels(shown, panels):
        counts = [Counter(seed.retrievals) for seed in seeds]
        for offset in sorted(set().union(*counts)):
            shares = [count[offset] / max(1, count.total()) for count in counts]
            mean, margin = point = mean_interval(shares)
            axes.bar(offset, 100 * mean, yerr=100 * (margin or 0), color="C3" if offset else "0.6")
            rows.append(numbers(entry, "share_of_retrievals", point, offset=offset))
        axes.set_title(entry.label, fontsize=9, parse_math=False)
        axes.set_xlabel("steps from the true task", fontsize=8)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    caption(figure, tables, "retrievals in the test (%, self-reported); errors in red")
    return Drawing(figure, rows)


def _bars(tables: Tables, titles: dict[str, str], scale: int, text: str) -> Drawing | None:
    """Draw a panel for each task and metric, with a bar for each entry that has the metric."""
    values = Entry.values_or_diagnostics
    names = [n for n in titles if any(values(e, n) for entries in tables for e in entries)]
    if not names:
        return None
    figure, panels = grid(len(tables), len(names), size=(3, 0.9 + 0.22 * max(map(len, tables))))
    colour, rows = colours(tables), []
    for entries, row in zip(tables, panels, strict=True):
        row[0].set_ylabel(task_label(entries[0].first), fontweight="bold")
        for name, axes in zip(names, row, strict=True):
            labels = [entry.label if axes is row[0] else "" for entry in entries]
            axes.set_yticks(range(len(entries)), labels, parse_math=False)
            axes.set_ylim(len(entries) - 0.4, -0.6)
            axes.set_title(titles[name], fontsize=9)
            axes.grid(False)
            for y, entry in enumerate(entries):
                if found := values(entry, name):
                    mean, margin = point = mean_interval(found)
                    error = scale * (margin or 0)
                    axes.barh(y, scale * mean, xerr=error, color=colour[entry.label])
                    rows.append(numbers(entry, name, point))
                if found := values(entry, f"{name}_untrained"):
                    point = mean_interval(found)
                    axes.plot(scale * point.mean, y, "D", color="white", mec="black", markersize=5)
                    rows.append(numbers(entry, f"{name}_untrained", point))
            if not axes.patches:
                axes.set_xticks([])
                style = {"ha": "center", "color": "0.5", "transform": axes.transAxes}
                axes.text(0.5, 0.5, "does not apply", **style)
    caption(figure, tables, text)
    return Drawing(figure, rows)


def _with_details(tables: Tables, has: Callable[[Details], bool]) -> Shown:
    """Load the entries' details. Keep the entries whose first seed `has` what a figure needs."""
    shown: Shown = []
    for entries in tables:
        loaded = ((e, e.artefacts(DETAILS, Details)) for e in entries)
        shown.append([(entry, seeds) for entry, seeds in loaded if seeds and has(seeds[0])])
    return [table for table in shown if table]


def _gallery(shown: Shown, extra: int = 0) -> tuple[Figure, Any]:
    """Make a row for each task, with `extra` square panels and then one for each entry."""
    figure, panels = grid(len(shown), extra + max(map(len, shown)), size=(2.4, 2.3))
    for table, row in zip(shown, panels, strict=True):
        row[0].set_ylabel(task_label(table[0][0].first), fontweight="bold")
        for index, axes in enumerate(row):
            axes.grid(False)
            axes.set_visible(index < extra + len(table))
    return figure, panels


def _entry_panels(shown: Shown, panels: Any) -> Iterator[tuple[Entry, list[Details], Axes]]:
    """Yield each entry with its seeds' details and its panel of the gallery."""
    for table, row in zip(shown, panels, strict=True):
        for (entry, seeds), axes in zip(table, row, strict=False):
            yield entry, seeds, axes


def _draw_rdm(axes: Axes, rdm: Any, title: str) -> None:
    axes.imshow(squareform(rdm), vmin=0)
    axes.set_title(title, fontsize=9, parse_math=False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))


PLOTS = {
    "learning": Plot(learning),
    "accuracy": Plot(accuracy),
    "geometry": Plot(geometry),
    "rdm": Plot(rdm),
    "pca": Plot(pca),
    "memory": Plot(memory),
}
