"""Means with their 95% confidence intervals. S is the number of seeds, and n of test items."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from consolibench.metrics.arrays import Floats


class Estimate(NamedTuple):
    """A mean and the half-width of its 95% interval, which a single seed does not have.

    The margin is exactly zero if nothing varied.
    """

    mean: float
    margin: float | None


class Spread(NamedTuple):
    """What the interval of a paired difference rests on. Arrays hold many differences at once."""

    of_seeds: ArrayLike  # a = var(seed means) / S
    of_items: ArrayLike  # b = var(item means) / n
    seeds: ArrayLike  # S
    items: ArrayLike  # n
    is_random: ArrayLike  # whether the seed changes either of the two scores

    def margin(self, level: float) -> Floats:
        """Return the interval's half-width, √(t²·a + u²·b) (Banerjee, 1961).

        t and u are Student's quantiles on S − 1 and n − 1 degrees of freedom. Since each term has
        its own, this holds whatever their ratio, and however few the seeds.

        Counts of right answers can give every seed the same difference by chance. So where the
        seed matters, a is at least what it would be if the seed changed one item: b / (n S).
        """
        seeds, items = np.maximum(self.seeds, 2), np.maximum(self.items, 2)
        least = np.where(self.is_random, self.of_items / (items * seeds), 0)
        t, u = (stdtrit(count - 1, (1 + level) / 2) for count in (seeds, items))
        return np.asarray(np.sqrt(t**2 * np.maximum(self.of_seeds, least) + u**2 * self.of_items))


def mean_interval(values: ArrayLike) -> Estimate:
    """Return the mean of one value for each seed, with Student's interval.

    SE² = var(values) / S, with t on S − 1 degrees of freedom.
    """
    return paired_interval(values, item_means=[])


def paired_interval(
    seed_means: ArrayLike, item_means: ArrayLike, level: float = 0.95, *, is_random: bool = False
) -> Estimate:
    """Return the mean and interval of a difference that is paired by seed and by test item.

    `seed_means` (S,) averages the difference over the items, and `item_means` (n,) over the seeds.
    The items say what another test set would change. `Spread` has the formula.
    """
    seeds, items = np.asarray(seed_means, float), np.asarray(item_means, float)
    if len(seeds) < 2:
        return Estimate(float(seeds.mean()), None)
    spread = Spread(_squared_error(seeds), _squared_error(items), len(seeds), len(items), is_random)
    return Estimate(float(seeds.mean()), float(spread.margin(level)))


def _squared_error(values: Floats) -> float:
    """Return var(values) / n. Shifting by the first makes it exactly zero if all are equal."""
    return float((values - values[0]).var(ddof=1)) / len(values) if len(values) > 1 else 0.0


def jackknife_interval(statistic: Callable[[Floats], float], by_seed: Floats) -> Estimate:
    """Return a statistic of the mean of `by_seed` (S, …), with its jackknife interval.

    SE² = (S − 1) · the mean squared deviation of the S values that each leave one seed out.
    """
    whole, seeds = statistic(by_seed.mean(0)), len(by_seed)
    if seeds < 2:
        return Estimate(whole, None)
    partial = np.array([statistic(np.delete(by_seed, s, 0).mean(0)) for s in range(seeds)])
    return Estimate(whole, mean_interval((seeds - 1) * partial).margin)
