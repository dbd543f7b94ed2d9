"""Calls a method in this process."""

import sys
import traceback
from bdb import BdbQuit
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from consolibench.core.errors import CannotFitError, MethodError, one_line
from consolibench.core.generators import seed_generators
from consolibench.core.lazy import resolve
from consolibench.core.opened_files import FileWatcher, Stamp
from consolibench.execution.learners.file_guard import FileGuard
from consolibench.execution.learners.importer import (
    import_method,
    install_importer,
    remove_importer,
)
from consolibench.execution.learners.native_files import native_opens_audited
from consolibench.parsing.methods import Code
from consolibench.parsing.sources import BASELINES, ENTRY
from consolibench.records.record import Cost


class LocalLearner:
    """Implements `Learner` for a method in this process. `serve` uses one behind the proxy too.

    With a `guard`, the method cannot read a file that it wrote before a `reset`.
    """

    def __init__(
        self, code: Code, params: Mapping[str, Any], guard: FileGuard | None = None
    ) -> None:
        self._code, self._guard = code, guard
        self._paths = {file.path for file in code.source.files.values()}
        self._paths |= {origin for _, origin, *_ in code.source.files[ENTRY].excerpts}
        self._params = {k: tuple(v) if isinstance(v, list) else v for k, v in params.items()}
        self._device = "cpu"
        settings = [value for value in params.values() if isinstance(value, str)]
        folder = Path(code.source.files[ENTRY].path).parent
        self._watcher = FileWatcher(folder, [*code.source.strings, *settings], self._paths)
        self._opens_natively = "safetensors" in code.source.libraries
        self.versions: dict[str, str] = {}
        self.reset()

    def call(self, name: str, /, *arguments: object) -> Any:
        method = self._method
        with self._running_method(name):
            return getattr(method, name)(*self._on_device(arguments))

    def delegate(self, function: str, /, *arguments: object) -> Any:
        return resolve(function)(self, *self._on_device(arguments))

    def place(self, device: str) -> None:
        if device != self._device:
            self._device = device
            self.reset()  # the method's file may make tensors as it is imported

    def seed(self, seed: int) -> None:
        seed_generators(seed)

    def snapshot(self) -> None:
        method = self._method
        with self._running_method("copying the method's state (detach the tensors that it keeps)"):
            self._snapshot = method.snapshot()

    def restore(self) -> None:
        with self._running_method("restore"):
            self._method.restore(self._snapshot)

    def reset(self) -> None:
        vars(self).pop("_method", None)
        self._snapshot = None
        if self._guard:
            self._guard.start_night()
        self.seed(0)  # the method's file may draw random numbers as it is imported
        with self._running_method("importing the method"):
            self._class = import_method(self._code)

    def guard_files(self, reason: str, marks: str | None = None) -> None:
        self._guard = self._guard or FileGuard(reason, marks)

    def opened_files(self) -> dict[str, Stamp]:
        return self._watcher.opened()

    def written_files(self) -> list[str]:
        """Return the files that the method has written, which a later process must not count."""
        return self._watcher.written()

    def spent(self) -> Cost:
        return Cost()

    def close(self) -> None:
        """Do nothing, since there is no process to end."""

    @cached_property
    def _method(self) -> Any:
        # Made on first use, so that what `__post_init__` draws comes after the harness's seed.
        with self._running_method("creating the method"):
            return self._class(**self._params)

    def _on_device(self, arguments: tuple[object, ...]) -> Any:
        return arguments if self._device == "cpu" else _to_device(arguments, self._device)

    @contextmanager
    def _running_method(self, what: str) -> Iterator[None]:
        """Run the block on the device, and turn its errors into a `MethodError` about `what`."""
        try:
            # A default device slows every call of torch a little, so the CPU goes without.
            with (
                nullcontext() if self._device == "cpu" else torch.device(self._device),
                self._guard.watching() if self._guard else nullcontext(),
                native_opens_audited() if self._opens_natively else nullcontext(),
                self._watcher.watching(),
            ):
                yield
        except CannotFitError:
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if frame.filename in self._paths]
            where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
            # In Python 3.14, quitting pdb calls `sys.exit` instead of raising `BdbQuit`.
            if isinstance(error, BdbQuit) or frames[-1].name == "do_quit":
                advice = "remove it, or stop there with `bench run --debug`"
                raise MethodError(f"{what} reached a breakpoint{where}; {advice}") from BdbQuit()
            kind = type(error).__name__
            message = f"{what} raised {kind}: {one_line(error)}{where}"
            if "doesn't support float64" in message:  # as torch says of Apple's MPS
                message += "; run this method with --device cpu"
            raise MethodError(message) from error


class GuestLearner(LocalLearner):
    """Calls a method within a user's program, whose own modules may have the same names.

    The method's modules stand in for those only during a call.
    """

    def __init__(
        self, code: Code, params: Mapping[str, Any], guard: FileGuard | None = None
    ) -> None:
        self._modules: dict[str, ModuleType] = {}
        super().__init__(code, params, guard)

    @contextmanager
    def _running_method(self, what: str) -> Iterator[None]:
        names = [name for name in self._code.source.files if not name.startswith(BASELINES)]
        theirs = {name: sys.modules.pop(name) for name in names if name in sys.modules}
        sys.modules.update(self._modules)
        install_importer(self._code.source)
        try:
            with super()._running_method(what):
                yield
        except MethodError as error:
            if isinstance(error.__cause__, BdbQuit):  # here there was a debugger, and it was quit
                raise BdbQuit from None
            raise
        finally:
            self._modules = {name: sys.modules.pop(name) for name in names if name in sys.modules}
            sys.modules.update(theirs)
            remove_importer()


def guarded_guest(code: Code, params: Mapping[str, Any]) -> GuestLearner:
    """Return a `GuestLearner` for a method that must keep nothing in files across a `reset`."""
    return GuestLearner(code, params, FileGuard())


def _to_device(value: Any, device: str) -> Any:
    if isinstance(value, torch.Tensor | torch.nn.Module):
        return value.to(device)
    if isinstance(value, list | tuple):
        rebuild = getattr(value, "_make", type(value))  # a named tuple has `_make`
        return rebuild(_to_device(item, device) for item in value)
    if isinstance(value, Mapping):
        return {key: _to_device(item, device) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        held = {
            field.name: _to_device(getattr(value, field.name), device) for field in fields(value)
        }
        return replace(value, **held)
    return value
