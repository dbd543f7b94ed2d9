"""Starts and ends the process of a method that `ProxyLearner` calls, and passes on its prints."""

import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import IO, NamedTuple, cast

import psutil

from consolibench.core import progress
from consolibench.core.errors import printable
from consolibench.execution.learners import wire
from consolibench.execution.learners.supervisor import supervise
from consolibench.execution.processes import describe_exit, start_method
from consolibench.records.record import Cost

# Python's arguments for the two programs that can be at the method's end.
SERVE = ("-P", "-m", "consolibench.execution.learners.serve")
SUPERVISOR = ("-P", "-m", "consolibench.execution.learners.supervisor")

MAX_PRINTED_BYTES = 1 << 18

_GRACE_SECONDS = 5


class Child(NamedTuple):
    """A child process, with our ends of its pipes."""

    process: psutil.Process
    requests: IO[bytes]
    replies: IO[bytes]
    prints: IO[bytes]


class Transport:
    """The connection to a method's process on this machine.

    Args:
        child: The process, which runs `serve` or the supervisor.
        supervised: Whether it is the supervisor, which gives the method a new process at a `reset`.
    """

    reply_limit = wire.MAX_TENSOR_BYTES
    sees_our_files = True
    marks_folder: str | None = None  # for a `FileGuard` that cannot reach the cache

    def __init__(self, child: Child, *, supervised: bool) -> None:
        self._process, self.requests, self.replies, prints = child
        self.is_supervised = supervised
        self._last_printed = ""
        self._relay = threading.Thread(target=self._relay_prints, args=[prints], daemon=True)
        self._relay.start()

    def spent(self, startup_seconds: float, ended: Cost) -> Cost:
        """Return the cost that the worker's own clocks miss, which on this machine is none.

        Args:
            startup_seconds: The CPU time before the method was loaded.
            ended: The cost of the processes that the supervisor has ended.
        """
        return Cost()

    def describe_end(self, *, has_started: bool) -> str:
        """Say why the process stopped answering, in words that can follow "the process"."""
        try:
            code = int(self._process.wait(_GRACE_SECONDS) or 0)
        except psutil.TimeoutExpired:
            return "closed its connection"
        if has_started:
            return self._describe_exit(code)
        self._relay.join(1)
        return f"did not start ({self._last_printed.rstrip('.') or describe_exit(code)})"

    def close(self) -> None:
        """Kill the process. Only a supervisor gets time first, to end the method's processes."""
        if self.is_supervised:
            with suppress(BrokenPipeError, psutil.TimeoutExpired):
                self.requests.close()
                self._process.wait(_GRACE_SECONDS)
        self._kill()
        self._process.wait()
        self._relay.join(1)
        self.replies.close()
        with suppress(BrokenPipeError):
            self.requests.close()

    def _kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._process.kill()

    def _describe_exit(self, code: int) -> str:
        return describe_exit(code)

    def _relay_prints(self, prints: IO[bytes]) -> None:
        left = MAX_PRINTED_BYTES
        with prints:
            for line in iter(partial(prints.readline, 4096), b""):
                if left > 0:
                    left -= len(line)
                    self._last_printed = printable(line.decode(errors="replace")).rstrip()
                    rest = "" if left > 0 else "(What else the method prints is dropped.)\n"
                    sys.stderr.write(f"{self._last_printed}\n{rest}")


def start_server() -> Transport:
    """Start a new Python that serves a method."""
    return Transport(run_command([sys.executable, *SERVE]), supervised=False)


def start_supervisor() -> Transport:
    """Start a supervisor. It may be a copy of this process, so do this before loading any data."""
    # A copy has torch already, which a new Python would take seconds to import.
    if start_method() == "fork":
        return Transport(_fork_supervisor(), supervised=True)
    return Transport(run_command([sys.executable, *SUPERVISOR]), supervised=True)


def run_command(command: Sequence[str]) -> Child:
    """Start a command that takes requests on stdin, and replies on stdout."""
    pipe = subprocess.PIPE
    process = psutil.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
    streams = cast(list[IO[bytes]], [process.stdin, process.stdout, process.stderr])
    return Child(process, *streams)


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
