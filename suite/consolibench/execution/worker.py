"""A local worker: `python -m consolibench.execution.worker`.

Each work item gets a process of its own. So nothing that a method does, from changing a global
setting to crashing, reaches the next run, and each run's cost is its own. On Linux the worker
imports torch once, and forks. Elsewhere, as on macOS, the system's libraries do not survive a fork,
so it starts a new Python for each item.

Work arrives pickled from the parent. What goes back is lines of JSON.
"""

import gc
import json
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from io import BufferedReader
from typing import IO, NoReturn, cast

import psutil

from consolibench.core import cache, progress
from consolibench.core.devices import is_cuda
from consolibench.core.lazy import resolve
from consolibench.execution.container.config import ContainerConfig
from consolibench.execution.container.running import keep_ready, remove_kept
from consolibench.execution.perform import (
    Assignment,
    WorkItem,
    build_stage,
    describe_failure,
    perform,
)
from consolibench.execution.processes import WORKER, claim_standard_streams, start_method
from consolibench.family.plan import Stage
from consolibench.family.registry import load_family


def work(requests: BufferedReader, replies: IO[bytes]) -> None:
    """Do each work item that arrives, until the parent closes the stream."""
    while requests.peek(1):
        item = pickle.load(requests)
        start = _fork if start_method() == "fork" else _spawn
        _send(replies, exit=start(item, requests.fileno(), replies))
    remove_kept()


def _fork(item: WorkItem, parent: int, replies: IO[bytes]) -> int:
    """Do the item in a copy of this process, and return its exit code."""
    if isinstance(item, Assignment) and isinstance(item.host, ContainerConfig):
        keep_ready(item.host, item.job.shared_folders)
    _import_code(item)  # here, so that later forks have it too
    lifeline, held_by_worker = os.pipe()
    if (child := os.fork()) == 0:
        os.close(held_by_worker)
        _die_with(parent, lifeline)
        _do_and_exit(item, replies)
    status = os.waitpid(child, 0)[1]
    os.close(lifeline)
    os.close(held_by_worker)
    return os.waitstatus_to_exitcode(status)


def _spawn(item: WorkItem, parent: int, replies: IO[bytes]) -> int:
    """Do the item in a new Python, which runs `_work_once`, and return its exit code."""
    command = [*WORKER, str(parent)]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=replies, pass_fds=[parent])
    with suppress(BrokenPipeError), cast(IO[bytes], child.stdin) as lifeline:
        pickle.dump(item, lifeline)
        lifeline.flush()
        child.wait()
    return child.wait()


def _work_once(parent: int, worker: BufferedReader, replies: IO[bytes]) -> NoReturn:
    item = pickle.load(worker)
    _die_with(parent, worker.fileno())
    _import_code(item)  # before the run's cost is measured, as with a fork
    _do_and_exit(item, replies)


def _import_code(item: WorkItem) -> None:
    if isinstance(item, Stage):
        resolve(item.builder)
    else:
        load_family(item.job.family).harness()


def _do_and_exit(item: WorkItem, replies: IO[bytes]) -> NoReturn:
    try:
        gc.freeze()  # so that a run neither scans nor copies the libraries' objects
        gc.enable()
        _do(item, replies)
        for left_running in psutil.Process().children(recursive=True):  # as joblib's workers are
            with suppress(psutil.Error):
                left_running.terminate()
    finally:
        os._exit(0)


def _do(item: WorkItem, replies: IO[bytes]) -> None:
    if not is_cuda(item.device):
        # torch's optimisers start CUDA wherever they see a GPU. That takes some of the GPU's
        # memory, and fails if its driver is too old.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    cache.watchers.append(lambda entry: _send(replies, cached=str(entry)))
    try:
        with progress.listening(lambda event: _send(replies, done=event.done)):
            if isinstance(item, Stage):
                build_stage(item)
            else:
                for record in perform(item):
                    _send(replies, saved=record.id, failed=record.status == "failed")
    except BaseException as error:
        _send(replies, error=describe_failure(error), traceback=traceback.format_exc())
    sys.stdout.flush()


def _die_with(parent: int, worker: int) -> None:
    """Have this process killed once the worker or its parent has died, given a pipe from each."""

    def watch() -> None:
        # Neither is written to while work is under way, so one is readable only once it closes.
        select.select([parent, worker], [], [])
        os.killpg(0, signal.SIGKILL)  # the worker leads a group of its own

    threading.Thread(target=watch, daemon=True).start()


def _send(replies: IO[bytes], **message: object) -> None:
    replies.write(json.dumps(message).encode() + b"\n")
    replies.flush()


if __name__ == "__main__":
    gc.disable()  # until a run starts there are only imports, which collecting would slow down
    if sys.argv[1:]:
        _work_once(int(sys.argv.pop()), *claim_standard_streams())
    work(*claim_standard_streams())
    # This ends what methods have left running too. Unloading torch would take most of a second.
    os.killpg(0, signal.SIGKILL)
