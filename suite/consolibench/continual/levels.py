"""Chooses the few values, or *levels*, that numbers are rounded to, and rounds to them."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
# Levels as they are stored. Up to `FITTED_BITS` that is all of them, and above it the two ends.
Levels = NDArray[np.float32]

FITTED_BITS = 4  # with more, a list of levels would cost more than it gains

_FITTING_ROUNDS = 30


def choose_levels(values: Floats, bits: int) -> Levels:
    """Return the 2 ** `bits` levels for a vector of values, as they are stored."""
    if bits > FITTED_BITS:
        return np.array([values.min(), values.max()], "<f4")
    return _fitted_levels(values, 1 << bits)


def count_stored(bits: int) -> int:
    """Return the length of what `choose_levels` returns."""
    return 1 << bits if bits <= FITTED_BITS else 2


def encode(values: Floats, bits: int, levels: Levels) -> NDArray[np.uint8]:
    """Return the number of the nearest level for each value."""
    exact = levels.astype(np.float64)  # in float32, a range can overflow, and a midpoint be rounded
    if bits > FITTED_BITS:
        (low, high), last = exact, (1 << bits) - 1
        steps: NDArray[np.float64] = (values - low) * (last / (high - low or 1))
        return steps.round().clip(0, last).astype(np.uint8)
    codes = np.zeros(len(values), np.uint8)
    for edge in (exact[1:] + exact[:-1]) / 2:
        codes += values > edge
    return codes


def decode(codes: NDArray[np.uint8], bits: int, levels: Levels) -> Floats:
    """Return the level that each code stands for."""
    if bits > FITTED_BITS:
        levels = np.linspace(float(levels[0]), float(levels[1]), 1 << bits).astype(np.float32)
    return levels[codes]


def _fitted_levels(values: Floats, count: int) -> Levels:
    """Return `count` levels in rising order, by Lloyd's algorithm from the best of a few starts."""
    ordered = np.sort(values)
    distinct = ordered[np.concatenate([[True], ordered[1:] > ordered[:-1]])]
    if len(distinct) <= count:
        return np.pad(distinct, (0, count - len(distinct)), "edge").astype("<f4")

    # The algorithm never moves a level far out to a rare value, so some starts put one there.
    least, greatest = distinct[:1], distinct[-1:]
    starts = [
        _quantiles(distinct, count),
        np.concatenate([least, _quantiles(distinct, count - 1)]),
        np.concatenate([_quantiles(distinct, count - 1), greatest]),
        np.concatenate([least, _quantiles(distinct, count - 2), greatest]),
    ]
    median = np.float64(ordered[len(ordered) // 2])  # sums of values far from 0 would lose digits
    centred = ordered - median
    sums = np.concatenate([[0], centred.cumsum()])
    fits = [_lloyd(centred, sums, start - median) for start in starts]
    levels, _ = max(fits, key=lambda fit: fit[1])
    return np.asarray(levels + median, "<f4")


def _quantiles(ordered: Floats, count: int) -> Floats:
    places: NDArray[np.int64] = np.linspace(0, len(ordered), 2 * count + 1)[1::2].astype(np.int64)
    return ordered[places]


def _lloyd(
    ordered: NDArray[np.float64], sums: NDArray[np.float64], levels: NDArray[np.float64]
) -> tuple[NDArray[np.float64], float]:
    """Move each level to the mean of the values nearest to it, given their running `sums`.

    Return the levels, and how much of the values' sum of squares they explain.
    """
    edges = np.array([0] * len(levels) + [len(ordered)])
    for _ in range(_FITTING_ROUNDS):
        edges[1:-1] = ordered.searchsorted((levels[1:] + levels[:-1]) / 2)
        sizes, totals = edges[1:] - edges[:-1], sums[edges[1:]] - sums[edges[:-1]]
        levels = np.where(sizes > 0, totals / np.maximum(sizes, 1), levels)
    return levels, float(totals @ levels)
