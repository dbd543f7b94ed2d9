"""The score against the budget, and Figure 5 of "Why the Brain Consolidates"."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from consolibench.family.curves import Dot, against_budget, against_measured, draw_curves
from consolibench.family.figures import (
    Drawing,
    Plot,
    Point,
    Tables,
    band,
    caption,
    colours,
    grid,
    legend,
    numbers,
)
from consolibench.language.columns import ranking
from consolibench.language.documents.columns import SLEEP
from consolibench.language.scoring import FRACTION, Curve, Details, landmark_layers
from consolibench.language.task import BUDGET
from consolibench.metrics.intervals import mean_interval, paired_interval
from consolibench.metrics.samples import Sample, by_group
from consolibench.records.entries import Entry, task_label
from consolibench.records.store import DETAILS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Shown = list[list[tuple[Entry, list[Details]]]]  # by task: entries with each seed's details


def budgets(tables: Tables) -> Drawing | None:
    """Draw the score against the share of the cache that is kept, in a panel for each task."""
    return _draw_scores(_over_documents(against_budget(tables, BUDGET, ranking)))


def sleep(tables: Tables) -> Drawing | None:
    """Draw the score against the time of sleep, with a dot for each budget."""
    timed = [[e for e in table if e.first.declarations["role"] != "reference"] for table in tables]
    label = "CPU seconds of sleep for a document"
    dots = _over_documents(against_measured(timed, SLEEP.metric, label, BUDGET, ranking))
    if not (drawing := _draw_scores(dots)):
        return None
    panels = {axes.get_title(): axes for axes in drawing.figure.axes}
    for dot in dots:
        axes, colour, scale = panels[dot.task], dot.entry.colour, 100 if dot.y_axis.percent else 1
        # A line is often upright here, and then its band has no width.
        y, margin = scale * dot.y[0], scale * (dot.y[1] or 0)
        axes.vlines(dot.x, y - margin, y + margin, color=colour, alpha=0.4, linewidth=1)
        keep = BUDGET.format(BUDGET.of(dot.entry.first))
        axes.annotate(keep, (dot.x, y), (3, 3), textcoords="offset points", color=colour, size=6)
    return drawing


def losses(tables: Tables) -> Drawing | None:
    """Draw Figure 5b: the training and the held-out loss, through both phases."""
    # Phase 1 has the full cache, so a method under a budget does not start where that ends.
    if not (
        shown := _with_details(tables, lambda e: e.first.declarations.get("hook") != "compress")
    ):
        return None
    figure, panels = grid(len(shown), 2, size=(4.5, 3))
    colour, rows = colours(tables), []
    for table, row in zip(shown, panels, strict=True):
        first = table[0][1][0].phase_1
        start = first[-1]["examples"]  # of phase 2
        for axes, metric in zip(row, ("train_loss", "val_loss"), strict=True):
            shared = {point["examples"]: (point[metric], None) for point in first}
            _line(axes, shared, color="0.3", marker="o", label="phase 1")
            rows += [
                numbers(table[0][0], metric, y, phase=1, examples=x) | {"method": "all"}
                for x, y in shared.items()
            ]
            for entry, seeds in table:
                curve = {}
                for at in zip(*(seed.phase_2 for seed in seeds), strict=False):
                    curve[start + at[0]["examples"]] = mean_interval([seed[metric] for seed in at])
                style = {"color": colour[entry.label], "label": entry.label}
                if curve:
                    _line(axes, {start: shared[start], **curve}, marker="o", **style)
                else:  # the method does not train
                    axes.axhline(first[-1][metric], linestyle=":", linewidth=1.2, **style)
                rows += [numbers(entry, metric, y, phase=2, examples=x) for x, y in curve.items()]
            axes.axvline(start, color="0.6", linestyle="--", linewidth=0.7)
            held = "examples of phase 1" if metric == "train_loss" else "held out of phase 1"
            _label(axes, f"{task_label(table[0][0].first)}: {held}", "examples trained on", "loss")
    return _finish(Drawing(figure, rows), tables)


def drift(tables: Tables) -> Drawing | None:
    """Draw Figure 5c and Eq. 19: how far keys and values move in one rewrite, and in total."""
    if not (shown := _with_details(tables, _has_drift)):
        return None
    figure, panels = grid(len(shown), 3, size=(3.6, 3))
    colour, rows = colours(tables), []
    views = [
        ("step_drift", "step", "by one rewrite"),
        ("drift", "step", "from the first cache"),
        ("drift", "layer", "from the first cache"),
    ]
    for table, row in zip(shown, panels, strict=True):
        for axes, (measure, along, title) in zip(row, views, strict=True):
            for entry, seeds in table:
                for side, line, marker in (("value", "-", "o"), ("key", "--", "x")):
                    metric = f"{side}_{measure}"
                    values = np.array([seed.grids[metric] for seed in seeds], float)
                    if not values.any():
                        continue
                    # Steps are counted from 1, and layers from 0.
                    by_seed, first = (values.mean(2), 1) if along == "step" else (values.mean(1), 0)
                    curve = dict(enumerate(map(mean_interval, by_seed.T), first))
                    style = {"color": colour[entry.label], "label": f"{entry.label}: {side}s"}
                    _line(axes, curve, linestyle=line, marker=marker, **style)
                    rows += [numbers(entry, metric, y, along=along, at=x) for x, y in curve.items()]
            _label(axes, f"{task_label(table[0][0].first)}: {title}", along, "cosine distance")
            axes.set_yscale("log", nonpositive="mask")
    return _finish(Drawing(figure, rows), tables)


def updates(tables: Tables) -> Drawing | None:
    """Draw Figure 5d: the path of each position's value, for one problem and one seed."""
    drifting = _with_details(tables, _has_drift)
    if not (shown := [pair for table in drifting for pair in table if pair[1][0].planes]):
        return None
    figure, panels = grid(len(shown), 2, size=(4.2, 3))
    steps = max(step for _, seeds in shown for step, *_ in seeds[0].planes[0].updates)
    shade, rows = ScalarMappable(Normalize(1, max(2, steps)), colormaps["viridis"]), []
    for (entry, seeds), row in zip(shown, panels, strict=True):
        task = task_label(entry.first)
        for axes, plane in zip(row, seeds[0].planes, strict=False):
            reached: dict[int, tuple[float, float]] = {}
            for step, position, dx, dy in plane.updates:
                x, y = reached.get(position, (0, 0))
                reached[position] = x + dx, y + dy
                style = {"color": shade.to_rgba(np.array(step)), "linewidth": 0.7, "markersize": 2}
                axes.plot([x, x + dx], [y, y + dy], marker="o", markevery=[1], **style)
                place = {"layer": plane.layer, "step": step, "position": position}
                rows.append({"task": task, "method": entry.label, **place, "pc1": dx, "pc2": dy})
            names = [f"PC {n} ({share:.0%})" for n, share in enumerate(plane.shares, 1)]
            _label(axes, f"{entry.label} on {task}, layer {plane.layer}", *names)
            axes.set_aspect("equal", adjustable="datalim")
    figure.colorbar(shade, ax=panels, label="step", ticks=range(1, steps + 1), shrink=0.6)
    caption(figure, tables, "value updates of the first problem and seed, added up by position")
    return Drawing(figure, rows)


def coherence(tables: Tables) -> Drawing | None:
    """Draw Figures 5e and 5f: the global update fraction by layer, and by step in two layers."""
    if not (shown := _with_details(tables, lambda entry: FRACTION in entry.first.metrics)):
        return None
    figure, panels = grid(len(shown), 3, size=(3.6, 3))
    colour, rows = colours(tables), list[dict[str, Any]]()
    for table, (by_layer, *by_step) in zip(shown, panels, strict=True):
        task = task_label(table[0][0].first)
        for entry, seeds in table:
            style = {"color": colour[entry.label], "label": entry.label}
            curve = _mean_curve([seed.fraction_by_layer for seed in seeds], 0)
            _line(by_layer, curve, **style)
            spread = _mean_curve([seed.fraction_spread for seed in seeds], 0)
            for sign in (-1, 1):
                edge = [y + sign * spread[x][0] for x, (y, _) in curve.items()]
                by_layer.plot([*curve], edge, color=style["color"], linewidth=0.5, linestyle=":")
            rows += [numbers(entry, FRACTION, y, layer=x, step="all") for x, y in curve.items()]
            layers = landmark_layers(len(seeds[0].fraction_by_layer))
            for axes, layer in zip(by_step, layers, strict=False):
                curve = _mean_curve([[s[layer] for s in d.grids[FRACTION]] for d in seeds], 1)
                _line(axes, curve, marker="o", **style)
                _label(axes, f"{task}: layer {layer}", "step", "")
                rows += [numbers(entry, FRACTION, y, layer=layer, step=x) for x, y in curve.items()]
        _label(by_layer, task, "layer; dotted, ± 1 SD over problems", "global update fraction")
    for axes in panels.flat:
        axes.set_ylim(0, 1.05)
    return _finish(Drawing(figure, rows), tables)


def _has_documents(dot: Dot) -> bool:
    return SLEEP.metric in dot.entry.first.metrics


def _over_documents(dots: Sequence[Dot]) -> list[Dot]:
    """Count the documents in the intervals of their tasks, where few methods differ by seed."""

    def widened(dot: Dot) -> Dot:
        sample = Sample.of(dot.entry, dot.y_axis.metric)
        documents = by_group(sample.by_item(sample.seeds), sample.groups)
        return dot._replace(y=paired_interval(sample.on(sample.seeds), documents))

    return [widened(dot) if _has_documents(dot) else dot for dot in dots]


def _draw_scores(dots: Sequence[Dot]) -> Drawing | None:
    """Draw the dots, under a caption that says what their intervals count."""
    if (drawing := draw_curves(dots)) and any(map(_has_documents, dots)):
        text = "means, with 95% intervals over seeds and documents"
        caption(drawing.figure, [[dots[0].entry]], text)
    return drawing


def _with_details(tables: Tables, wanted: Callable[[Entry], bool]) -> Shown:
    """Load the details of the `wanted` entries, and drop entries and tasks that have none."""
    shown: Shown = []
    for entries in tables:
        loaded = ((entry, entry.artefacts(DETAILS, Details)) for entry in entries if wanted(entry))
        shown.append([(entry, seeds) for entry, seeds in loaded if seeds])
    return [table for table in shown if table]


def _has_drift(entry: Entry) -> bool:
    return any(any(entry.values_or_diagnostics(f"{side}_drift")) for side in ("key", "value"))


def _mean_curve(by_seed: Sequence[Curve], first: int) -> dict[float, Point]:
    """Return the mean over seeds at each x, counted from `first`, at which a seed has a value."""
    known = ([v for v in values if v is not None] for values in zip(*by_seed, strict=True))
    return {float(x): mean_interval(values) for x, values in enumerate(known, first) if values}


def _line(axes: Axes, curve: Mapping[Any, Point], **style: Any) -> None:
    band(axes, [*curve], [*curve.values()], 1, **style)


def _finish(drawing: Drawing, tables: Tables) -> Drawing:
    """Add the caption and the legend."""
    caption(drawing.figure, tables)
    legend(drawing.figure, drawing.figure.axes)
    return drawing


def _label(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(title, fontsize=9, fontweight="bold", parse_math=False)
    axes.set_xlabel(x, fontsize=8)
    axes.set_ylabel(y, fontsize=8)


_REWRITING = "a method that rewrites, such as refiner"

# The last three get every setting, so that what a setting does to the cache can be seen.
PLOTS = {
    "budgets": Plot(
        budgets,
        "results on a task with a budget, such as chains-budget",
        has_steps=lambda entry: bool(BUDGET.of(entry.first)),
    ),
    "sleep": Plot(sleep, "results on a task of documents, such as facts"),
    "losses": Plot(losses),
    "drift": Plot(drift, _REWRITING, every_setting=True, has_steps=_has_drift),
    "updates": Plot(updates, _REWRITING, every_setting=True),
    "coherence": Plot(coherence, _REWRITING, every_setting=True),
}
