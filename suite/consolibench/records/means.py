"""`Mean`: several entries whose scores are averaged into one."""

from collections import defaultdict
from collections.abc import Callable, Container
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

    @property
    def key(self) -> tuple[str, ...]:
        """What tells the mean from every other, whichever seeds it has."""
        return tuple(part.key for part in self.parts)

    @property
    def is_one_method(self) -> bool:
        """Whether all parts are of the same method."""
        return len({part.first.method for part in self.parts}) == 1

    @property
    def shared_params(self) -> dict[str, Any]:
        """The method's parameters that have the same value in every part."""
        first, *others = (part.first.params for part in self.parts)
        return {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}

    @property
    def provisional(self) -> bool:
        """Whether a part lacks one of the seeds that a rank needs."""
        return any(part.provisional for part in self.parts)

    def renamed(self, rename: Callable[[Entry], Entry]) -> Self:
        """Return a copy in which each part has the name and settings that `rename` gives it."""
        return replace(self, parts=tuple(map(rename, self.parts)))

    def on_shared_seeds(self) -> Self:
        """Return a copy whose parts have only the seeds that all have, if there are any."""
        shared = self.seeds
        has_others = any(len(part.records) > len(shared) for part in self.parts)
        return self.only(shared) if shared and has_others else self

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
        by_part = (part.values(metric) for part in self.on_shared_seeds().parts)
        return [fmean(values) for values in zip(*by_part, strict=True)]
