"""What consolidation does to the traces of one seed: their norms, and their dreams."""

import math

import numpy as np
from matplotlib.figure import Figure
from safetensors.numpy import load_file

from consolibench.core.drawing import Drawing, Tables, caption, grid, legend, numbers
from consolibench.core.entries import task_label
from consolibench.core.store import DREAMS
from consolibench.metrics.intervals import mean_interval
from consolibench.vision.norms import NORMS, Norms


def norms(tables: Tables) -> Drawing | None:
    """Figure 4c: the norms of the test traces, before and after consolidation."""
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
    caption(figure, tables, "norms of the test traces, in each method's first seed")
    legend(figure, panels.flat)
    return Drawing(figure, rows)


def dreams(tables: Tables) -> Drawing | None:
    """Figure 3c: noisy test images, above what their traces decode to."""
    shown = [[e for e in entries if e.has_artefact(DREAMS)] for entries in tables]
    if not (shown := [*filter(None, shown)]):
        return None
    heights = [2.4 + len(entries) for entries in shown]
    figure = Figure(figsize=(8, 0.4 + 0.78 * sum(heights)), layout="constrained")
    parts = figure.subfigures(len(shown), 1, squeeze=False, height_ratios=heights)
    rows = []
    for entries, part in zip(shown, parts.flat, strict=True):
        files = [load_file(entry.folders[0] / DREAMS) for entry in entries]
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
