"""How child processes start, talk and end, for both the workers and the method proxy."""

import io
import os
import signal
import subprocess
import sys
from bdb import BdbQuit
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, TYPE_CHECKING, NamedTuple, cast

from consolibench.core.errors import UsageError

if TYPE_CHECKING:
    import psutil

WORKER = (sys.executable, "-P", "-m", "consolibench.execution.worker")
# Python's arguments for the two programs that can be at the method's end of the proxy.
SERVE = ("-P", "-m", "consolibench.execution.learners.serve")
SUPERVISOR = ("-P", "-m", "consolibench.execution.learners.supervisor")
IN_CONTAINER = "--in-container"  # the supervisor's one option


class Child(NamedTuple):
    """A child process, with our ends of its pipes."""

    process: "psutil.Process"
    requests: IO[bytes]
    replies: IO[bytes]
    prints: IO[bytes]

    def close_streams(self) -> None:
        """Close the requests and the replies. Whoever reads the prints closes those."""
        self.replies.close()
        with suppress(BrokenPipeError):
            self.requests.close()


def run_command(command: Sequence[str], pass_fds: Sequence[int] = ()) -> Child:
    """Start a command that takes requests on stdin, and replies on stdout."""
    import psutil  # which a method's container lacks

    pipe = subprocess.PIPE
    process = psutil.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, pass_fds=pass_fds)
    streams = cast(list[IO[bytes]], [process.stdin, process.stdout, process.stderr])
    return Child(process, *streams)


def start_method() -> str:
    """Return how a worker makes a process for each work item: "fork", or else "spawn"."""
    chosen = os.environ.get("BENCH_START_METHOD") or (
        "fork" if sys.platform == "linux" else "spawn"
    )
    if chosen not in ("fork", "spawn"):
        raise UsageError(f"BENCH_START_METHOD should be fork or spawn, not {chosen!r}.")
    return chosen


def claim_standard_streams() -> tuple[io.BufferedReader, io.BufferedWriter]:
    """Return private copies of stdin and stdout, for messages from and to the parent.

    From then on `print` writes to stderr and `input` reads nothing, so neither disturbs a message.
    No debugger can be reached either, so `breakpoint()` acts as if one had been quit.
    """
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    if os.environ.get("PYTHONBREAKPOINT") != "0":  # which turns breakpoints off
        sys.breakpointhook = _quit_debugger
    return requests, replies


def _quit_debugger(*_: object, **__: object) -> None:
    raise BdbQuit


def describe_exit(code: int) -> str:
    """Say how a process with this exit code ended, in words that can follow "the process"."""
    if code >= 0:
        return f"exited with code {code}"
    if -code == signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    return f"was stopped by signal {-code} ({signal.strsignal(-code)})"
