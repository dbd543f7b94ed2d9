"""Measures the time and memory that a piece of work takes."""

import resource
import sys
import time
from contextlib import suppress

from consolibench.records.record import Cost


class Meter:
    """Measures from its creation on, for this process and its descendants, ended or not."""

    def __init__(self) -> None:
        self._wall, self._cpu = time.perf_counter(), _usage()[0]

    def read(self, elsewhere: Cost, runs: int = 1) -> Cost:
        """Return the cost so far, plus that of other processes (`elsewhere`).

        The times are divided evenly among the `runs` that shared the work.
        """
        cpu, memory = _usage()
        return Cost(
            cpu_seconds=round((max(0, cpu - self._cpu) + elsewhere.cpu_seconds) / runs, 3),
            wall_seconds=round((time.perf_counter() - self._wall) / runs, 3),
            peak_memory_mb=round(memory + elsewhere.peak_memory_mb, 1),
        )


def in_turn(first: Cost, second: Cost) -> Cost:
    """Return the cost of doing two pieces of work one after the other."""
    return Cost(
        cpu_seconds=round(first.cpu_seconds + second.cpu_seconds, 3),
        wall_seconds=round(first.wall_seconds + second.wall_seconds, 3),
        peak_memory_mb=max(first.peak_memory_mb, second.peak_memory_mb),
    )


def _usage() -> tuple[float, float]:
    """Return the CPU seconds of this process and its descendants, and the MiB of the largest."""
    import psutil  # which a method's container lacks

    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    seconds = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    unit = 1 if sys.platform == "darwin" else 1024  # the bytes in which `getrusage` counts
    memory = unit * max(usage.ru_maxrss for usage in usages)
    # The kernel counts a child only once it has been waited for, and joblib keeps its workers.
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
            memory = max(memory, process.memory_info().rss)
    return seconds, memory / 2**20
