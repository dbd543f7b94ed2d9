"""Calls a method in another process, through the same interface as one in this process.

Nothing from that process is trusted: its replies, progress reports and prints are limited in size.
"""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import partialmethod
from typing import Any

import torch

from consolibench.core import progress
from consolibench.core.errors import CannotFitError, MethodError, one_line
from consolibench.core.opened_files import Stamp
from consolibench.execution.learners import wire
from consolibench.execution.learners.transport import Transport, start_server
from consolibench.parsing.methods import Code
from consolibench.records.record import Cost

MAX_HISTORY_BYTES = 1 << 24


class ProxyLearner:
    """Implements `Learner` by sending each call over a `transport`, by default to a new Python.

    The method's source travels in a message, so the other end needs no files of ours. If it
    `forgets_on_reset`, `reset` ends the method's process, and the next call loads the method anew.
    """

    def __init__(
        self, code: Code, params: Mapping[str, Any], transport: Transport | None = None
    ) -> None:
        self._method = asdict(code.source)["files"], code.class_name, params
        self._transport = transport or start_server()
        self._device, self._is_loaded = "cpu", True
        self._history_bytes = 0
        self._has_started = False
        self._awaits_reply = False
        # A container's CPU time when this job began, and what the job has cost there since.
        self._earlier_seconds = 0.0
        self._spent = Cost()
        # The files that any process of the method has read, and those that any has written.
        self._opened: dict[str, Stamp] = {}
        self._written: set[str] = set()
        try:
            # None of the method's code has run yet, so this reply can be trusted.
            its_torch, self._has_started = self._request("start"), True
            self.versions = {} if its_torch == torch.__version__ else {"method_torch": its_torch}
            self.spent()
            self._request("load", *self._method)
        except BaseException:
            self.close()
            raise

    def _request(self, operation: str, *arguments: object) -> Any:
        """Have the `LocalLearner` at the other end call its `operation`, and return the result."""
        if not self._is_loaded:
            self._is_loaded = True
            self._request("load", *self._method)
            self._request("place", self._device)
        self._awaits_reply = True
        with suppress(BrokenPipeError):  # reading the reply says why
            wire.send(self._transport.requests, [operation, torch.is_grad_enabled(), *arguments])
        return self._reply()

    call = partialmethod(_request, "call")
    delegate = partialmethod(_request, "delegate")
    seed = partialmethod(_request, "seed")
    snapshot = partialmethod(_request, "snapshot")
    restore = partialmethod(_request, "restore")

    def place(self, device: str) -> None:
        self._request("place", device)
        self._device = device

    def reset(self) -> None:
        if self._transport.forgets_on_reset:
            self._note_files()
            self._ask_supervisor(ends_the_method=True)
            self._is_loaded = False
        else:
            self._request("reset")

    def guard_files(self, reason: str) -> None:
        self._request("guard_files", reason, self._transport.marks_folder)

    def opened_files(self) -> dict[str, Stamp]:
        self._note_files()
        return {path: stamp for path, stamp in self._opened.items() if path not in self._written}

    def spent(self) -> Cost:
        if self._transport.is_container:  # on this machine, the worker's own clocks see it all
            self._ask_supervisor(ends_the_method=False)
        return self._spent

    def close(self) -> None:
        is_emptied = False
        try:
            if self._transport.is_container and not self._awaits_reply:
                with suppress(MethodError):
                    self._ask_supervisor(ends_the_method=True)
                    is_emptied = True
        finally:
            self._transport.close(is_emptied=is_emptied)

    def _note_files(self) -> None:
        if self._is_loaded and not self._transport.is_container:
            self._opened = self._request("opened_files") | self._opened  # the first stamp counts
            self._written.update(self._request("written_files"))

    def _ask_supervisor(self, *, ends_the_method: bool) -> None:
        """Send a mark, and note the cost that a container's supervisor gives in its answer."""
        mark, self._awaits_reply = wire.Mark(secrets.randbits(63), ends_the_method), True
        with suppress(BrokenPipeError):  # reading the reply says why
            wire.send_mark(self._transport.requests, mark)
        match self._reply():
            case [mark.number, [float(seconds), float(peak)]]:
                self._earlier_seconds = self._earlier_seconds or seconds
                self._spent = Cost(
                    cpu_seconds=seconds - self._earlier_seconds,
                    peak_memory_mb=max(peak, self._spent.peak_memory_mb),
                )
            case [mark.number, None]:
                if self._transport.is_container:
                    raise MethodError("its container could not be metered, which needs cgroups")
            case _:
                self._awaits_reply = True
                raise MethodError("the method sent a reply that nothing had asked for")

    def _reply(self) -> Any:
        """Return the next reply, and pass on progress events until it comes."""
        try:
            while True:
                match wire.receive(self._transport.replies, limit=self._transport.reply_limit):
                    case ["value", value]:
                        self._awaits_reply = False
                        return value
                    case ["event", event]:
                        self._publish(progress.Event.model_validate(event))
                    case ["error", str(message), str(traceback)]:
                        failure = MethodError(message)
                        failure.add_note(traceback)
                        raise failure
                    case ["declined", str(reason)]:
                        self._awaits_reply = False
                        raise CannotFitError(reason)
                    case _:
                        raise ValueError("it is neither a value, an event nor an error")
        except EOFError as error:
            ending = self._transport.describe_end(has_started=self._has_started)
            raise MethodError(f"the method's process {ending}") from error
        except ValueError as error:
            raise MethodError(f"the method sent a malformed reply ({one_line(error)})") from error

    def _publish(self, event: progress.Event) -> None:
        self._history_bytes += sum(len(name) + 100 for name in event.row)  # roughly, in memory
        if self._history_bytes > MAX_HISTORY_BYTES:
            raise MethodError(f"it reported more than {MAX_HISTORY_BYTES >> 20} MiB of history")
        progress.publish(event)
