"""Checks that a submission's folder holds only its records and a little text to review."""

from collections.abc import Iterator
from pathlib import Path

from consolibench.core.errors import UsageError, printable
from consolibench.records import packed_files
from consolibench.records.store import RECORD

RECORDS = "records"

MAX_TEXT_BYTES = 1 << 16
MAX_RECORDS_BYTES = 1 << 22
MAX_ENTRIES = 5000
MAX_DEPTH = 8

_SUFFIXES = (".py", ".yaml", ".md", ".txt", "")


def refuse_links(folder: Path) -> None:
    """Refuse a folder with a link, through which a method could get any file of this machine."""
    for path in _entries(folder):
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise _refusal(path, "is a link or a device; put the file itself there")


def require_reviewable(folder: Path) -> None:
    """Refuse a folder with binary or large files, which could hide weights or labels."""
    text = records = 0
    for path in filter(Path.is_file, _entries(folder)):
        holds_records = path.name == RECORD or path.suffix == packed_files.PLAIN
        if is_record := holds_records and path.is_relative_to(folder / RECORDS):
            if (records := records + path.stat().st_size) > MAX_RECORDS_BYTES:
                limit = f"{MAX_RECORDS_BYTES >> 20} MiB"
                raise _refusal(folder / RECORDS, f"is over {limit}; submit fewer")
        elif (text := text + path.stat().st_size) > MAX_TEXT_BYTES:
            limit = f"{MAX_TEXT_BYTES >> 10} KiB"
            raise _refusal(path, f"takes the submission past {limit}; include no weights or data")
        if not (is_record or path.suffix.lower() in _SUFFIXES) or not _is_text(path):
            raise _refusal(path, "is not code or prose in UTF-8; include no weights or data")


def _entries(folder: Path) -> Iterator[Path]:
    """Yield all that a folder holds but stray files, without following links."""
    pending, count = [folder], 0
    while pending:
        for path in sorted(pending.pop().iterdir()):
            count += 1
            if count > MAX_ENTRIES or len(path.relative_to(folder).parts) > MAX_DEPTH:
                fault = f"is over {MAX_ENTRIES:,} files, or {MAX_DEPTH} folders deep"
                raise _refusal(folder, fault)
            if path.is_symlink() or path.is_dir() or not _is_stray(path):
                yield path
            if path.is_dir() and not path.is_symlink():
                pending.append(path)


def _is_stray(path: Path) -> bool:
    """Return whether Python or macOS has left a file. Such files never enter a method's source."""
    return path.match("__pycache__/*.pyc") or path.name == ".DS_Store"


def _is_text(path: Path) -> bool:
    try:
        return "\0" not in path.read_bytes().decode()
    except UnicodeDecodeError:
        return False


def _refusal(path: Path, fault: str) -> UsageError:
    return UsageError(f"{printable(str(path))} {fault}.")
