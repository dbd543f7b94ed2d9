"""Saves a figure with its numbers, and never over a file that a user has written or edited."""

import hashlib
from pathlib import Path

from consolibench.board.render.formats import rows_as_csv
from consolibench.core.errors import UsageError, one_line
from consolibench.core.folders import require_writable
from consolibench.family.figures import Drawing

_FIGURE_SUFFIXES = (".png", ".pdf")


def save(drawing: Drawing, path: Path) -> list[Path]:
    """Write a figure to `path` and its numbers to a CSV file beside it, and return both paths.

    The figure holds a hash of the numbers, by which the next call knows that it may replace them.
    """
    require_writable(path.parent, "choose another with --output")
    numbers, content = path.with_suffix(".csv"), rows_as_csv(drawing.rows).encode()
    try:
        if numbers.exists() and numbers.read_bytes() != content and not _is_as_saved(numbers):
            raise UsageError(
                f"The figure's numbers would replace {numbers}; move that file, or choose "
                "another --output."
            )
        drawing.figure.savefig(path, dpi=150, metadata={"Keywords": _mark(content)})
        numbers.write_bytes(content)
    except OSError as error:
        message = f"Cannot write {path} ({one_line(error)}); choose another --output."
        raise UsageError(message) from error
    return [path, numbers]


def _is_as_saved(numbers: Path) -> bool:
    """Return whether a CSV file is just what was saved with a figure beside it."""
    mark = _mark(numbers.read_bytes()).encode()
    figures = (numbers.with_suffix(suffix) for suffix in _FIGURE_SUFFIXES)
    return any(figure.is_file() and mark in figure.read_bytes() for figure in figures)


def _mark(numbers: bytes) -> str:
    return f"consolibench-numbers-{hashlib.sha256(numbers).hexdigest()}"
