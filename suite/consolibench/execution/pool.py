"""Starts worker processes on this machine, and hands them work. `worker.py` is their code."""

import json
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Self, cast

from consolibench.execution.perform import WorkItem, WorkResult
from consolibench.execution.processes import WORKER, describe_exit, start_method

log = logging.getLogger(__name__)

_ENVIRONMENT = {
    # One thread each is faster than sharing cores, and keeps the numbers independent of --jobs.
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")},
    "PYTHONHASHSEED": "0",
    # A worker forks, and neither threads nor an initialised CUDA driver survive a fork.
    "TOKENIZERS_PARALLELISM": "false",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",  # or importing pyarrow starts a thread
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    "TQDM_DISABLE": "1",  # the libraries' bars would scroll through ours
    # Stops glibc from handing each activation back to the kernel, only to ask for it again.
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
}
_SECONDS_TO_END = 10


def available_cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class LocalPool:
    """Gives a worker to each thread that calls `do`. Leaving the `with` block kills them all.

    Attributes:
        has_cached_work: Whether its work has added to the cache so far, if only a checkpoint.
    """

    def __init__(self) -> None:
        start_method()  # a wrong choice is refused here, and not by each worker
        self.has_cached_work = False
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        self._workers: list[subprocess.Popen[bytes]] = []
        self._busy: dict[Hashable, subprocess.Popen[bytes]] = {}
        self._relays: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
        idle = [self._idle.get() for _ in range(self._idle.qsize())]
        for worker in idle:  # each then removes its container, if it has one, and ends
            with suppress(BrokenPipeError):
                cast(IO[bytes], worker.stdin).close()
        for worker in sorted(self._workers, key=idle.__contains__):
            if worker in idle:
                with suppress(subprocess.TimeoutExpired):
                    worker.wait(_SECONDS_TO_END)
            if worker.returncode is None:
                _kill(worker)
                worker.wait()
        for relay in self._relays:
            relay.join(timeout=1)

    def do(
        self, item: WorkItem, on_progress: Callable[[float], None], key: Hashable = None
    ) -> WorkResult:
        """Have a worker do one item, and wait for it.

        `on_progress` gets the fraction done. `key` is the name by which `stop` knows this work.
        """
        worker, result = self._take_worker(), WorkResult()
        self._busy[key] = worker
        requests, replies = cast(IO[bytes], worker.stdin), cast(IO[bytes], worker.stdout)
        with suppress(BrokenPipeError):
            pickle.dump(item, requests)
            requests.flush()
        for line in replies:
            match json.loads(line):
                case {"done": done}:
                    on_progress(done)
                case {"cached": _}:
                    self.has_cached_work = True
                case {"saved": run_id, "failed": failed}:
                    result.saved[run_id] = failed
                case {"error": error, "traceback": traceback}:
                    result.error, result.traceback = error, traceback
                case {"exit": code}:
                    if self._busy.pop(key, None):  # or else `stop` is killing it
                        self._idle.put(worker)
                    break
        else:
            self._busy.pop(key, None)
            code = worker.wait()
        result.error = result.error or f"its process {describe_exit(code)}"
        return result

    def stop(self, key: Hashable) -> bool:
        """Kill the worker that is doing this work, and return whether there was one."""
        if worker := self._busy.pop(key, None):
            _kill(worker)
        return worker is not None

    def _take_worker(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise InterruptedError
            if not self._idle.empty():
                return self._idle.get()
            self._workers.append(self._start_worker())
            return self._workers[-1]

    def _start_worker(self) -> subprocess.Popen[bytes]:
        worker = subprocess.Popen(
            WORKER,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,  # Ctrl-C reaches the parent alone, which ends the rest
        )
        self._relays.append(threading.Thread(target=_relay, args=(worker.stderr,), daemon=True))
        self._relays[-1].start()
        return worker


def _kill(worker: subprocess.Popen[bytes]) -> None:
    """Kill a worker, with all the processes of its work."""
    # macOS gives the second for a group whose processes have all just ended.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(worker.pid, signal.SIGKILL)


def _relay(output: IO[bytes]) -> None:
    """Pass on what a method prints, so that it appears above the progress bars."""
    with output:
        for line in output:
            log.info("%s", line.decode(errors="replace").rstrip())
