"""Calls a method that must forget all at each `reset`, in the children of a supervisor."""

import os
import secrets
import subprocess
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import Any

import psutil

from consolibench.core import progress
from consolibench.core.errors import MethodError
from consolibench.core.opened_files import Stamp
from consolibench.execution.learners import wire
from consolibench.execution.learners.proxy import ProxyLearner
from consolibench.execution.learners.supervisor import supervise
from consolibench.execution.processes import start_method
from consolibench.parsing.methods import Code
from consolibench.records.record import Cost

SUPERVISOR = ("-P", "-m", "consolibench.execution.learners.supervisor")

_GRACE_SECONDS = 5


class ForgetfulProxy(ProxyLearner):
    """A `ProxyLearner` whose command is a supervisor, so that `reset` ends the method's process."""

    _ended = Cost()  # of the processes that have ended, as the supervisor counts it
    _opened: Mapping[str, Stamp] = MappingProxyType({})  # by the processes that have ended, too
    _written: frozenset[str] = frozenset()  # likewise
    _is_loaded = True
    _device = "cpu"

    def place(self, device: str) -> None:
        self._request("place", device)
        self._device = device

    def opened_files(self) -> dict[str, Stamp]:
        if self._is_loaded and self._sees_our_files:
            self._opened = {**super().opened_files(), **self._opened}
            self._written = self._written.union(self._request("written_files"))
        return {path: stamp for path, stamp in self._opened.items() if path not in self._written}

    def reset(self) -> None:
        self.opened_files()
        mark = secrets.randbits(63)  # the method never sees it, so cannot answer in its place
        with suppress(BrokenPipeError):  # reading the reply says why
            wire.send_mark(self._requests, mark)
        match self._reply():
            case [int(answered), float(seconds), int(peak)] if answered == mark:
                self._ended = Cost(cpu_seconds=seconds, peak_memory_mb=peak / 2**20)
            case _:
                raise MethodError("the method sent a reply that nothing had asked for")
        self._is_loaded = False

    def _request(self, operation: str, *arguments: object) -> Any:
        if not self._is_loaded:
            self._is_loaded = True
            super()._request("load", *self._method)
            super()._request("place", self._device)
        return super()._request(operation, *arguments)


class ForgetfulLearner(ForgetfulProxy):
    """Implements `Learner` with a supervisor on this machine. Make it before any data is loaded."""

    def __init__(self, code: Code, params: Mapping[str, Any]) -> None:
        super().__init__(code, params, (sys.executable, *SUPERVISOR))

    def close(self) -> None:
        with suppress(BrokenPipeError, subprocess.TimeoutExpired):
            self._requests.close()  # at which the supervisor ends the method's processes
            self._process.wait(_GRACE_SECONDS)
        super().close()

    def _start(self, command: Sequence[str]) -> Any:
        # A copy of this process has torch already, which a new Python would take seconds to import.
        return _ForkedSupervisor() if start_method() == "fork" else super()._start(command)


class _ForkedSupervisor:
    """A supervisor in a copy of this process, with as much of `Popen` as the proxy uses."""

    def __init__(self) -> None:
        (requests, stdin), (stdout, replies), (stderr, prints) = os.pipe(), os.pipe(), os.pipe()
        if (pid := os.fork()) == 0:
            try:
                for ours in (stdin, stdout, stderr):
                    os.close(ours)
                os.dup2(prints, 1)
                os.dup2(prints, 2)
                with progress.unheard():
                    supervise(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"))
            finally:
                traceback.print_exc()
                os._exit(1)
        for theirs in (requests, replies, prints):
            os.close(theirs)
        self.stdin = os.fdopen(stdin, "wb")
        self.stdout, self.stderr = os.fdopen(stdout, "rb"), os.fdopen(stderr, "rb")
        self._process = psutil.Process(pid)

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._process.kill()

    def wait(self, timeout: float | None = None) -> int:
        try:
            return int(self._process.wait(timeout) or 0)
        except psutil.TimeoutExpired as error:
            raise subprocess.TimeoutExpired("the supervisor", error.seconds) from error
