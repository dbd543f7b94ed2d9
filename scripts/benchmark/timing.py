"""How work is timed."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

# A small process in between, since a child's peak memory starts at its parent's.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1], shell=True, stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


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
    metered = [sys.executable, "-c", _METER, command]
    cpu, kilobytes = map(float, subprocess.check_output(metered, env=variables).split())
    return Spent(time.perf_counter() - start, cpu, kilobytes / 1024)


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
