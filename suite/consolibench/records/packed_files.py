"""Reads and rewrites packed files, which have one record on each line.

Submitted ones are plain text, so that they can be reviewed. Published ones are many, and are
compressed with gzip to a quarter of their size.
"""

import codecs
import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from consolibench.core.errors import UsageError, one_line
from consolibench.core.folders import write_atomically
from consolibench.records.record import Record
from consolibench.records.record_json import parse_record, warn_skipped

PLAIN, COMPRESSED = ".jsonl", ".jsonl.gz"
_UNREADABLE = (OSError, EOFError, zlib.error)

Line = tuple[bytes, Record | None]  # with its record, if it can be read


def places(folder: Path, method: str) -> list[Path]:
    """Return where a method's plain and its compressed file belong, in the folder of a task."""
    return [folder / f"{method}{ending}" for ending in (PLAIN, COMPRESSED)]


def find(root: Path, task: str, method: str) -> list[Path]:
    """Return the packed files of a task and a method. Either may be "*"."""
    paths = (p for ending in (PLAIN, COMPRESSED) for p in root.glob(f"{task}/{method}{ending}"))
    return sorted(path for path in paths if not path.name.startswith("."))  # as macOS leaves


def runs(path: Path) -> Iterator[tuple[bytes, Record]]:
    """Yield the lines that are records, with them. What cannot be read is named in a warning."""
    try:
        yield from ((line, record) for line, record in _lines(path) if record)
    except _UNREADABLE as error:
        warn_skipped(path, error)


def rewrite(path: Path, unwanted: Callable[[Record], bool], added: Sequence[bytes] = ()) -> None:
    """Drop the `unwanted` runs from a packed file, and add lines. An empty file is deleted."""
    try:
        before = list(_lines(path)) if path.exists() else []
    except _UNREADABLE as error:  # to go on would lose its runs
        raise UsageError(f"Cannot read {path} ({one_line(error)}); restore or move it.") from error
    after = [*(line for line, record in before if not (record and unwanted(record))), *added]
    if not after:
        path.unlink()
    elif after != [line for line, _ in before]:
        text = b"".join(line + b"\n" for line in after)
        write_atomically(path, gzip.compress(text, mtime=0) if _is_compressed(path) else text)


def compress(path: Path) -> None:
    """Move a plain file's lines to its compressed one, where they replace runs with their ids."""
    if not _is_compressed(path):
        moved = list(_lines(path))
        ids = {record.id for _, record in moved if record}
        if moved:
            rewrite(path.with_suffix(COMPRESSED), lambda r: r.id in ids, [ln for ln, _ in moved])
        path.unlink()


def _is_compressed(path: Path) -> bool:
    return path.name.endswith(COMPRESSED)


def _lines(path: Path) -> Iterator[Line]:
    """Yield each line that is not blank."""
    text = gzip.decompress(path.read_bytes()) if _is_compressed(path) else path.read_bytes()
    for number, line in enumerate(text.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        if line.strip():
            yield line, parse_record(line, f"{path}, line {number}")
