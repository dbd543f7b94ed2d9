"""The values of one metric by seed and by test item, which is what the statistics work on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Self

import numpy as np

from consolibench.metrics.arrays import Floats
from consolibench.metrics.intervals import Estimate, mean_interval, paired_interval
from consolibench.records.entries import Entry
from consolibench.records.means import Mean
from consolibench.records.record import Groups


@dataclass(frozen=True)
class Sample:
    """The values of one metric for one entry, or for a mean over entries.

    Attributes:
        by_seed: The value for each seed.
        by_item: Takes some seeds, and returns each test item's mean over them, as (items,). The
            array is empty if the records keep no item scores.
        groups: The items that are not independent, such as the questions on one document.
        item_count: How many test items one task's records keep.
    """

    by_seed: Mapping[int, float]
    by_item: Callable[[frozenset[int]], Floats]
    groups: Groups = ()
    item_count: int = 0

    @classmethod
    def of(cls, entry: Entry | Mean, metric: str, items: str | None = None) -> Self:
        """Take a metric or a diagnostic from an entry, or from a mean over one task's sweep.

        `items` names the item scores that give its variance over items, if it has none of its own.
        """
        if isinstance(entry, Mean):
            return cls.mean_over_values([cls.of(part, metric, items) for part in entry.parts])
        scores = {record.seed: record.items.get(items or metric) for record in entry.records}

        @cache
        def by_item(seeds: frozenset[int]) -> Floats:
            kept = (each for seed, each in scores.items() if seed in seeds)
            return _item_means([each.unpack() if each else np.zeros(0) for each in kept])

        held = ((r.seed, r.metrics.get(metric, r.diagnostics.get(metric))) for r in entry.records)
        by_seed = {seed: value for seed, value in held if value is not None}
        kept = [each for each in scores.values() if each]
        groups = common_groups(each.groups for each in kept)
        return cls(by_seed, by_item, groups, kept[0].count if kept else 0)

    @classmethod
    def mean_over_values(cls, samples: Sequence[Self]) -> Self:
        """Average the samples at the T values of one task's sweep, which share their test items.

        If some values leave items out, as a backbone with a shorter context does, the items cannot
        be matched. The variance is then the mean of the values' own, which is the most that it can
        be: T times that of independent tests.
        """
        if len(samples) == 1:
            return samples[0]
        if len({sample.item_count for sample in samples}) > 1:
            apart, factor = cls.mean_over_tasks(samples), np.sqrt(len(samples))
            return cls(apart.by_seed, lambda seeds: factor * apart.by_item(seeds))

        @cache
        def by_item(seeds: frozenset[int]) -> Floats:
            return _item_means([sample.by_item(seeds) for sample in samples])

        return cls(_seed_means(samples), by_item, common_groups(each.groups for each in samples))

    @classmethod
    def mean_over_tasks(cls, samples: Sequence[Self]) -> Self:
        """Average the samples of T tasks.

        Each task has test items of its own, so their variances add: Σ var(items) / (n T²). The
        items are centred and scaled so that, joined, they give this as var(items) / n.
        """
        if len(samples) == 1:
            return samples[0]

        @cache
        def by_item(seeds: frozenset[int]) -> Floats:
            tasks = [by_group(sample.by_item(seeds), sample.groups) for sample in samples]
            tasks = [items for items in tasks if len(items)]
            share = sum(map(len, tasks)) / len(samples)
            return np.concatenate([[], *((t - t.mean()) * share / len(t) for t in tasks)])

        return cls(_seed_means(samples), by_item)

    @property
    def seeds(self) -> frozenset[int]:
        """The seeds that have a value."""
        return frozenset(self.by_seed)

    def on(self, seeds: frozenset[int]) -> Floats:
        """Return the values of the given seeds, in the order of the seeds."""
        return np.array([self.by_seed[seed] for seed in sorted(seeds)])

    def mean(self) -> Estimate | None:
        """Return the mean over the seeds with its interval, or None if there are no seeds."""
        return mean_interval(self.on(self.seeds)) if self.by_seed else None

    def minus(self, other: Self, level: float = 0.95) -> Estimate | None:
        """Return the difference, paired by seed and by item, or None if no seed is shared."""
        seeds = self.seeds & other.seeds
        if not seeds:
            return None
        ours, theirs = self.by_item(seeds), other.by_item(seeds)
        by_item = ours - theirs if len(ours) == len(theirs) else np.zeros(0)
        independent = by_group(by_item, common_groups([self.groups, other.groups]))
        a, b = self.on(seeds), other.on(seeds)
        return paired_interval(a - b, independent, level, is_random=bool(np.ptp(a) or np.ptp(b)))


def common_groups(stated: Iterable[Groups]) -> Groups:
    """Return the groups of one test set, which older records of it may not state."""
    return next(filter(None, stated), ())


def by_group(items: Floats, groups: Groups) -> Floats:
    """Return a value for each of G groups, whose var / G is the squared error of the items' mean.

    These are the jackknife's pseudo-values, each from leaving out one group, so the groups may
    differ in size. If they do not, they are the groups' means, centred. With fewer than two groups
    there is nothing to leave out, and the items are returned as they are.
    """
    if not (groups and len(items)):
        return items
    _, group_of_item = np.unique(np.repeat(*np.array(groups).T), return_inverse=True)
    sizes = np.bincount(group_of_item)
    if len(sizes) < 2:
        return items
    deviations = np.bincount(group_of_item, weights=items - items.mean())
    return np.asarray((len(sizes) - 1) * deviations / (len(items) - sizes))


def _seed_means(samples: Sequence[Sample]) -> dict[int, float]:
    """Return the mean over the samples, for each seed that all of them have."""
    shared = frozenset.intersection(*(sample.seeds for sample in samples))
    return {seed: fmean(sample.by_seed[seed] for sample in samples) for seed in sorted(shared)}


def _item_means(arrays: Sequence[Floats]) -> Floats:
    """Return each item's mean over the arrays, or no items if they differ in length."""
    return np.mean(arrays, axis=0) if len(set(map(len, arrays))) == 1 else np.zeros(0)
