"""Writes folders and files so that they appear whole or not at all, and checks a user's paths."""

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from consolibench.core.errors import UsageError, one_line

MAX_BYTES = 1 << 20  # of a file that a person has written

_NEARLY_FULL = 1 << 20  # free bytes


class DiskFullError(OSError):
    """There is no room for a file. Unlike the system's error, its message says where."""


@contextmanager
def explain_full_disk(target: Path) -> Iterator[None]:
    """Raise a `DiskFullError` that names `target`, if the block fails for lack of room."""
    try:
        yield
    except DiskFullError:
        raise
    except Exception as error:
        code = getattr(error, "errno", None)
        # NumPy and safetensors report a failed write in their own words, without a number.
        if code is None and shutil.disk_usage(_nearest_folder(target)).free < _NEARLY_FULL:
            code = errno.ENOSPC
        if code not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise DiskFullError(code, f"{os.strerror(code)}, for {target}") from error


def _nearest_folder(path: Path) -> Path:
    return next(filter(Path.is_dir, path.absolute().parents))


@contextmanager
def atomic_folder(target: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield a hidden folder to fill, and rename it to `target` once the block succeeds.

    If `target` exists by then, another process did the same work first, and its folder stays
    unless `replace` is set.
    """
    staging = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    retired = staging.with_name(f"{staging.name}.old")
    try:
        with explain_full_disk(target):
            staging.mkdir(parents=True)
            yield staging
            # Without this, a power cut can leave the rename on disk and the files empty.
            for path in filter(Path.is_file, staging.rglob("*")):
                with path.open("rb") as file:
                    os.fsync(file.fileno())
        if replace:
            with suppress(FileNotFoundError):
                target.rename(retired)
        try:
            staging.rename(target)
        except OSError:
            if not target.is_dir():
                raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        shutil.rmtree(retired, ignore_errors=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file, so that a reader finds either all of the old content or all of the new."""
    staging = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with explain_full_disk(path), staging.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)


def require_writable(folder: Path, fix: str) -> None:
    """Create `folder`. If it cannot be written, raise a `UsageError` that ends in `fix`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is a file" if folder.is_file() else one_line(error)
        raise UsageError(f"Cannot write to the folder {folder} ({cause}); {fix}.") from error


def read_small_file(path: Path) -> bytes:
    """Return the content of a user's file. Raise `UsageError` if it is unreadable or too large."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {one_line(error)}.") from error
