"""Ranks as intervals, from paired tests of all pairs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from consolibench.metrics.arrays import Floats
from consolibench.metrics.samples import Sample

ALPHA = 0.05

_ROUNDING = 1e-7  # a smaller difference is none, however steady


def surely_above(samples: Sequence[Sample]) -> NDArray[np.bool_]:
    """(M, M): whether i is above j. If none differ, the chance of any True is at most `ALPHA`.

    Each pair gets the test that `Sample.minus` inverts, and all pairs Holm's correction.
    """
    count = len(samples)
    lead, p = np.zeros((count, count)), np.ones((count, count))
    alike = defaultdict(list)
    for index, sample in enumerate(samples):
        alike[sample.seeds, len(sample.by_item(sample.seeds))].append(index)
    for (these, rows), (those, columns) in combinations_with_replacement(alike.items(), 2):
        if len(seeds := these[0] & those[0]) > 1:
            means, chances = _tests(
                [samples[i] for i in rows], [samples[j] for j in columns], seeds
            )
            lead[np.ix_(rows, columns)], p[np.ix_(rows, columns)] = means, chances
            lead[np.ix_(columns, rows)], p[np.ix_(columns, rows)] = -means.T, chances.T
    pairs, differ = np.triu_indices(count, 1), np.zeros((count, count), bool)
    differ[pairs] = holm(p[pairs])
    return (differ | differ.T) & (lead > _ROUNDING)


def holm(p: Floats) -> NDArray[np.bool_]:
    """Which of m hypotheses are rejected: the kth smallest p, while p ≤ α / (m − k + 1).

    From "A Simple Sequentially Rejective Multiple Test Procedure" (Holm, 1979).
    """
    order, rejected = np.argsort(p), np.zeros(len(p), bool)
    rejected[order] = np.logical_and.accumulate(p[order] <= ALPHA / np.arange(len(p), 0, -1))
    return rejected


def _tests(
    rows: Sequence[Sample], columns: Sequence[Sample], seeds: frozenset[int]
) -> tuple[Floats, Floats]:
    """The mean difference of each pair, and its two-sided p."""
    a, b = (np.array([sample.on(seeds) for sample in side]) for side in (rows, columns))
    lead, variance = a.mean(1)[:, None] - b.mean(1), _squared_errors(a, b)
    a, b = (np.array([sample.by_item(seeds) for sample in side]) for side in (rows, columns))
    if a.shape[1] == b.shape[1] > 1:
        variance += _squared_errors(a, b)
    t = np.abs(lead) / np.sqrt(variance.clip(min=_ROUNDING**4))
    return lead, 2 * stdtr(len(seeds) - 1, -t)


def _squared_errors(a: Floats, b: Floats) -> Floats:
    """var(aᵢ − bⱼ) / n for all i and j, as var aᵢ + var bⱼ − 2 cov. It centres both in place."""
    for side in (a, b):
        side -= side.mean(1, keepdims=True)
    squares = np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * (a @ b.T)
    return np.asarray(squares / (a.shape[1] * (a.shape[1] - 1)))
