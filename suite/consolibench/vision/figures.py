"""The figures of "Why the Brain Consolidates" about images, drawn from records."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors.numpy import load

from consolibench.family.columns import Column
from consolibench.family.curves import Dot, XAxis, draw_curves
from consolibench.family.figures import (
    Drawing,
    Plot,
    Tables,
    band,
    blank_figure,
    caption,
    colours,
    grid,
    legend,
    numbers,
    within_percent,
)
from consolibench.metrics.frontier import corners
from consolibench.metrics.intervals import mean_interval
from consolibench.records.entries import (
    Entry,
    swept_value,
    task_label,
)
from consolibench.records.store import DREAMS, HISTORY, RunFiles
from consolibench.vision.claims import compression
from consolibench.vision.frontiers import FRONTIERS, MIN_POINTS, REGULARISERS, Frontier
from consolibench.vision.norms import NORMS, Norms

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The panels of Figure 2b to 2d: for each metric, a title and the factor that it is scaled by.
# `gap_seen` and `mi_input_scale_free` are our controls for the paper's `gap` and `mi_input`.
_BY_STEP = {
    "test_accuracy": ("test accuracy (%)", 100),
    "gap": ("gap on A (points)", 100),
    "gap_seen": ("gap on all labels seen (points)", 100),
    "mi_label": ("I(Y;Z), Fano bound (nats)", 1),
    "mi_input": ("I(X;Z), diagonal proxy (nats)", 1),
    "mi_input_scale_free": ("I(X;Z), scale-free (nats)", 1),
}
_LOSSES = {"train_loss": "training", "val_loss": "validation"}
_PLOTTED = ("epoch", *_LOSSES)  # the fields of a training history that are drawn
_GEOMETRY = {
    "manifold_radius": ("class radius", 1),
    "manifold_dimension": ("class dimension", 1),
    "within_class_similarity": ("within-class similarity", 1),
    "snr": ("signal-to-noise ratio", 1),
    "mi_conditional": ("I(X;Z|Y), scale-free (nats)", 1),
}


def steps(tables: Tables) -> Drawing | None:
    """Draw Figure 2: accuracy, gap and information at each step of consolidation, by task."""
    return _by_step(tables, _BY_STEP)


def geometry(tables: Tables) -> Drawing | None:
    """Draw the classes' shape at each step (section 4), for the methods that have steps."""
    return _by_step([[*filter(_has_steps, entries)] for entries in tables], _GEOMETRY)


def training(tables: Tables) -> Drawing | None:
    """Draw each method's own training and validation loss, over the epochs that all seeds ran."""
    curves = [[(entry, _first_loops(entry)) for entry in entries] for entries in tables]
    if not any(loops for table in curves for _, loops in table):
        return None
    figure, panels = grid(len(tables), 2, size=(4.5, 2.8))
    colour = colours(tables)
    rows = []
    for table, row in zip(curves, panels, strict=True):
        row[0].set_ylabel(task_label(table[0][0].first), fontweight="bold")
        row[1].sharey(row[0])
        for axes, (loss, title) in zip(row, _LOSSES.items(), strict=True):
            _label(axes, f"{title} loss, as each method defines it", "epoch")
            for entry, loops in table:
                epochs = zip(*loops, strict=False)
                curve = [mean_interval([seed[loss] for seed in epoch]) for epoch in epochs]
                rows += [numbers(entry, loss, at, epoch=e) for e, at in enumerate(curve, 1)]
                if curve:
                    style = {"color": colour[entry.label], "label": entry.label}
                    band(axes, range(1, len(curve) + 1), curve, 1, **style)
    return _finish(figure, tables, rows)


def _has_steps(entry: Entry) -> bool:
    return len(entry.first.curves.get("drift", ())) > 1


def _changes(entry: Entry, metric: str) -> bool:
    return any(len(set(record.curves[metric])) > 1 for record in entry.records)


def _by_step(tables: Tables, titles: dict[str, tuple[str, int]]) -> Drawing | None:
    """Draw a row for each table, and in it a panel of each metric in `titles` against the step.

    A table or a metric that would give only flat lines is left out.
    """
    tables = [entries for entries in tables if any(map(_has_steps, entries))]
    moving = [entry for entries in tables for entry in entries if _has_steps(entry)]
    titles = {m: title for m, title in titles.items() if any(_changes(e, m) for e in moving)}
    if not titles:
        return None
    figure, panels = grid(len(tables), len(titles), size=(2.6, 2.6))
    colour = colours(tables)
    rows = []
    for entries, row in zip(tables, panels, strict=True):
        row[0].set_ylabel(task_label(entries[0].first), fontweight="bold")
        for axes, (metric, (title, scale)) in zip(row, titles.items(), strict=True):
            _label(axes, title, "consolidation step")
            last = max(len(entry.first.curves[metric]) for entry in entries) - 1
            for entry in entries:
                by_step = zip(*(record.curves[metric] for record in entry.records), strict=False)
                curve = [mean_interval(values) for values in by_step]
                rows += [numbers(entry, metric, at, step=t) for t, at in enumerate(curve)]
                style = {"color": colour[entry.label], "label": entry.label}
                if len(curve) == 1:  # a method without steps is a horizontal line
                    band(axes, [0, max(last, 1)], curve * 2, scale, linestyle="--", **style)
                else:
                    band(axes, range(len(curve)), curve, scale, marker="o", zorder=3, **style)
            if metric.endswith("accuracy"):
                axes.set_ylim(within_percent(axes.get_ylim()))
    return _finish(figure, tables, rows)


def _label(axes: Axes, title: str, x_label: str) -> None:
    """Give a panel its title and the label of its x-axis."""
    axes.set_title(title, fontsize=9)
    axes.set_xlabel(x_label, fontsize=8)


def _finish(figure: Figure, tables: Tables, rows: list[dict[str, Any]], *text: str) -> Drawing:
    """Add the caption and the legend. `text`, if given, replaces the usual caption."""
    caption(figure, tables, *text)
    legend(figure, figure.axes)
    return Drawing(figure, rows)


def _first_loops(entry: Entry) -> list[list[dict[str, float]]]:
    """Return the epochs of the first training loop of each seed that has a history."""
    return [loop[1] for loop in map(_first_loop, entry.files) if loop]


def _first_loop(files: RunFiles) -> tuple[str, list[dict[str, float]]] | None:
    """Return "method" and the epochs of its first training loop, or else those of "readout"."""
    history = files.load(HISTORY, dict[str, list[dict[str, float]]])
    if history is None:
        return None
    owner = "method" if history.get("method") else "readout"
    rows = enumerate(history.get(owner, []), 1)
    return owner, [row for n, row in rows if row.get("epoch") == n and row.keys() >= {*_PLOTTED}]


_OUTCOMES = {"gap": "gap on A (points)", "shift_accuracy": "accuracy under shift (%)"}


def outcomes_of_compression(tables: Tables) -> Drawing | None:
    """Draw a dot for each run of a method with steps: how it generalises, by its compression."""
    moving = [[*filter(_has_steps, entries)] for entries in tables]
    moving = [*filter(None, moving)]
    if not moving:
        return None
    figure, panels = grid(len(moving), len(_OUTCOMES), size=(4.2, 2.6))
    colour, rows = colours(moving), []
    for entries, row in zip(moving, panels, strict=True):
        row[0].set_ylabel(task_label(entries[0].first), fontweight="bold")
        for axes, (metric, title) in zip(row, _OUTCOMES.items(), strict=True):
            _label(axes, title, "compression: the fall of I(X;Z|Y), scale-free (nats)")
            for entry in (each for each in entries if metric in each.first.metrics):
                xs, ys = [*map(compression, entry.records)], entry.values(metric)
                style = {"color": colour[entry.label], "label": entry.label}
                axes.scatter(xs, 100 * np.array(ys), s=14, alpha=0.8, linewidths=0, **style)
                for run, x, y in zip(entry.records, xs, ys, strict=True):
                    one = entry.only({run.seed})
                    rows.append(numbers(one, metric, (y, None), seed=run.seed, compression=x))
            if not axes.collections:
                axes.text(0.5, 0.5, "not measured", ha="center", transform=axes.transAxes)
    return _finish(figure, moving, rows, "a dot for each seed")


_SWEEP_PANELS = (
    Column("test_accuracy"),
    Column("gap", label="gap on A (points)"),
    Column("running_gap", label="the authors' running gap (points)"),
)


def capacity(tables: Tables) -> Drawing | None:
    """Draw accuracy and gaps against the parameter that a task sweeps, such as the trace's size."""
    dots = []
    for entry in (entry for entries in tables for entry in entries if entry.first.task_sweep):
        (parameter,) = entry.first.task_sweep
        task, x_axis = task_label(entry.first, [parameter]), XAxis("swept", f"task.{parameter}")
        for column in _SWEEP_PANELS:
            if values := entry.values_or_diagnostics(column.metric):
                point = mean_interval(values)
                dots.append(Dot(entry, task, x_axis, swept_value(entry.first), column, point))
    return draw_curves(dots)


_TITLES = {
    "paper": ("as in the paper: the regularisers have the labels of A", "gap on A (points)"),
    "matched": ("matched: they have all labels", "gap on all labels seen (points)"),
}
_MARKERS = dict(zip(REGULARISERS, "so^", strict=True))
_VIEW = 0.03  # how far under the best accuracy a regulariser may lie, and still be in the picture


def frontier(tables: Tables) -> Drawing | None:
    """Draw a row for each task that has enough regularisers, with a panel for each frontier."""
    shown = [entries for entries in tables if any(f.members(entries) for f in FRONTIERS)]
    if not shown:
        return None
    figure, panels = grid(len(shown), len(FRONTIERS), size=(5.4, 4.2))
    colour = colours(shown)
    rows = []
    for entries, row in zip(shown, panels, strict=True):
        row[0].set_ylabel(f"{task_label(entries[0].first)}: test accuracy (%)", fontsize=9)
        for hull, axes in zip(FRONTIERS, row, strict=True):
            _label(axes, *_TITLES[hull.name])
            if hull.members(entries):
                rows += _frontier_panel(axes, hull, entries, colour)
            else:
                axes.text(0.5, 0.5, "too few points", ha="center", transform=axes.transAxes)
    text = "means with 95% intervals, each over its own seeds; up and to the left is better"
    return _finish(figure, shown, rows, text)


def _frontier_panel(
    axes: Axes, hull: Frontier, entries: Sequence[Entry], colour: dict[str, Any]
) -> list[dict[str, Any]]:
    """Draw one frontier with all entries as points, and return the numbers that were drawn."""
    members = hull.members(entries)
    means = hull.points(members).mean(0)
    rows, hidden = [], 0
    for entry in [*members, *(e for e in entries if e.first.method not in REGULARISERS)]:
        gap, accuracy = (mean_interval(entry.values(m)) for m in (hull.gap, "test_accuracy"))
        found = {
            hull.gap: gap,
            "test_accuracy": accuracy,
            "distance": hull.distance(entry, entries),
        }
        rows += [numbers(entry, name, at, frontier=hull.name) for name, at in found.items() if at]
        style: dict[str, Any]
        method = entry.first.method
        if method not in REGULARISERS:
            style = {"marker": "*", "ms": 13, "color": colour[entry.label], "label": entry.label}
        elif accuracy.mean > means[:, 1].max() - _VIEW:
            style = {"marker": _MARKERS[method], "ms": 5, "color": "0.45", "label": entry.name}
        else:
            hidden += 1
            continue
        x, y = 100 * gap.mean, 100 * accuracy.mean
        axes.plot(x, y, linestyle="", zorder=3, **style)
        margins = 100 * (accuracy.margin or 0), 100 * (gap.margin or 0)
        axes.errorbar(x, y, *margins, fmt="none", ecolor=style["color"], linewidth=0.7, alpha=0.45)

    # Beyond its corners the frontier runs straight down, and straight to the right.
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    xs, ys = (100 * corners(means).T).tolist()
    line = [xs[0], *xs, max(right, xs[-1])], [min(bottom, ys[0]), *ys, ys[-1]]
    axes.plot(*line, "--", color="0.2", linewidth=1.1, label="frontier")
    axes.fill_between(*line, min(bottom, ys[0]), color="0.95", zorder=0)
    axes.set(xlim=(left, right), ylim=(bottom, top))
    if hidden:
        note = f"settings further down: {hidden}"
        axes.text(0.99, 0.02, note, ha="right", fontsize=8, color="0.4", transform=axes.transAxes)
    return rows


def norms(tables: Tables) -> Drawing | None:
    """Draw Figure 4c: the norms of the test traces, before and after consolidation."""
    firsts = (entry.only({entry.first.seed}) for entries in tables for entry in entries)
    shown = [(entry, found) for entry in firsts for found in entry.artefacts(NORMS, Norms)]
    if not shown:
        return None
    figure, panels = grid(math.ceil(len(shown) / 3), min(3, len(shown)), size=(3.6, 2.2))
    rows = []
    for (entry, found), axes in zip(shown, panels.flat, strict=False):
        edges = np.linspace(found.low, found.high, len(found.first) + 1)
        for label, counts, hue in (("before", found.first, "C1"), ("after", found.last, "C4")):
            axes.stairs(counts, edges, fill=True, alpha=0.55, color=hue, label=label)
            for low, high, count in zip(edges, edges[1:], counts, strict=False):
                rows.append(numbers(entry, f"traces_{label}", (count, None), low=low, high=high))
        before, *_, after = entry.first.curves["trace_norm"]
        title = f"{task_label(entry.first)}: {entry.label}\nmean {before:.3g} → {after:.3g}"
        axes.set_title(title, fontsize=9, parse_math=False)
        axes.set_xlabel("norm", fontsize=8)
        axes.set_ylabel("traces", fontsize=8)
    for axes in panels.flat[len(shown) :]:
        axes.set_visible(False)
    return _finish(figure, tables, rows, "norms of the test traces, in each method's first seed")


def dreams(tables: Tables) -> Drawing | None:
    """Draw Figure 3c: noisy test images, above what their traces decode to."""
    shown = [[e for e in entries if e.has_artefact(DREAMS)] for entries in tables]
    shown = [*filter(None, shown)]
    if not shown:
        return None
    heights = [2.4 + len(entries) for entries in shown]
    figure = blank_figure(8, 0.4 + 0.78 * sum(heights))
    parts = figure.subfigures(len(shown), 1, squeeze=False, height_ratios=heights)
    rows = []
    for entries, part in zip(shown, parts.flat, strict=True):
        files = [load(entry.files[0].read(DREAMS) or b"") for entry in entries]
        strips = [("noisy input", files[0]["input"]), ("its dream", files[0]["first"])]
        strips += [
            (f"after {e.label}", file["last"]) for e, file in zip(entries, files, strict=True)
        ]
        part.suptitle(task_label(entries[0].first), fontsize=9, fontweight="bold")
        for (label, pixels), axes in zip(strips, part.subplots(len(strips)), strict=True):
            spaced = np.pad(pixels, [(0, 0), (0, 0), (1, 1), (0, 0)], constant_values=255)
            axes.imshow(np.hstack(list(spaced)).squeeze(), cmap="gray", vmin=0, vmax=255)
            axes.set(xticks=[], yticks=[], frame_on=False)
            axes.set_ylabel(
                label, rotation=0, ha="right", va="center", fontsize=9, parse_math=False
            )
        for entry in entries:
            error = mean_interval(entry.values("reconstruction_error"))
            rows.append(numbers(entry, "reconstruction_error", error))
    caption(figure, tables, "what the decoder makes of a trace, in each method's first seed")
    return Drawing(figure, rows)


def published_files(files: RunFiles) -> dict[str, Any]:
    """Return what these figures read of a run's files: its norms, and one training loop."""
    published = files.json_files(NORMS)
    if loop := _first_loop(files):
        owner, rows = loop
        published[HISTORY] = {owner: [{name: row[name] for name in _PLOTTED} for row in rows]}
    return published


_STEPS = "a method whose steps change its traces, such as replay"

PLOTS = {
    "capacity": Plot(capacity, "results at several values of task.latent"),
    "frontier": Plot(
        frontier,
        f"{MIN_POINTS} settings of the regularisers on the same seeds, as in `bench run "
        "--method dropout --set p=0.2,0.35,0.5,0.65,0.8` on this task",
        always=REGULARISERS,
    ),
    "steps": Plot(steps, _STEPS, has_steps=_has_steps),
    "geometry": Plot(geometry, _STEPS),
    "compression": Plot(outcomes_of_compression, _STEPS),
    "training": Plot(training, "a method that trains with `train`"),
    "norms": Plot(norms, "a method with steps, such as replay"),
    "dreams": Plot(dreams, "images and a method with steps, such as replay"),
}
