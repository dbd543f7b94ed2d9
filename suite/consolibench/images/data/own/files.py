"""Finds the files of a user's data, and separates them from the other files around them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from consolibench.core.errors import UsageError
from consolibench.core.workspace import Workspace
from consolibench.family.data import locate
from consolibench.images.data.schemas import Own, OwnImages

MAX_FILES = 2_000_000
MAX_DEPTH = 10

PICTURES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".avif",
    ".ppm",
    ".pgm",
    ".pbm",
)
# If a folder holds several of these kinds of file, the first kind is the data.
_KINDS_OF_IMAGES = ((".parquet",), (".npz",), PICTURES)
_KINDS_OF_TRACES = ((".npz",), (".csv", ".tsv"), (".txt",))


@dataclass(frozen=True)
class FileSet:
    """The data files under one path of the task file, and the other files that are there."""

    root: Path
    files: list[Path]
    unused: list[Path]


def find_files(data: Own, workspace: Workspace) -> tuple[FileSet, FileSet | None]:
    """List the files of the data, and those under `test:` if it is given. None is opened."""
    kinds = _KINDS_OF_IMAGES if isinstance(data, OwnImages) else _KINDS_OF_TRACES
    root = locate(data.path, workspace)
    test_root = locate(data.test, workspace) if data.test else None
    return _select(root, kinds, test_root), _select(test_root, kinds) if test_root else None


def _select(
    root: Path, kinds: tuple[tuple[str, ...], ...], excluded: Path | None = None
) -> FileSet:
    """Choose the one kind of file under `root` that is the data, skipping the `excluded` path."""
    found = [path for path in _walk(root) if not (excluded and path.is_relative_to(excluded))]
    by_kind = {kind: [path for path in found if path.suffix.lower() in kind] for kind in kinds}
    # A table beside thousands of pictures is not the data, nor is a preview beside a table.
    pictures = by_kind.get(PICTURES, [])
    files = pictures if len(pictures) > 100 else next(filter(None, by_kind.values()), [])
    if not files:
        accepted = ("pictures in class folders" if k is PICTURES else k[0] for k in kinds)
        raise UsageError(f"{root} holds no data of a kind that can be read: {', '.join(accepted)}.")
    return FileSet(root, files, sorted({*found} - {*files}))


def _walk(root: Path) -> Iterator[Path]:
    """Yield all files, except the hidden ones of file managers, archivers and notebooks."""
    if root.is_file():
        yield root
    count = 0
    for folder, folders, names in os.walk(root, followlinks=True, onerror=_raise_unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        count += len(names)
        if count > MAX_FILES or len(Path(folder).relative_to(root).parts) > MAX_DEPTH:
            raise UsageError(
                f"{root} is beyond the limit of {MAX_FILES:,} files, {MAX_DEPTH} folders deep; "
                "name the folder that holds the data alone."
            )
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if not path.exists():
                raise UsageError(f"{path} is a link that leads nowhere; mend it or remove it.")
            yield path


def _raise_unreadable(error: OSError) -> None:
    if not isinstance(error, NotADirectoryError):
        raise UsageError(f"Cannot read the folder {error.filename}: {error.strerror}.")
