"""Curves over the steps of consolidation, and over the epochs of training."""

from consolibench.core.drawing import Drawing, Tables, band, caption, colours, grid, legend, numbers
from consolibench.core.entries import Entry, task_label
from consolibench.core.store import HISTORY
from consolibench.metrics.intervals import mean_interval

# Figure 2b to 2d, each of the paper's two diagnostics followed by its control.
_BY_STEP = {
    "test_accuracy": ("test accuracy (%)", 100),
    "gap": ("gap on A (points)", 100),
    "gap_seen": ("gap on all labels seen (points)", 100),
    "mi_label": ("I(Y;Z), Fano bound (nats)", 1),
    "mi_input": ("I(X;Z), diagonal proxy (nats)", 1),
    "mi_input_scale_free": ("I(X;Z), scale-free (nats)", 1),
}
_GEOMETRY = {
    "manifold_radius": ("class radius", 1),
    "manifold_dimension": ("class dimension", 1),
    "within_class_similarity": ("within-class similarity", 1),
    "snr": ("signal-to-noise ratio", 1),
    "mi_conditional": ("I(X;Z|Y), scale-free (nats)", 1),
}


def steps(tables: Tables) -> Drawing:
    """Figure 2: accuracy, gap and information at each step of consolidation, task by task."""
    return _by_step(tables, _BY_STEP)


def geometry(tables: Tables) -> Drawing | None:
    """Section 4: the shape of the classes at each step, for the methods that have steps."""
    moving = [[e for e in entries if len(e.first.curves["drift"]) > 1] for entries in tables]
    return _by_step(shown, _GEOMETRY) if (shown := [*filter(None, moving)]) else None


def training(tables: Tables) -> Drawing | None:
    """Each method's own loss in training and on validation, over the epochs that all seeds ran."""
    curves = [[(entry, _first_loops(entry)) for entry in entries] for entries in tables]
    if not any(loops for table in curves for _, loops in table):
        return None
    figure, panels = grid(len(tables), 2, size=(4.5, 2.8))
    colour = colours(tables)
    rows = []
    for table, row in zip(curves, panels, strict=True):
        row[0].set_ylabel(task_label(table[0][0].first), fontweight="bold")
        row[1].sharey(row[0])
        for axes, loss, title in zip(
            row, ("train_loss", "val_loss"), ("training", "validation"), strict=True
        ):
            axes.set_title(f"{title} loss, as each method defines it", fontsize=9)
            axes.set_xlabel("epoch", fontsize=8)
            for entry, loops in table:
                epochs = zip(*loops, strict=False)
                curve = [mean_interval([seed[loss] for seed in epoch]) for epoch in epochs]
                rows += [numbers(entry, loss, at, epoch=e) for e, at in enumerate(curve, 1)]
                if curve:
                    style = {"color": colour[entry.label], "label": entry.label}
                    band(axes, range(1, len(curve) + 1), curve, 1, **style)
    caption(figure, tables)
    legend(figure, panels.flat)
    return Drawing(figure, rows)


def _by_step(tables: Tables, titles: dict[str, tuple[str, int]]) -> Drawing:
    figure, panels = grid(len(tables), len(titles), size=(2.6, 2.6))
    colour = colours(tables)
    rows = []
    for entries, row in zip(tables, panels, strict=True):
        row[0].set_ylabel(task_label(entries[0].first), fontweight="bold")
        for axes, (metric, (title, scale)) in zip(row, titles.items(), strict=True):
            axes.set_title(title, fontsize=9)
            axes.set_xlabel("consolidation step", fontsize=8)
            last = max(len(entry.first.curves[metric]) for entry in entries) - 1
            for entry in entries:
                by_step = zip(*(record.curves[metric] for record in entry.records), strict=False)
                curve = [mean_interval(values) for values in by_step]
                rows += [numbers(entry, metric, at, step=t) for t, at in enumerate(curve)]
                style = {"color": colour[entry.label], "label": entry.label}
                if len(curve) == 1:  # a method without steps is a level
                    band(axes, [0, max(last, 1)], curve * 2, scale, linestyle="--", **style)
                else:
                    band(axes, range(len(curve)), curve, scale, marker="o", zorder=3, **style)
    caption(figure, tables)
    legend(figure, panels.flat)
    return Drawing(figure, rows)


def _first_loops(entry: Entry) -> list[list[dict[str, float]]]:
    """For each seed, the method's first training loop, or the readout's if it trains nothing."""
    found = entry.artefacts(HISTORY, dict[str, list[dict[str, float]]])
    histories = (history.get("method") or history.get("readout", []) for history in found)
    return [[row for n, row in enumerate(rows, 1) if row.get("epoch") == n] for rows in histories]
