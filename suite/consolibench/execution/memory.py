"""Decides how many work items fit in this machine's RAM at once."""

import logging
from collections.abc import Collection, Hashable, Sequence

from consolibench.core.free_memory import free_memory
from consolibench.execution.perform import WorkItem
from consolibench.family.plan import Stage

log = logging.getLogger(__name__)

_RESERVE = 512 << 20  # bytes that are left to the system


def say_how_many_fit(jobs: int) -> None:
    """Tell the user why fewer jobs run together than they might expect."""
    log.info("These jobs run %d at a time, so that each has enough memory.", jobs)


class MemoryBudget:
    """Shares the RAM that is free now among work items, which it knows by their indices.

    An item is expected to take what its family estimates. A method can take any amount, so the
    estimates of items that turn out not to fit are raised, and those of all that are like them.
    """

    def __init__(self, items: Sequence[WorkItem]) -> None:
        self._items = items
        self._total = free_memory() - _RESERVE
        self._raised: dict[Hashable, int] = {}
        self._has_explained = False

    def has_room(self, index: int, running: Collection[int]) -> bool:
        """Return whether an item fits beside those that are running. Alone, it is always tried."""
        if not running or sum(map(self._expected, [index, *running])) <= self._total:
            return True
        if not self._has_explained:
            self._has_explained = True
            say_how_many_fit(len(running))
        return False

    def is_short(self) -> bool:
        """Return whether the machine is about to run out of memory."""
        return free_memory() < _RESERVE

    def note_that_it_did_not_fit(self, index: int, running: Collection[int]) -> None:
        """Raise the estimates, so that the items that are still running fill the budget."""
        factor = max(1, self._total / sum(map(self._expected, running)))
        self._raised |= {self._kind(i): int(factor * self._expected(i)) for i in [index, *running]}
        log.info("Memory ran short, so %s will start again later.", self._items[index].title)

    def _expected(self, index: int) -> int:
        item = self._items[index]
        estimate = item.memory if isinstance(item, Stage) else item.job.memory
        return self._raised.get(self._kind(index), estimate)

    def _kind(self, index: int) -> Hashable:
        """Return what the items that take about as much memory as this one have in common."""
        item = self._items[index]
        if isinstance(item, Stage):
            return item.builder, item.memory
        run = item.job.runs[0]
        return run.task, run.method, item.job.memory
