"""Sends the work to Slurm as job arrays, and waits for it.

All arrays are submitted at once, each to start after the one before, so nothing has to keep running
on this machine. The folder of runs holds each item's job id, so a later command can find the jobs.
"""

import io
import json
import logging
import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Container, Generator, Iterator, Sequence
from contextlib import redirect_stderr
from dataclasses import asdict, dataclass, field, replace
from graphlib import TopologicalSorter
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from consolibench.core.errors import UsageError, one_line
from consolibench.core.hashing import digest
from consolibench.core.wording import counted
from consolibench.execution.perform import WorkItem, WorkResult
from consolibench.execution.planning import Graph
from consolibench.execution.pool import LocalPool
from consolibench.execution.schedule import ProgressListener
from consolibench.family.plan import Stage

log = logging.getLogger(__name__)

JOB_NAME = "consolibench"

_LARGEST_ARRAY = 1000  # Slurm's default limit
_LONGEST_PAUSE_SECONDS = 30
# submitit asks for a warning 90 seconds before the time limit, and Slurm may be a minute early.
_WARNING_SECONDS = 160
_ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}


@dataclass(frozen=True)
class Cluster:
    """The partition, time, memory and GPUs that each Slurm job asks for."""

    partition: str | None = None
    minutes: float = 120
    memory_gib: float | None = None
    gpus: int = 0

    def __post_init__(self) -> None:
        if not 3 <= self.minutes <= 1e6:  # Slurm's warning comes up to 150 seconds before the end
            raise UsageError(f"--time-limit on Slurm should be at least 3, not {self.minutes:g}.")
        if self.gpus < 0 or not 0 < (1 if self.memory_gib is None else self.memory_gib) < math.inf:
            raise UsageError("--gpus cannot be negative, and --memory should be above 0.")

    @property
    def device(self) -> str:
        """The best torch device that a job will have."""
        return "cuda" if self.gpus else "cpu"

    def require(self) -> None:
        """Raise `UsageError` if this machine cannot submit jobs."""
        if not find_spec("submitit"):
            raise UsageError(
                "--slurm needs an extra; run `pip install '.[cluster]'` in your clone of "
                "consolibench."
            )
        if not shutil.which("sbatch"):
            raise UsageError("There is no sbatch here; run this on a login node, or drop --slurm.")


def dispatch(
    graph: Graph, cluster: Cluster, out: Path, parallelism: int | None, listener: ProgressListener
) -> Generator[tuple[int, WorkResult], None, None]:
    """Submit the work, and yield the index and result of each item as it ends.

    `out` is the folder of runs. Closing this generator leaves the Slurm jobs running.
    """
    graph.download()
    folder = out / ".slurm"
    folder.mkdir(exist_ok=True)
    entries = {i: item.entry for i, item in enumerate(graph.items) if isinstance(item, Stage)}
    tasks = [
        _ArrayTask(item, [entries[need] for need in needs], folder / f"{_key(item)}.json")
        for item, needs in zip(graph.items, graph.needs, strict=True)
    ]
    jobs = _submit(graph, tasks, cluster, folder, parallelism)
    log.info(
        "You can leave now: the same command collects the results, and `scancel --me --name=%s` "
        "stops the jobs. Their logs are in %s.",
        JOB_NAME,
        folder / "logs",
    )
    listener.planned(len(tasks))
    for index, state in _wait_for(jobs):
        yield index, graph.finish(index, tasks[index].result(jobs[index], state))


class _OutOfTimeError(Exception):
    """A job is at its time limit, and another attempt would get no further."""


@dataclass
class _ArrayTask:
    """One task of a job array. It writes its result as JSON, so we never unpickle its output."""

    item: WorkItem
    needs: list[Path]  # the cache entries that earlier arrays should have built
    result_file: Path
    _pool: LocalPool | None = field(default=None, init=False)  # of the attempt under way

    def __call__(self) -> None:
        logging.basicConfig(level=logging.INFO, format="%(message)s")
        result = WorkResult(error="a stage that it needs did not finish")
        if all(entry.exists() for entry in self.needs):
            try:
                with LocalPool() as self._pool:
                    result = self._pool.do(self.item, lambda done: None)
            except _OutOfTimeError as error:
                result = WorkResult(error=str(error))
        self.result_file.write_text(json.dumps(asdict(result)))

    def checkpoint(self) -> Any:
        """Have the task queued again, unless it is out of time with nothing to resume from.

        submitit calls this from a signal handler, on Slurm's warning of a pre-emption or the limit.
        """
        from submitit.helpers import DelayedSubmission

        if self._pool and not self._pool.has_cached_work and _is_at_time_limit():
            raise _OutOfTimeError(
                "it reached Slurm's time limit with no new checkpoint to resume from; "
                "raise --time-limit"
            )
        return DelayedSubmission(replace(self))  # a copy, without the pool

    @property
    def job_file(self) -> Path:
        """The file with the id of the Slurm job that was last submitted for this item."""
        return self.result_file.with_suffix(".job")

    def result(self, job: str, state: str) -> WorkResult:
        """Read the result of a job that has ended. If it was cut short, its state says why."""
        try:
            result = WorkResult(**json.loads(self.result_file.read_bytes()))
        except (OSError, ValueError):
            result = WorkResult()
        if state != "COMPLETED" or not result.error:
            ending = f"ended as {state}" if state else "left the queue"
            advice = {"TIMEOUT": "; raise --time-limit", "OUT_OF_MEMORY": "; raise --memory"}
            result.error = f"its Slurm job {job} {ending}{advice.get(state, '')}"
        return result


def _is_at_time_limit() -> bool:
    """Return whether the job that this process belongs to has used nearly all its time."""
    job = "{SLURM_ARRAY_JOB_ID}_{SLURM_ARRAY_TASK_ID}"
    job = job if "SLURM_ARRAY_JOB_ID" in os.environ else "{SLURM_JOB_ID}"
    query = ["squeue", f"--jobs={job.format_map(os.environ)}", "--noheader", "--format=%M %l"]
    answer = subprocess.run(query, capture_output=True, text=True).stdout
    match re.findall(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", answer):  # [days-][hours:]min:s
        case [used, limit]:
            return _seconds(limit) - _seconds(used) <= _WARNING_SECONDS
    return False  # it has no limit, or Slurm is too busy to say


def _seconds(parts: Sequence[str]) -> int:
    days, hours, minutes, seconds = (int(part or 0) for part in parts)
    return 60 * (60 * (24 * days + hours) + minutes) + seconds


def _submit(
    graph: Graph, tasks: Sequence[_ArrayTask], cluster: Cluster, folder: Path, at_once: int | None
) -> dict[int, str]:
    """Submit the items that are not in the queue already. Return each item's job id, by index."""
    import submitit

    states = _queue()
    last = {i: task.job_file.read_text() for i, task in enumerate(tasks) if task.job_file.exists()}
    jobs = {index: job for index, job in last.items() if not _has_ended(job, states)}
    if jobs:
        log.info("%d jobs are in the queue already.", len(jobs))
    after = {_array_id(job) for index, job in jobs.items() if isinstance(graph.items[index], Stage)}
    for array in _arrays(graph, skip=set(jobs)):
        executor = submitit.SlurmExecutor(folder / "logs", max_num_timeout=100)
        executor.update_parameters(
            job_name=JOB_NAME,
            partition=cluster.partition,
            time=math.ceil(cluster.minutes),
            mem=cluster.memory_gib and f"{math.ceil(1024 * cluster.memory_gib)}M",
            gpus_per_node=cluster.gpus or None,
            cpus_per_task=1,
            array_parallelism=at_once or _LARGEST_ARRAY,
            dependency=":".join(["afterany", *sorted(after)]) if after else None,
        )
        for index in array:
            tasks[index].result_file.unlink(missing_ok=True)
        try:
            with redirect_stderr(io.StringIO()):  # submitit prints what it then raises
                submitted = executor.submit_array([tasks[index] for index in array])
        except submitit.core.utils.FailedJobError as error:
            raise UsageError(
                f"Slurm refused the jobs ({one_line(error)}); check --partition, --gpus, --memory "
                "and --time-limit."
            ) from error
        for index, new in zip(array, submitted, strict=True):
            jobs[index] = new.job_id
            tasks[index].job_file.write_text(new.job_id)
        after = {_array_id(jobs[array[0]])}
        log.info("Submitted %s as %s.", counted(len(array), "job"), *after)
    return jobs


def _arrays(graph: Graph, skip: Container[int]) -> Iterator[list[int]]:
    """Yield the items' indices in groups, such that an item needs only those of earlier groups."""
    sorter = TopologicalSorter(dict(enumerate(graph.needs)))
    sorter.prepare()
    while ready := sorter.get_ready():
        sorter.done(*ready)
        level = sorted(index for index in ready if index not in skip)
        for first in range(0, len(level), _LARGEST_ARRAY):
            yield level[first : first + _LARGEST_ARRAY]


def _array_id(job: str) -> str:
    """Return the id of the array that a job belongs to, such as "12" for "12_3"."""
    return job.partition("_")[0]


def _has_ended(job: str, states: dict[str, str]) -> bool:
    return job not in states or states[job] in _ENDED


def _wait_for(jobs: dict[int, str]) -> Iterator[tuple[int, str]]:
    """Yield each index as its job ends, with the job's state, or "" if Slurm has forgotten it."""
    waiting, start = dict(sorted(jobs.items())), time.monotonic()
    while waiting:
        time.sleep(min(_LONGEST_PAUSE_SECONDS, 1 + (time.monotonic() - start) / 30))
        try:
            states = _queue()
        except UsageError as error:  # a busy controller drops a query now and then
            log.warning("%s", error)
            continue
        for index in [index for index, job in waiting.items() if _has_ended(job, states)]:
            yield index, states.get(waiting.pop(index), "")


def _queue() -> dict[str, str]:
    """Return the state of each of our jobs, by id. Unlike `sacct`, `squeue` needs no accounting."""
    query = ["--me", f"--name={JOB_NAME}", "--array", "--states=all", "--noheader"]
    done = subprocess.run(["squeue", *query, "--format=%i %T"], capture_output=True, text=True)
    if done.returncode:
        raise UsageError(f"Slurm does not answer ({' '.join(done.stderr.split())}); try again.")
    return dict(line.split() for line in done.stdout.splitlines())


def _key(item: WorkItem) -> str:
    """Return a name for the item's files, which is the same in every command that plans it."""
    if isinstance(item, Stage):
        return digest(str(item.entry))
    return digest([[run.id for run in item.job.runs], isinstance(item.host, str)])
