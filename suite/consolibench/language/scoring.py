"""The metrics and curves of a language run, and the `details.json` that its figures read.

These are pure functions of what the harness has measured. This file needs neither torch nor
transformers, so figures and claims work without the language extra.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from consolibench.metrics.arrays import Floats
from consolibench.metrics.geometry import update_plane
from consolibench.records.record import Items, Scores

if TYPE_CHECKING:
    from torch import Tensor

    from consolibench.language.cache.cache_drift import CacheDrift

FRACTION = "global_update_fraction"
# What `CacheDrift` records of each rewrite, in this order.
MEASURES = ("key_drift", "value_drift", "key_step_drift", "value_step_drift", FRACTION)

Curve = list[float | None]  # None where no value was updated
Grid = list[Curve]  # (steps, layers)
History = list[dict[str, float]]


class Plane(BaseModel):
    """The value updates of one layer for the first test problem, on their principal axes."""

    layer: int
    shares: list[float]  # the share of the updates' energy on each axis
    updates: list[tuple[int, int, float, float]]  # step, position, and the two coordinates


class Details(BaseModel):
    """The content of a run's `details.json`. Its grids are means over the test problems."""

    phase_1: History  # `train_loss` and `val_loss` after so many `examples`
    phase_2: History  # the same, as the method's training reported them
    grids: dict[str, Grid] = {}
    fraction_by_layer: Curve = []  # the global update fraction, over all steps
    fraction_spread: Curve = []  # its SD over the problems
    planes: list[Plane] = []


def landmark_layers(layers: int) -> list[int]:
    """Return an early and a deep layer, at the relative depths of the paper's 3 and 14 of 32."""
    return sorted({round(layers * depth / 32) for depth in (3, 14)})


def score_test(
    losses: "Tensor",
    right: Mapping[str, Sequence[bool]],
    drifts: Sequence["CacheDrift"],
    details: Details,
    contexts: Sequence[str] = (),
) -> Scores:
    """Return the scores on the test split. A new metric of the test is added here.

    `losses` has each problem's loss in nats per token, and `drifts` the rewrites of the first.
    `right` says, for each kind of accuracy, which answers were correct. `contexts` names the
    document that each problem shares with others, or is "" for one that shares none.
    """
    by_item = {"test_loss": losses.numpy()} | {name: np.array(x) for name, x in right.items()}
    metrics = {name: float(values.mean()) for name, values in by_item.items()}
    groups = [context or index for index, context in enumerate(contexts)]
    items = {name: Items.pack(values, groups[: len(values)]) for name, values in by_item.items()}
    curves = {}
    for name, grid in details.grids.items():
        # A measure that is undefined at some step or layer has no curves.
        if not np.isnan(values := np.array(grid, float)).any():
            curves[name] = values.mean(1).tolist()
            curves[f"{name}_by_layer"] = values.mean(0).tolist()
    return Scores(metrics=metrics | drift_metrics(drifts), curves=curves, items=items)


def drift_metrics(drifts: Sequence["CacheDrift"]) -> dict[str, float]:
    """Return each of `MEASURES`, averaged over texts and layers.

    The drift from the original cache is taken after a text's last rewrite. The other measures are
    averaged over all its rewrites.
    """
    if not drifts:
        return {}
    by_text = [np.ma.masked_invalid(drift.steps) for drift in drifts]
    means = np.ma.array([np.ma.vstack([s[-1, :2], s[:, 2:].mean(0)]) for s in by_text]).mean((0, 2))
    named = zip(MEASURES, means.tolist(), strict=True)
    return {name: mean for name, mean in named if mean is not None}


def grids(drifts: Sequence["CacheDrift"], steps: int = 8) -> dict[str, Grid]:
    """Return each of `MEASURES` by step and layer, averaged over the texts that reach the step."""
    steps = min(steps, max(len(drift.steps) for drift in drifts))
    reached = ([d.steps[step] for d in drifts if step < len(d.steps)] for step in range(steps))
    means = np.ma.array([np.ma.masked_invalid(texts).mean(0) for texts in reached])
    return {name: [_rounded(row) for row in means[:, i]] for i, name in enumerate(MEASURES)}


def build_details(
    drifts: Sequence["CacheDrift"], phase_1: History, phase_2: History, steps: int = 8
) -> Details:
    """Return what the figures need, from each phase's training curve and the test's rewrites.

    They show the first `steps` of a text. Under a budget there are no rewrites.
    """
    if not drifts:
        return Details(phase_1=phase_1, phase_2=phase_2)
    fractions = np.ma.array([np.ma.masked_invalid(d.steps)[:, -1].mean(0) for d in drifts])
    return Details(
        phase_1=phase_1,
        phase_2=phase_2,
        grids=grids(drifts, steps),
        fraction_by_layer=_rounded(fractions.mean(0)),
        fraction_spread=_rounded(fractions.std(0)),
        planes=planes(drifts[0], steps),
    )


def planes(drift: "CacheDrift", count: int = 8) -> list[Plane]:
    """Project a text's kept value updates onto their principal axes, in the landmark layers."""
    found, steps = [], drift.updates[:count]
    for layer in landmark_layers(len(steps[0][0])) if steps else ():
        updates = np.concatenate([values[layer].double().numpy() for _, values in steps])
        if updates.any():
            plane, shares = update_plane(updates)
            places = [(n, p) for n, (at, _) in enumerate(steps, 1) for p in at[layer].tolist()]
            rows = [(*at, *_rounded(point)) for at, point in zip(places, plane, strict=True)]
            found.append(Plane(layer=layer, shares=_rounded(shares), updates=rows))
    return found


def _rounded(values: Floats) -> list[Any]:
    """Round to four significant digits. A masked value becomes None."""
    return [None if value is None else float(f"{value:.4g}") for value in values.tolist()]
