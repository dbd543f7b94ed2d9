"""Times a command in this installation against the same command in an earlier one."""

import sys
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.benchmark.timing import Ratio, bench

from consolibench.records.store import RunStore

Metrics = dict[tuple[str, int, str], float]  # by method, seed and name


def against_earlier(
    python: str, line: str, *, at_least: float, first: str | None = None, runs_alone: bool = False
) -> Iterator[Ratio | str]:
    """Run one command in both installations, and compare their CPU times and their scores.

    Each has its own folder and its own cache, which starts empty.

    Args:
        python: The interpreter of the earlier installation.
        line: A `bench run` command without "bench", for one setting of each method.
        at_least: The target, for the earlier time over ours.
        first: A command that is not timed, and fills the cache with the stages that runs share.
        runs_alone: Whether to count only the time in the records, without imports and stages.
    """
    both = (_run(each, line, first, runs_alone) for each in (python, sys.executable))
    (before, theirs), (now, ours) = both
    yield Ratio(f"bench {line}, earlier / now", before, now, "CPU-s", at_least=at_least)
    shared = theirs.keys() & ours.keys()
    if not shared:
        raise RuntimeError(f"The two installations have no score in common for `bench {line}`.")
    most, (method, seed, name) = max((abs(theirs[key] - ours[key]), key) for key in shared)
    where = f", in {name} of {method}, seed {seed}" if most else ""
    yield f"{'':9}Their {len(shared)} scores differ by at most {most:.2g}{where}."


def refiner_on_cifar10(python: str) -> Iterator[Ratio | str]:
    """Time the ten seeds of `refiner` on CIFAR-10, on cached traces and readouts."""
    line = "run --method {} --task cifar10 --jobs 1".format
    return against_earlier(python, line("refiner"), at_least=1, first=line("online"))


def _run(python: str, line: str, first: str | None, runs_alone: bool) -> tuple[float, Metrics]:
    with TemporaryDirectory() as folder, chdir(folder):
        cache, store = str(Path(folder, "cache")), RunStore(Path("runs"))
        bench(first or "--help", python, BENCH_CACHE=cache)  # which also compiles the modules
        seconds = bench(line, python, BENCH_CACHE=cache).cpu_seconds
        if runs_alone:
            seconds = sum(record.cost.cpu_seconds for record, _ in store.results())
        return seconds, {
            (record.method, record.seed, name): value
            for record, _ in store.results()
            for name, value in record.without_times().metrics.items()
        }
