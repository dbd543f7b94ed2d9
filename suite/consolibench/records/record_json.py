"""Reads a record from its JSON. One that cannot be read is named in a warning, and passed over."""

import logging
from pathlib import Path

from pydantic import ValidationError

from consolibench.core.errors import describe_invalid, one_line
from consolibench.records.record import Record

log = logging.getLogger(__name__)


def read_record(path: Path) -> Record | None:
    """Return the record in a `record.json`, or warn and return None if it cannot be read."""
    text = read_or_warn(path)
    return None if text is None else parse_record(text, str(path))


def parse_record(text: bytes, place: str) -> Record | None:
    """Return the record in a text, or None with a warning that names the text's `place`."""
    try:
        return Record.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"] == ("format",) and isinstance(fault["input"], int) and fault["input"] > 1:
            log.warning("Skipped %s, which is of a newer format; upgrade consolibench.", place)
        else:
            log.warning("Skipped %s, which is not a record: %s.", place, describe_invalid(error))
        return None


def read_or_warn(path: Path) -> bytes | None:
    """Return the content of a file, or warn and return None if it cannot be opened."""
    try:
        return path.read_bytes()
    except OSError as error:
        warn_skipped(path, error)
        return None


def warn_skipped(path: Path, error: Exception) -> None:
    """Say why a file is left out."""
    log.warning("Skipped %s: %s.", path, one_line(error))
