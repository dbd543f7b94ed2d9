"""How every family finds, fetches, fingerprints and caches its data.

Data is read once, and kept in the cache under its *fingerprint*: a hash of the examples that is the
same for every faithful copy, whatever its format or order. A small note in the cache says which
fingerprint a set of files gave, so that the files need not be read again to find out. The note also
holds the warnings of that reading, which later commands repeat.
"""

import json
import logging
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

from pydantic import AfterValidator, ValidationInfo

from consolibench.core.cache import build_once, is_complete
from consolibench.core.downloads import before_download
from consolibench.core.errors import UsageError, one_line
from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace, expand_user

log = logging.getLogger(__name__)

T = TypeVar("T")

_FINGERPRINT, _WARNINGS = "fingerprint", "warnings.json"  # the files of a note

_reading: ContextVar[list[str]] = ContextVar("reading")  # the warnings of the files being read
_shown: set[str] = set()  # the warnings that this process has given


class RefusedDataError(UsageError):
    """A user's files are there, but cannot be used as the task file describes them."""


def warn(message: str) -> None:
    """Warn of something in the files being read, now and in each later command that uses them."""
    _reading.get([]).append(message)
    _shown.add(message)
    log.warning("%s", message)


def _beside_the_task_file(path: Path, info: ValidationInfo) -> Path:
    path = expand_user(path)
    return info.context / path if info.context and (info.context / path).exists() else path


# A path in a task file. One that is not beside that file stays relative, for `locate`.
DataPath = Annotated[Path, AfterValidator(_beside_the_task_file)]


def locate(path: Path, workspace: Workspace) -> Path:
    """Return the file or folder that a `DataPath` names, looking in the data folders if need be."""
    for candidate in [path] if path.is_absolute() else [d / path for d in workspace.data_dirs]:
        if candidate.exists():
            return candidate.resolve()
    where = "" if path.is_absolute() else " beside the task file or in --data-dir"
    raise UsageError(f"There is no {path}{where}; correct the path under `data:`.")


def stamp(paths: Iterable[Path]) -> list[tuple[str, int, int, int]]:
    """Return each file's path, size and times: a cheap way to notice that it has changed.

    `cp -p`, rsync and archivers set the time of modification, but cannot set `st_ctime`.
    """
    stats = ((path, path.stat()) for path in paths)
    return [(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats]


class Decoded(NamedTuple):
    """Examples that have been read into memory."""

    fingerprint: str
    save: Callable[[Path], None]  # writes them into an empty folder


@dataclass(frozen=True)
class DataSource:
    """A copy of some data, on this machine or to be downloaded. Making one reads nothing."""

    place: str  # where it is, for messages
    read: Callable[[], Decoded]
    kind: str  # the folder of the cache that keeps such data
    key: object  # plain data that changes whenever `read` would give something else
    workspace: Workspace
    is_own: bool = False  # whether it is a user's own data, and not a published set

    @property
    def status(self) -> str:
        """Where the data is, and whether it has been read."""
        return f"{self.place}, {'cached' if self._note.exists() else 'not read yet'}"

    def load(self, *, again: bool = False) -> Path:
        """Return the data's folder in the cache, which is named after its fingerprint.

        The data is read unless it is there already and not wanted `again`.
        """
        note = self._note
        if not again and (note / _FINGERPRINT).exists() and is_complete(note):
            folder = self.workspace.entry(self.kind, (note / _FINGERPRINT).read_text())
            if is_complete(folder):
                self._repeat_warnings()
                return folder
        self.workspace.require_cache()
        (fingerprint, save), warnings = self._read_with_warnings()

        def write_note(new: Path) -> None:
            (new / _FINGERPRINT).write_text(fingerprint)
            if warnings:
                (new / _WARNINGS).write_text(json.dumps(warnings))

        build_once(folder := self.workspace.entry(self.kind, fingerprint), save)
        build_once(note, write_note, since=time.time())
        return folder

    def _repeat_warnings(self) -> None:
        path = self._note / _WARNINGS
        for message in json.loads(path.read_bytes()) if path.exists() else ():
            if message not in _shown:
                warn(message)

    def _read_with_warnings(self) -> tuple[Decoded, list[str]]:
        warnings: list[str] = []
        token = _reading.set(warnings)
        try:
            return self.read(), warnings
        except UsageError as error:
            if self.is_own:
                raise RefusedDataError(*error.args) from error
            raise
        finally:
            _reading.reset(token)

    @property
    def _note(self) -> Path:
        return self.workspace.entry("copies", digest(self.key))


def fetch(name: str, origin: str | None, download: Callable[[], T], by_hand: str) -> T:
    """Download the data set `name` from `origin`, if there is anywhere to download it from.

    If that fails, raise a `UsageError` that ends in `by_hand`: how to supply the files instead.
    """
    if origin is None:
        raise UsageError(f"Found no copy of {name}; {by_hand}.")
    before_download(name, origin)
    log.info("Found no local copy of %s: downloading it from %s", name, origin)
    try:
        return download()
    except Exception as error:  # libraries pass on whatever their network layers raise
        raise UsageError(f"Could not download {name} ({one_line(error)}); {by_hand}.") from error


def warn_of_altered_copy(name: str, place: str, difference: str) -> None:
    """Tell the user that their copy of a published data set is not the original."""
    log.warning(
        "The copy of %s in %s is not the one that the task records (%s), so its results get a "
        "table of their own, apart from the published board.",
        *(name, place, difference),
    )
