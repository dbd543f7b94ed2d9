"""Calls a method in another process, through the same interface as one in this process.

Nothing from that process is trusted: its replies, progress reports and prints are limited in size.
"""

import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial, partialmethod
from typing import IO, Any, cast

import torch

from consolibench.core import progress
from consolibench.core.errors import CannotFitError, MethodError, one_line, printable
from consolibench.core.opened_files import Stamp
from consolibench.execution.learners import wire
from consolibench.execution.processes import describe_exit
from consolibench.parsing.methods import Code
from consolibench.records.record import Cost

SERVE = ("-P", "-m", "consolibench.execution.learners.serve")
SUBPROCESS = (sys.executable, *SERVE)

MAX_PRINTED_BYTES = 1 << 18
MAX_HISTORY_BYTES = 1 << 24

_GRACE_SECONDS = 5


class ProxyLearner:
    """Implements `Learner` over the stdin and stdout of a `command` that runs `serve`.

    The method's source travels in a message, so the command needs no files of ours.
    """

    reply_limit = wire.MAX_TENSOR_BYTES
    _sees_our_files = True
    marks_folder: str | None = None  # for a `FileGuard` that cannot reach the cache

    def __init__(
        self, code: Code, params: Mapping[str, Any], command: Sequence[str] = SUBPROCESS
    ) -> None:
        self._method = asdict(code.source)["files"], code.class_name, params
        self._process = self._start(command)
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._history_bytes, self._last_printed = 0, ""
        self._startup_seconds: float | None = None
        self._relay = threading.Thread(target=self._relay_prints, daemon=True)
        self._relay.start()
        try:
            self._load()
        except BaseException:
            self.close()
            raise

    def opened_files(self) -> dict[str, Stamp]:
        opened: dict[str, Stamp] = self._request("opened_files") if self._sees_our_files else {}
        return opened

    def spent(self) -> Cost:
        return Cost()  # the worker's own clocks count a child process once it has ended

    def close(self) -> None:
        """Kill the process. It has nothing to save, so it gets no time to exit by itself."""
        self._process.kill()
        self._process.wait()
        self._relay.join(1)
        self._replies.close()
        with suppress(BrokenPipeError):
            self._requests.close()

    def _start(self, command: Sequence[str]) -> "subprocess.Popen[bytes]":
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)

    def _load(self) -> None:
        # None of the method's code has run yet, so this reply can be trusted.
        self._startup_seconds, its_torch = self._request("start")
        self.versions = {} if its_torch == torch.__version__ else {"method_torch": its_torch}
        self._request("load", *self._method)

    def _request(self, operation: str, *arguments: object) -> Any:
        """Send one request, and return the reply."""
        with suppress(BrokenPipeError):  # reading the reply says why
            wire.send(self._requests, [operation, torch.is_grad_enabled(), *arguments])
        return self._reply()

    def _reply(self) -> Any:
        """Return the next reply, and pass on progress events until it comes."""
        try:
            while True:
                match wire.receive(self._replies, limit=self.reply_limit):
                    case ["value", value]:
                        return value
                    case ["event", event]:
                        self._publish(progress.Event.model_validate(event))
                    case ["error", str(message), str(traceback)]:
                        failure = MethodError(message)
                        failure.add_note(traceback)
                        raise failure
                    case ["declined", str(reason)]:
                        raise CannotFitError(reason)
                    case _:
                        raise ValueError("it is neither a value, an event nor an error")
        except EOFError as error:
            raise MethodError(f"the method's process {self._describe_end()}") from error
        except ValueError as error:
            raise MethodError(f"the method sent a malformed reply ({one_line(error)})") from error

    def _forward(self, operation: str, *arguments: object) -> Any:
        return self._request(operation, *arguments)  # which a subclass may override

    # The `LocalLearner` in the other process has a function of each of these names.
    call = partialmethod(_forward, "call")
    delegate = partialmethod(_forward, "delegate")
    place = partialmethod(_forward, "place")
    seed = partialmethod(_forward, "seed")
    snapshot = partialmethod(_forward, "snapshot")
    restore = partialmethod(_forward, "restore")
    reset = partialmethod(_forward, "reset")

    def guard_files(self, reason: str) -> None:
        self._request("guard_files", reason, self.marks_folder)

    def _publish(self, event: progress.Event) -> None:
        self._history_bytes += sum(len(name) + 100 for name in event.row)  # roughly, in memory
        if self._history_bytes > MAX_HISTORY_BYTES:
            raise MethodError(f"it reported more than {MAX_HISTORY_BYTES >> 20} MiB of history")
        progress.publish(event)

    def _relay_prints(self) -> None:
        left = MAX_PRINTED_BYTES
        with cast(IO[bytes], self._process.stderr) as prints:
            for line in iter(partial(prints.readline, 4096), b""):
                if left > 0:
                    left -= len(line)
                    self._last_printed = printable(line.decode(errors="replace")).rstrip()
                    rest = "" if left > 0 else "(What else the method prints is dropped.)\n"
                    sys.stderr.write(f"{self._last_printed}\n{rest}")

    def _describe_end(self) -> str:
        """Say why the process stopped answering, in words that can follow "the process"."""
        try:
            code = self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            return "closed its connection"
        if self._startup_seconds is None:
            self._relay.join(1)
            return f"did not start ({self._last_printed.rstrip('.') or describe_exit(code)})"
        return describe_exit(code)
