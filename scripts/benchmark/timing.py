"""How work is timed."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

# A small process in between, since a child's peak memory starts at its parent's. On Linux it
# adopts the processes that lose their parent, as Podman's containers do, so that they count too.
_METER = """
import contextlib, ctypes, os, resource, subprocess, sys, time
if sys.platform == "linux":
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
subprocess.run(sys.argv[1], shell=True, stdout=subprocess.DEVNULL, check=True)
deadline = time.monotonic() + 10
with contextlib.suppress(ChildProcessError):
    while time.monotonic() < deadline:
        if not os.waitpid(-1, os.WNOHANG)[0]:
            time.sleep(0.01)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Ratio(NamedTuple):
    """Two measurements, and the target for the first over the second, if there is one."""

    what: str
    over: float
    under: float
    unit: str = "s"
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        ratio, both = self.over / self.under, f"{self.over:.4g} / {self.under:.4g} {self.unit}"
        text = f"{ratio:7.2f}  {self.what} ({both})"
        if self.at_least is not None:
            text += f"; at least {self.at_least:g}: {_verdict(ratio >= self.at_least)}"
        if self.at_most is not None:
            text += f"; at most {self.at_most:g}: {_verdict(ratio <= self.at_most)}"
        return text


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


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


def bench(line: str, python: str = sys.executable, /, **environment: str) -> Spent:
    """Run a command of the suite's, from its start to its exit."""
    return shell(f"'{python}' -m consolibench {line}", **environment)


def in_turns(*rivals: Callable[[], object], rounds: int) -> list[float]:
    """The median time of each. They take turns, so that a slow spell falls on all."""

    def timed(work: Callable[[], object]) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    times = [[timed(rival) for rival in rivals] for _ in range(rounds)]
    return [median(column) for column in zip(*times, strict=True)]
