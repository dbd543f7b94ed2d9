"""Stops a method outside a container from keeping state in files, where no budget counts it.

A *night* is the time between two calls of `reset`, as in one step of a continual task.

An audit hook sees each file that the method opens. A file that it writes gets a *mark* in the
cache, and only the night that wrote it may read it. Marks outlive the run, so a later run cannot
resume from the file either. A mark lapses when anything else changes the file.

No file of the user's is changed or deleted, and writing is never refused, so logs work. This
catches honest mistakes, such as a checkpoint. Only a container stops a method that means to cheat.
"""

import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from stat import S_ISREG
from types import FrameType
from typing import Any
from urllib.parse import unquote, urlsplit

from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace
from consolibench.execution.learners import native_files

_BEING_WRITTEN = ""  # the text of a mark until the call that writes the file has returned

_ABOUT_NIGHTS = (
    "was written by an earlier night or run, and only the memory may survive a night; return its "
    "contents from consolidate, or if it is fixed data, make it outside of a run"
)

_active: list["FileGuard"] = []


class FileGuard:
    """Refuses to let a night read a file that another night wrote. A test counts as a night.

    Args:
        reason: The words that follow the file's path in a refusal.
        marks: The folder of the marks. By default it is in the cache.
    """

    def __init__(self, reason: str = _ABOUT_NIGHTS, marks: str | None = None) -> None:
        self._reason = reason
        self._marks = Path(marks or Workspace.locate().cache / "written-by-methods")
        # For each file that tonight may have written, its last version that no method wrote.
        self._written: dict[Path, str | None] = {}
        self._readable: set[Path] = set()  # those of them that hold nothing of another night
        self._refusal: PermissionError | None = None
        _install_hook()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Watch the block. A refusal is raised from it, even if the method has caught it."""
        with native_files.native_opens_audited():
            _active.append(self)
            try:
                yield
            finally:
                _active.remove(self)
                self._update_marks()
                if refusal := self._refusal:
                    self._refusal = None
                    raise refusal

    def start_night(self) -> None:
        """Count all that has been written so far as another night's."""
        self._update_marks()
        self._written.clear()
        self._readable.clear()

    def on_open(self, name: str, flags: int) -> None:
        """Check and note a file that is about to be opened with these flags of `os.open`."""
        path = Path(os.path.realpath(name))
        if self._marks in path.parents:
            return
        access = flags & os.O_ACCMODE
        starts_empty = bool(flags & os.O_TRUNC) or _version(path) is None
        is_foreign = not starts_empty and self._is_of_another_night(path)
        if is_foreign and access != os.O_WRONLY:
            self._refusal = PermissionError(f"{path} {self._reason}")
            raise self._refusal
        if access != os.O_RDONLY and not _is_a_librarys_own(name):
            self._note_writing(path, is_readable=not is_foreign)
            if starts_empty:  # at once, since a run beside this one may use the same path
                self._set_mark(path, _BEING_WRITTEN)

    def on_rename(self, source: str, target: str) -> None:
        """Let the marks of a file, or of a folder's files, follow them to their new name."""
        old, new = Path(os.path.realpath(source)), Path(os.path.realpath(target))
        for path in old.rglob("*") if old.is_dir() else [old]:
            if self._is_marked(path):
                moved = new / path.relative_to(old)
                self._note_writing(moved, is_readable=path in self._readable)
                self._set_mark(moved, _BEING_WRITTEN)

    def _note_writing(self, path: Path, *, is_readable: bool) -> None:
        self._written.setdefault(path, None if self._is_marked(path) else _version(path))
        if is_readable:
            self._readable.add(path)
        else:
            self._readable.discard(path)

    def _is_of_another_night(self, path: Path) -> bool:
        return path not in self._readable and self._is_marked(path)

    def _is_marked(self, path: Path) -> bool:
        try:
            return self._mark_of(path).read_text() in (_BEING_WRITTEN, _version(path))
        except FileNotFoundError:
            return False

    def _update_marks(self) -> None:
        for path, before in self._written.items():
            version = _version(path)
            if version is None or version == before:
                self._mark_of(path).unlink(missing_ok=True)
            else:
                self._set_mark(path, version)

    def _set_mark(self, path: Path, version: str) -> None:
        self._marks.mkdir(parents=True, exist_ok=True)
        self._mark_of(path).write_text(version)

    def _mark_of(self, path: Path) -> Path:
        return self._marks / digest(str(path))


def _version(path: Path) -> str | None:
    """Return a text that changes whenever a file does, or None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return f"{status.st_mtime_ns} {status.st_size}" if S_ISREG(status.st_mode) else None


@cache
def _install_hook() -> None:
    sys.addaudithook(_on_event)  # a hook cannot be removed, so all guards share one


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _active:
        return
    if event == "open" and not isinstance(arguments[0], int):
        _active[-1].on_open(os.fsdecode(arguments[0]), arguments[2])
    elif event == "os.rename":
        _active[-1].on_rename(os.fsdecode(arguments[0]), os.fsdecode(arguments[1]))
    elif event == "sqlite3.connect":
        database = os.fsdecode(arguments[0])
        if database.startswith("file:"):
            database = unquote(urlsplit(database).path)
        _active[-1].on_open(database, os.O_RDWR)


def _is_a_librarys_own(name: str) -> bool:
    """Return whether the file that is being opened is a library's own, such as its cache.

    It is if the method did not give the library that path, and the path contains "cache" or the
    library's name, as those of `torch.compile`, matplotlib and MLflow do.
    """
    path = str(Path(name).absolute())
    if "__pycache__" in path:
        return True
    frames = list(_library_frames())
    if not frames or any(path.startswith(given) for given in _paths_given_to(frames[-1])):
        return False
    libraries = {_package_of(frame) for frame in frames} - sys.stdlib_module_names
    chosen = path.removeprefix(f"{Path.cwd()}{os.sep}").lower()  # the user named the working folder
    return any(word in chosen for word in ("cache", *libraries))


def _library_frames() -> Iterator[FrameType]:
    """Yield the running functions of libraries, from the innermost to the one the method called."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_globals.get("__name__") not in (__name__, native_files.__name__):
            package, folders = _package_of(frame), Path(frame.f_code.co_filename).parts
            is_installed = "site-packages" in folders or "dist-packages" in folders
            is_library = is_installed or package in sys.stdlib_module_names
            if not is_library or package.startswith("consolibench"):
                return
            yield frame
        frame = frame.f_back


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _paths_given_to(frame: FrameType) -> Iterator[str]:
    """Yield each argument of a running function that could be a path, made absolute."""
    call = inspect.getargvalues(frame)
    values = [call.locals.get(name) for name in call.args]
    values += call.locals.get(call.varargs or "", ())
    values += call.locals.get(call.keywords or "", {}).values()
    for value in values:
        if isinstance(value, str | Path) and value:
            yield str(Path(value).absolute())
