"""Measures how far a method lies beyond the frontier of single-pass regularisers.

Each setting of a regulariser is a point (generalisation gap, test accuracy). The frontier is the
side of their convex hull that has small gaps and high accuracies.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from consolibench.metrics.arrays import Floats
from consolibench.metrics.frontier import signed_distance
from consolibench.metrics.intervals import Estimate, jackknife_interval
from consolibench.records.entries import Entry
from consolibench.records.means import Mean

REGULARISERS = ("dropout", "vib", "vib-encoder")
MIN_POINTS = 5

Scored = TypeVar("Scored", Entry, Mean)


@dataclass(frozen=True)
class Frontier:
    """The frontier of the regularisers that learn from `labels`, with the metric `gap` as x."""

    name: str
    labels: str
    gap: str

    def members(self, table: Sequence[Scored]) -> list[Scored]:
        """Return the regularisers' entries, cut down to the seeds that most of them have.

        The list is empty if fewer than `MIN_POINTS` entries have all those seeds.
        """
        settings = [
            entry
            for entry in table
            if entry.first.method in REGULARISERS
            and entry.first.declarations["labels"] == self.labels
        ]
        counts = Counter(seed for entry in settings for seed in entry.seeds)
        seeds = {seed for seed, count in counts.items() if 2 * count > len(settings)}
        complete = [entry.only(seeds) for entry in settings if seeds and seeds <= entry.seeds]
        return complete if len(complete) >= MIN_POINTS else []

    def points(self, entries: Sequence[Entry | Mean]) -> Floats:
        """Return the gap and accuracy, (seeds, entries, 2), of entries with the same seeds."""
        pairs = [[entry.values(self.gap), entry.values("test_accuracy")] for entry in entries]
        return np.array(pairs).transpose(2, 0, 1)

    def distance(self, entry: Scored, table: Sequence[Scored]) -> Estimate | None:
        """Return the entry's signed distance beyond the frontier, on the seeds that they share.

        Return None for a regulariser, or if the table has no such frontier or no seed is shared.
        """
        members: list[Scored] = self.members(table)
        if entry.first.method in REGULARISERS or not members:
            return None
        seeds: set[int] = entry.seeds & members[0].seeds
        if not seeds:
            return None
        points = self.points([entry.only(seeds), *(member.only(seeds) for member in members)])
        return jackknife_interval(lambda means: signed_distance(means[0], means[1:]), points)


# The paper's frontier gives the regularisers the labels of A, and measures every gap on A. The
# matched one gives them all labels, as the refiner has.
FRONTIERS = (Frontier("paper", "A", "gap"), Frontier("matched", "all", "gap_seen"))


def distances(entry: Mean, table: Sequence[Mean]) -> dict[str, Estimate]:
    """Return an entry's signed distance from each frontier that its table has, by column."""
    found = {f"beyond_{f.name}_frontier": f.distance(entry, table) for f in FRONTIERS}
    return {name: distance for name, distance in found.items() if distance}
