"""Tests which entries are significantly better than which others. Ranks follow from that."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from consolibench.metrics.arrays import Floats
from consolibench.metrics.intervals import Spread
from consolibench.metrics.samples import Sample, by_group, common_groups

ALPHA = 0.05

_ROUNDING = 1e-7  # a smaller difference counts as none, however little it varies


def surely_above(samples: Sequence[Sample]) -> NDArray[np.bool_]:
    """Return an array (M, M) that says whether sample i is significantly above sample j.

    Each pair is tested with the interval of `Sample.minus`, under Holm's correction over all pairs.
    So if no samples truly differ, the chance of any True is at most `ALPHA`.
    """
    count = len(samples)
    lead, *terms = _differences(samples)
    pairs, differ = np.triu_indices(count, 1), np.zeros((count, count), bool)
    size, spread = np.abs(lead[pairs]), Spread(*(term[pairs] for term in terms))

    def excludes_zero(alpha: float) -> NDArray[np.bool_]:
        return np.asarray(size > spread.margin(1 - alpha).clip(min=_ROUNDING))

    differ[pairs] = holm(excludes_zero, len(size))
    return np.asarray((differ | differ.T) & (lead > 0))


def holm(rejects: Callable[[float], NDArray[np.bool_]], count: int) -> NDArray[np.bool_]:
    """Return which of `count` hypotheses are rejected, given those that a test `rejects` at any α.

    While m are left, each is tested at `ALPHA` / m, until that rejects no more. From "A Simple
    Sequentially Rejective Multiple Test Procedure" (Holm, 1979).
    """
    rejected = np.zeros(count, bool)
    while left := count - int(rejected.sum()):
        more = rejects(ALPHA / left) & ~rejected
        if not more.any():
            break
        rejected |= more
    return rejected


def _differences(samples: Sequence[Sample]) -> Floats:
    """Return an array (M, M) for the pairs' mean differences, and one for each field of `Spread`.

    Pairs without two shared seeds get zeros.
    """
    found = np.zeros((1 + len(Spread._fields), len(samples), len(samples)))
    # Samples with the same seeds and test items form a block, which is paired as one array.
    blocks = defaultdict(list)
    for index, sample in enumerate(samples):
        blocks[sample.seeds, len(sample.by_item(sample.seeds)), sample.groups].append(index)
    for (these, rows), (those, columns) in product(blocks.items(), repeat=2):
        seeds = these[0] & those[0]
        if len(seeds) > 1:
            lead, spread = _paired([samples[i] for i in rows], [samples[j] for j in columns], seeds)
            for whole, block in zip(found, (lead, *spread), strict=True):
                whole[np.ix_(rows, columns)] = block
    return found


def _paired(
    rows: Sequence[Sample], columns: Sequence[Sample], seeds: frozenset[int]
) -> tuple[Floats, Spread]:
    """Return each pair's mean difference and its spread, in arrays (rows, columns)."""
    a, b = (np.array([sample.on(seeds) for sample in side]) for side in (rows, columns))
    is_random = np.logical_or.outer(np.ptp(a, axis=1), np.ptp(b, axis=1))
    lead, of_seeds = a.mean(1)[:, None] - b.mean(1), _squared_errors(a, b)
    if len(rows[0].by_item(seeds)) != len(columns[0].by_item(seeds)):
        return lead, Spread(of_seeds, np.zeros_like(of_seeds), len(seeds), 0, is_random)
    groups = common_groups([rows[0].groups, columns[0].groups])
    a, b = (
        np.array([by_group(sample.by_item(seeds), groups) for sample in side])
        for side in (rows, columns)
    )
    items = a.shape[1]
    of_items = _squared_errors(a, b) if items > 1 else np.zeros_like(of_seeds)
    return lead, Spread(of_seeds, of_items, len(seeds), items, is_random)


def _squared_errors(a: Floats, b: Floats) -> Floats:
    """Return var(aᵢ − bⱼ) / n for all rows i and j, as (var aᵢ + var bⱼ − 2 cov) / n.

    Both arrays (rows, n) are centred in place.
    """
    for side in (a, b):
        side -= side.mean(1, keepdims=True)
    squares = np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * (a @ b.T)
    return np.asarray(squares.clip(min=0) / (a.shape[1] * (a.shape[1] - 1)))
