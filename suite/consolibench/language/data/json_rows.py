"""Reads JSON objects from a file: one to a line, spread over lines, or in a list."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from consolibench.core.errors import UsageError, one_line

MAX_BYTES = 4 << 30
MAX_CHARACTERS = 1_000_000  # of a field

# Numbers stay as the text that was typed, and a line break inside a string is accepted.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
_NOT_A_SEPARATOR = re.compile(r"[^\s,\[\]\ufeff]")


def read_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object of the file, after the number of the line on which it starts."""
    text, position, line = _text(path), 0, 1
    while found := _NOT_A_SEPARATOR.search(text, position):
        start = found.start()
        line += text.count("\n", position, start)
        if text[start] != "{":
            raise UsageError(
                f"Line {line} of {path} is not a JSON object; each line should be like "
                '{"question": "…", "answer": "…"}.'
            )
        try:
            row, position = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            fault = error.msg.removesuffix(" at").removesuffix(" starting")
            raise UsageError(
                f"Line {error.lineno} of {path} is not JSON ({fault}); mend it."
            ) from error
        except RecursionError as error:
            raise UsageError(f"Line {line} of {path} nests too deeply to be read.") from error
        yield line, row
        line += text.count("\n", start, position)


def checked_text(value: object, role: str, where: str) -> str:
    """Return a field as text with plain line ends. Errors name its `role` and `where` it is."""
    if not isinstance(value, str | bool):
        raise UsageError(f"{where} has neither text nor a number as its {role}; write it as text.")
    text = str(value).replace("\r\n", "\n")
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{where} has a {role} beyond the limit of {MAX_CHARACTERS:,} characters.")
    if text != text.encode(errors="replace").decode():
        raise UsageError(f"{where} has half of a surrogate pair in its {role}; remove it.")
    return text


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB.")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {one_line(error)}.") from error
