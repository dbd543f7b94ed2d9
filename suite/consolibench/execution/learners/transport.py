"""Starts and ends the process of a method that `ProxyLearner` calls, and passes on its prints."""

import os
import sys
import threading
import traceback
from contextlib import suppress
from functools import partial

import psutil

from consolibench.core import progress
from consolibench.core.errors import printable
from consolibench.execution.learners import wire
from consolibench.execution.learners.supervisor import supervise
from consolibench.execution.processes import (
    SERVE,
    SUPERVISOR,
    Child,
    describe_exit,
    run_command,
    start_method,
)

MAX_PRINTED_BYTES = 1 << 18

_GRACE_SECONDS = 5


class Transport:
    """The connection to a method's process on this machine.

    Args:
        child: The process, which runs `serve` or the supervisor.
        forgets_on_reset: Whether the supervisor is to give the method a new process at a `reset`.
    """

    reply_limit = wire.MAX_TENSOR_BYTES
    is_container = False
    marks_folder: str | None = None  # for a `FileGuard` that cannot reach the cache

    def __init__(self, child: Child, *, forgets_on_reset: bool) -> None:
        self._child, self.requests, self.replies = child, child.requests, child.replies
        self.forgets_on_reset = forgets_on_reset
        self._last_printed = ""
        self._relay = threading.Thread(target=self._relay_prints, daemon=True)
        self._relay.start()

    def describe_end(self, *, has_started: bool) -> str:
        """Say why the process stopped answering, in words that can follow "the process"."""
        if (code := self._exit_code()) is None:
            return "closed its connection"
        if has_started:
            return describe_exit(code)
        self._relay.join(1)
        return f"did not start ({self._last_printed.rstrip('.') or describe_exit(code)})"

    def close(self, *, is_emptied: bool = False) -> None:
        """Kill the process. Only a supervisor gets time first, to end the method's processes.

        Args:
            is_emptied: Whether nothing of the method is left, so that a container can serve again.
        """
        if self.forgets_on_reset:
            with suppress(BrokenPipeError, psutil.TimeoutExpired):
                self.requests.close()
                self._child.process.wait(_GRACE_SECONDS)
        with suppress(psutil.NoSuchProcess):
            self._child.process.kill()
        self._child.process.wait()
        self._close_streams()

    def _exit_code(self) -> int | None:
        try:
            return int(self._child.process.wait(_GRACE_SECONDS) or 0)
        except psutil.TimeoutExpired:
            return None

    def _close_streams(self) -> None:
        self._relay.join(1)
        self._child.close_streams()

    def _relay_prints(self) -> None:
        left = MAX_PRINTED_BYTES
        with self._child.prints as prints:
            for line in iter(partial(prints.readline, 4096), b""):
                if left > 0:
                    left -= len(line)
                    self._last_printed = printable(line.decode(errors="replace")).rstrip()
                    rest = "" if left > 0 else "(What else the method prints is dropped.)\n"
                    sys.stderr.write(f"{self._last_printed}\n{rest}")


def start_server() -> Transport:
    """Start a new Python that serves a method."""
    return Transport(run_command([sys.executable, *SERVE]), forgets_on_reset=False)


def start_supervisor() -> Transport:
    """Start a supervisor. It may be a copy of this process, so do this before loading any data."""
    # A copy has torch already, which a new Python would take seconds to import.
    if start_method() == "fork":
        return Transport(_fork_supervisor(), forgets_on_reset=True)
    return Transport(run_command([sys.executable, *SUPERVISOR]), forgets_on_reset=True)


def _fork_supervisor() -> Child:
    its_requests, requests = os.pipe()
    replies, its_replies = os.pipe()
    prints, its_prints = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            for ours in (requests, replies, prints):
                os.close(ours)
            os.dup2(its_prints, 1)
            os.dup2(its_prints, 2)
            with progress.unheard():
                supervise(os.fdopen(its_requests, "rb"), os.fdopen(its_replies, "wb"))
        finally:
            traceback.print_exc()
            os._exit(1)
    for its in (its_requests, its_replies, its_prints):
        os.close(its)
    streams = os.fdopen(requests, "wb"), os.fdopen(replies, "rb"), os.fdopen(prints, "rb")
    return Child(psutil.Process(pid), *streams)
