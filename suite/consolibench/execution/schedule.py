"""Does work items in parallel on this machine, each after the shared stages that it needs."""

import logging
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

from consolibench.execution.memory import MemoryBudget
from consolibench.execution.perform import Assignment, WorkItem, WorkResult
from consolibench.execution.planning import Graph
from consolibench.execution.pool import LocalPool
from consolibench.family.plan import Stage

log = logging.getLogger(__name__)

PROCESSES_ON_ONE_GPU = 4  # each holds a CUDA context and a copy of its data

_LONG_SECONDS = 60
_WATCH_SECONDS = 0.1  # between two looks at the free memory


class ProgressListener:
    """Receives news of the work's progress, from several threads. This base class ignores it."""

    def planned(self, count: int, /) -> None:
        """Note that there are `count` work items to do."""

    def advanced(self, index: int, title: str, done: float, /) -> None:
        """Note that the item with this index has started, or has reached the fraction `done`."""

    def finished(self, index: int, /) -> None:
        """Note that the item with this index has ended, whether or not it succeeded."""


def schedule(
    graph: Graph, workers: int, listener: ProgressListener
) -> Generator[tuple[int, WorkResult], None, None]:
    """Do the items, and yield the index and result of each as it ends.

    Up to `workers` run at a time, and no more than fit in memory. If memory runs short all the
    same, the latest to start is stopped, and started again once there is room.
    """
    graph.download()
    listener.planned(len(graph.items))
    waiting = deque(range(len(graph.items)))
    running: dict[Future[WorkResult], int] = {}
    ended: set[int] = set()
    memory = MemoryBudget(graph.items)

    def do(index: int) -> WorkResult:
        item = graph.items[index]
        on_progress = _ItemProgress(index, item, listener)
        return graph.failed_need(index) or pool.do(item, on_progress, index)

    def start_what_fits() -> None:
        # The earliest items go first, so that the first results come soon.
        ready = (index for index in waiting if ended.issuperset(graph.needs[index]))
        for index in list(islice(ready, workers - len(running))):
            if not memory.has_room(index, running.values()):
                break
            waiting.remove(index)
            running[threads.submit(do, index)] = index

    def put_back_the_latest() -> None:
        future, index = next(reversed(running.items()))
        if pool.stop(index):
            future.result()  # by then its memory is free
            del running[future]
            waiting.appendleft(index)
            memory.note_that_it_did_not_fit(index, running.values())

    # The pool closes first, which frees the threads that wait on it.
    with ThreadPoolExecutor(workers) as threads, LocalPool() as pool:
        while waiting or running:
            start_what_fits()
            while not (done := wait(running, _WATCH_SECONDS, FIRST_COMPLETED).done):
                if len(running) > 1 and memory.is_short():
                    put_back_the_latest()
            for future in done:
                index = running.pop(future)
                ended.add(index)
                yield index, graph.finish(index, future.result())


class LocalGraph(Graph):
    """The work of one machine, on which the stages that compute on the GPU take turns.

    Each waits for the one that is `on_the_gpu` places before it. The other items are not held back.
    """

    def __init__(
        self,
        assignments: Sequence[Assignment],
        stages: Sequence[Stage] = (),
        *,
        on_the_gpu: int = PROCESSES_ON_ONE_GPU,
    ) -> None:
        super().__init__(assignments, stages)
        self._inputs = self.needs
        self.needs = [list(needs) for needs in self._inputs]
        queue = [i for i, x in enumerate(self.items) if isinstance(x, Stage) and x.device != "cpu"]
        for earlier, later in zip(queue, queue[on_the_gpu:], strict=False):
            self.needs[later].append(earlier)

    def failed_need(self, index: int) -> WorkResult | None:
        """Return the result of a failed stage whose product the item needs, if there is one."""
        return next(filter(None, map(self._failed_stages.get, self._inputs[index])), None)


class _ItemProgress:
    """Passes one item's progress to the listener, and logs once how long a slow stage will take."""

    def __init__(self, index: int, item: WorkItem, listener: ProgressListener) -> None:
        self._index, self._title, self._listener = index, item.title, listener
        self._needs_estimate = isinstance(item, Stage)
        self._first: tuple[float, float] | None = None  # the first report's time and fraction
        listener.advanced(index, item.title, 0)

    def __call__(self, done: float) -> None:
        self._listener.advanced(self._index, self._title, done)
        start, done_at_start = self._first = self._first or (time.monotonic(), done)
        elapsed = time.monotonic() - start
        if self._needs_estimate and elapsed > 5 and done > done_at_start:
            self._needs_estimate = False
            if (left := elapsed * (1 - done) / (done - done_at_start)) > _LONG_SECONDS:
                message = "About %.0f min for %s. It is done once, and then cached."
                log.info(message, left / 60, self._title)
