"""Keeps, beside a run's record, the user's files that its method read, and tells if they changed.

They are not in the record, which holds no paths. A path starts from the run's folder of runs, so
that a project can be moved or copied.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from consolibench.core.hashing import digest, file_digest
from consolibench.core.opened_files import Stamp, stamp_of
from consolibench.records.record import Record
from consolibench.records.store import RunFiles

INPUTS = ".inputs.json"

_EDITED = "edited during the run"


class _Input(BaseModel):
    stamp: Stamp  # while this is the same, the file need not be read again
    content: str | None  # a hash, or None if the method looked for it in vain


_Inputs = dict[str, _Input]


def describe_inputs(opened: Mapping[str, Stamp], out: Path) -> dict[str, bytes]:
    """Return the file to save with a run in `out`, by its name, if its method has read any."""
    inputs = {}
    for path, stamp in opened.items():
        is_as_read = stamp_of(path) == stamp
        found = _Input(stamp=stamp, content=_content(Path(path)) if is_as_read else _EDITED)
        inputs[os.path.relpath(path, out)] = found
    return {INPUTS: TypeAdapter(_Inputs).dump_json(inputs)} if inputs else {}


def inputs_differ(files: RunFiles) -> bool:
    """Return whether a file that the run's method read has changed or gone since."""
    return any(now != then for then, now in _contents(files))


def as_earlier_if_edited(record: Record, files: RunFiles) -> Record:
    """Return the record as one of another version of its method, if a file that it read differs.

    A file that has gone may be on a disk that is not here, and says nothing.
    """
    contents = _contents(files)
    if all(now in (then, None) for then, now in contents):
        return record
    version = digest([record.provenance.method_version, sorted(str(then) for then, _ in contents)])
    update = {"method_code": version, "method_source": version}
    return record.model_copy(update={"provenance": record.provenance.model_copy(update=update)})


def _contents(files: RunFiles) -> list[tuple[str | None, str | None]]:
    """Return the hash of each input when it was read, and its hash now."""
    if files.line:  # a packed run has none
        return []
    contents = []
    for noted, then in (files.load(INPUTS, _Inputs) or {}).items():
        path = Path(os.path.normpath(files.path.parents[2] / noted))
        is_untouched = then.stamp is not None and then.stamp == stamp_of(path)
        contents.append((then.content, then.content if is_untouched else _content(path)))
    return contents


def _content(path: Path) -> str | None:
    """Return a hash of a file, or of the names that a pattern matches, or None if there is none."""
    if path.stem == "*":
        names = sorted(match.name for match in path.parent.glob(path.name))
        return digest(names) if names else None
    with suppress(OSError):
        if stamp := stamp_of(path):
            return _digest_once(path, *stamp)
    return None


@lru_cache(10_000)
def _digest_once(path: Path, size: int, changed_at: int) -> str:
    return file_digest(path)
