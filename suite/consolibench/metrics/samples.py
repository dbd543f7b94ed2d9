"""The values of one metric by seed and by test item, which is what the statistics work on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Self

import numpy as np

from consolibench.metrics.arrays import Floats
from consolibench.metrics.intervals import Estimate, mean_interval, paired_interval
from consolibench.records.entries import Entry


@dataclass(frozen=True)
class Sample:
    """The values of one metric for one entry.

    Attributes:
        by_seed: The value for each seed.
        by_item: Takes some seeds, and returns each test item's mean over them, as (items,). The
            array is empty if the records keep no item scores.
    """

    by_seed: Mapping[int, float]
    by_item: Callable[[frozenset[int]], Floats]

    @classmethod
    def of(cls, entry: Entry, metric: str, items: str | None = None) -> Self:
        """Take a metric or a diagnostic from an entry.

        `items` names the item scores that give its variance over items, if it has none of its own.
        """
        name = items or metric

        @cache
        def by_item(seeds: frozenset[int]) -> Floats:
            kept = [record.items.get(name) for record in entry.records if record.seed in seeds]
            if len({each and each.count for each in kept}) > 1 or not kept[0]:
                return np.zeros(0)
            return sum((each.unpack() for each in kept if each), np.zeros(1)) / len(kept)

        held = ((r.seed, r.metrics.get(metric, r.diagnostics.get(metric))) for r in entry.records)
        return cls({seed: value for seed, value in held if value is not None}, by_item)

    @classmethod
    def mean_over_tasks(cls, samples: Sequence[Self]) -> Self:
        """Average the samples of T tasks, on the seeds that all of them have.

        Each task has test items of its own, so their variances add: Σ var(items) / (n T²). The
        items are centred and scaled so that, joined, they give this as var(items) / n.
        """

        def by_item(seeds: frozenset[int]) -> Floats:
            parts = [part for sample in samples if len(part := sample.by_item(seeds))]
            share = sum(map(len, parts)) / len(samples)
            return np.concatenate([[], *((p - p.mean()) * share / len(p) for p in parts)])

        shared = frozenset.intersection(*(sample.seeds for sample in samples))
        return cls({s: fmean(each.by_seed[s] for each in samples) for s in sorted(shared)}, by_item)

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
        if not (seeds := self.seeds & other.seeds):
            return None
        ours, theirs = self.by_item(seeds), other.by_item(seeds)
        by_item = ours - theirs if len(ours) == len(theirs) else np.zeros(0)
        a, b = self.on(seeds), other.on(seeds)
        return paired_interval(a - b, by_item, level, is_random=bool(np.ptp(a) or np.ptp(b)))
