"""How work is timed."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple


class Ratio(NamedTuple):
    """Two measurements."""

    what: str
    over: float
    under: float
    unit: str = "s"

    def __str__(self) -> str:
        both = f"{self.over:.4g} / {self.under:.4g} {self.unit}"
        return f"{self.over / self.under:7.2f}  {self.what} ({both})"


class Spent(NamedTuple):
    """By a command."""

    seconds: float
    cpu_seconds: float  # of all its processes, which others on the machine disturb less
    megabytes: float  # at the peak of its largest process


def shell(command: str, **environment: str) -> Spent:
    """Run a command on one thread."""
    start, variables = time.perf_counter(), os.environ | {"OMP_NUM_THREADS": "1"} | environment
    with subprocess.Popen(command, shell=True, stdout=subprocess.DEVNULL, env=variables) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {command}")
    return Spent(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def bench(line: str, **environment: str) -> Spent:
    """Run a command of the suite's, from its start to its exit."""
    return shell(f"'{sys.executable}' -m consolibench {line}", **environment)


def in_turns(*rivals: Callable[[], object], rounds: int) -> list[float]:
    """The median time of each. They take turns, so that a slow spell falls on all."""

    def timed(work: Callable[[], object]) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    times = [[timed(rival) for rival in rivals] for _ in range(rounds)]
    return [median(column) for column in zip(*times, strict=True)]
