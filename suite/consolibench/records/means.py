"""`Mean`: several entries whose scores are averaged into one."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Self

from consolibench.records.entries import Entry
from consolibench.records.record import Record


@dataclass(frozen=True)
class Mean:
    """The entries behind one score, which is their mean on the seeds that all of them have.

    There is a part for each value of a task's sweep, such as each budget. A task that sweeps
    nothing has one part, and a family's summary has the parts of all its tasks. The parts may have
    different settings, or be of different methods, since validation chooses each by itself.
    """

    parts: tuple[Entry, ...]
    lacks: tuple[Any, ...] = ()  # the swept values, or in a summary the tasks, that have no score

    @property
    def first(self) -> Record:
        """The first record of the first part."""
        return self.parts[0].first

    @property
    def seeds(self) -> set[int]:
        """The seeds that every part has."""
        return set.intersection(*(part.seeds for part in self.parts))

    def only(self, seeds: Container[int]) -> Self:
        """Return a copy whose parts have only the given seeds."""
        return replace(self, parts=tuple(part.only(seeds) for part in self.parts))

    def by_task(self) -> dict[str, "Mean"]:
        """Return the mean on each task alone."""
        parts = defaultdict(list)
        for part in self.parts:
            parts[part.first.task].append(part)
        return {task: Mean(tuple(own)) for task, own in parts.items()}

    def values(self, metric: str) -> list[float]:
        """Return, for each seed, a metric's mean over the parts."""
        by_part = (part.values(metric) for part in self.only(self.seeds).parts)
        return [fmean(values) for values in zip(*by_part, strict=True)]
