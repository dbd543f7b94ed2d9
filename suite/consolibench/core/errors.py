"""The kinds of failure that a user sees, and the wording that they share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UsageError(Exception):
    """A mistake in what was asked for, such as an unknown name or an unreadable file.

    Args:
        message: One sentence with the cause and the fix.
    """


class MethodError(Exception):
    """A method raised, or broke its contract. The run fails and the others go on."""


class CannotFitError(Exception):
    """Raised by a method that cannot work within the task's budget at all.

    The run is recorded as declined, and the method is listed as lacking that budget.

    Args:
        message: The reason, such as "its smallest network takes 9,000 bytes".
    """


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    """Return the error for a `name` that is not among `choices`. `kind` says what it names."""
    return UsageError(f"Unknown {kind} {name!r}; {suggest(name, choices)}")


def suggest(name: str, choices: Iterable[str]) -> str:
    """Return the end of a sentence that lists the `choices` close to `name`, or else all."""
    known = sorted(choices)
    if near := get_close_matches(name.lower(), known):
        return f"did you mean {' or '.join(near)}?"
    return f"choose from {', '.join(known)}." if known else "there are none."


def one_line(error: BaseException) -> str:
    """Return an exception's message without line breaks or a final stop, to quote it."""
    message = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return " ".join(message.split()).rstrip(".")[:400] or type(error).__name__


def printable(text: str) -> str:
    """Replace control characters, and those that UTF-8 cannot encode, in untrusted text."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def describe_invalid(error: "ValidationError") -> str:
    """Describe the most useful error of a failed validation, as a clause."""
    faults = error.errors(include_url=False)
    # A misspelt key is reported twice, as unknown and as missing: one clause explains both.
    fault = next((f for f in faults if f["type"] == "extra_forbidden"), faults[0])
    where = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        missing = [str(f["loc"][-1]) for f in faults if f["type"] == "missing"]
        near = get_close_matches(str(fault["loc"][-1]).lower(), missing, n=1)
        return f"{where} is not a known key" + (f" (did you mean {near[0]}?)" if near else "")
    if fault["type"] == "missing":
        if isinstance(fault["loc"][-1], int):
            return f"{where.rpartition('.')[0]} has too few values"
        return f"{where} is missing"
    if fault["type"] == "string_pattern_mismatch" and where.endswith("name"):
        return f"{where} may hold only letters, digits, dots, hyphens and underscores"
    if fault["type"] == "value_error":
        return fault["msg"].removeprefix("Value error, ")
    clause = fault["msg"].partition(", unable to parse")[0].partition(" or instance of")[0]
    clause = clause.removeprefix("Input ").removeprefix("String ")
    given = fault["input"]
    if isinstance(given, str | int | float):
        clause += f", not {given!r:.60}"
    return f"{where} {clause}".strip()
