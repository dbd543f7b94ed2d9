"""Notes which of the user's files a method reads, so that it runs again once one has changed.

Python's audit events tell of every file that Python code opens or imports. A library that opens
files in C or Rust, as h5py does, raises none. So a file that a string in the method names
counts as read too. What the method has written itself is no input, and does not count.
"""

import os
import sys
import sysconfig
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from consolibench.core.workspace import Workspace, bundled

# A file's size and time of change, or None if it does not exist.
Stamp = list[int] | None

_SYSTEM = ("/dev", "/etc", "/proc", "/run", "/sys", "/usr/lib", "/usr/share", "/System")
_LIBRARY_FOLDERS = ("site-packages", "dist-packages", ".dist-info", ".egg-info")
_LONGEST_PATH = 255

_watching: list["FileWatcher"] = []


def stamp_of(path: str | Path) -> Stamp:
    """Return a file's size and time of change, or None if there is no such file."""
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            status = Path(path).stat()
            return [status.st_size, status.st_mtime_ns]
    return None


class FileWatcher:
    """Collects the files that one method reads.

    Args:
        folder: The folder of the method's file.
        strings: The strings in its source and among its settings.
        sources: The paths of its source files, which its code hash covers.
    """

    def __init__(self, folder: Path, strings: Iterable[str], sources: Iterable[str]) -> None:
        _install_hook()
        self._folder, self._start, self._sources = folder, time.time_ns(), set(sources)
        self._named = dict(_files_named(strings, [Path.cwd(), folder]))
        self._read: dict[str, Stamp] = {}
        self._written: set[str] = set()
        self._listed: set[str] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Count what is opened during the block as opened by the method."""
        _watching.append(self)
        try:
            yield
        finally:
            _watching.remove(self)

    def opened(self) -> dict[str, Stamp]:
        """Return the user's files that the method has read, each with its stamp at that time.

        If it has also listed their folder, a pattern such as "/data/*.npy" stands for the listing.
        """
        stamps, foreign = self._named | self._read, _foreign_folders(self._folder)
        paths = stamps.keys() - self.written() - self._sources
        files = {path: stamps[path] for path in paths if _is_users(Path(path), foreign)}
        listed = (Path(path) for path in files if str(Path(path).parent) in self._listed)
        patterns = {_pattern(path) for path in listed if path.suffix != ".py"}
        patterns -= {_pattern(Path(path)) for path in self._written}
        return files | dict.fromkeys(patterns)

    def written(self) -> list[str]:
        """Return the files that the method has written, in Python or through a library."""
        changed = {path for path, stamp in self._named.items() if stamp != stamp_of(path)}
        made = {path for path, stamp in self._read.items() if self._made(path, stamp)}
        return sorted(self._written | (changed - self._read.keys()) | made)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Take note of an audit event that opens a file or lists a folder."""
        if not isinstance(arguments[0], str | bytes | os.PathLike):  # it is open already
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
        if event != "open":
            self._listed.add(path)
        elif arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._written.add(path)
        elif not any(folder in path for folder in _LIBRARY_FOLDERS):
            with suppress(ValueError):
                path = source_from_cache(path)
            if path not in self._read and not Path(path).is_dir():
                self._read[path] = stamp_of(path)

    def _made(self, path: str, stamp: Stamp) -> bool:
        """Return whether the run made the file itself, perhaps through a library such as torch."""
        return stamp[1] >= self._start if stamp else stamp_of(path) is not None


@cache
def _install_hook() -> None:
    events = {"open", "os.listdir", "os.scandir"}

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in events and _watching:
            with suppress(OSError, ValueError):  # the call itself will say what is wrong
                _watching[-1].hear(event, arguments)

    sys.addaudithook(hook)


def _files_named(strings: Iterable[str], roots: list[Path]) -> Iterator[tuple[str, Stamp]]:
    """Yield each data file that a string names, from a root or from a folder that another names."""
    names = [os.path.expanduser(text) for text in strings if 0 < len(text) <= _LONGEST_PATH]  # noqa: PTH111
    folders = {root / name for root in roots for name in names if os.path.isdir(root / name)}  # noqa: PTH112
    for folder in {*roots, *folders}:
        for name in names:
            if not name.endswith(".py") and (stamp := stamp_of(folder / name)):
                yield os.path.normpath(folder / name), stamp


def _foreign_folders(method_folder: Path) -> list[Path]:
    """Return the folders of the system, of Python, of the suite and of programs' caches."""
    hidden = [folder for folder in Path.home().glob(".*") if folder not in method_folder.parents]
    python = [sysconfig.get_path(part) for part in ("stdlib", "platstdlib")]
    suite = [Path(__file__).parents[1], bundled("baselines"), bundled("tasks")]
    return [*map(Path, (*_SYSTEM, *python)), *hidden, *suite, Workspace.locate().cache]


def _is_users(path: Path, foreign: list[Path]) -> bool:
    return not any(map(path.resolve().is_relative_to, foreign))


def _pattern(path: Path) -> str:
    return str(path.with_name(f"*{path.suffix}"))
