"""Splits what a user gave as a list of tasks or methods."""

import os
from collections.abc import Iterable
from pathlib import Path

from consolibench.core.errors import UsageError

_MAX_COMMAS = 20  # in one path


def split_references(given: str | Path | Iterable[str | Path] | None) -> list[str]:
    """Return each name or path once. A comma separates two, unless it is in a path that exists.

    A value with no name in it is refused. It is most often a shell's variable that is not set, and
    must not stand for everything.
    """
    found = []
    for value in [given] if isinstance(given, str | Path) else given or ():
        parts = value.split(",") if isinstance(value, str) else [str(value)]
        if not "".join(parts).strip():
            raise UsageError(f"{value!r} names nothing; give a name or a file, or leave it out.")
        while parts:
            counts = range(min(len(parts), _MAX_COMMAS + 1), 1, -1)
            count = next((n for n in counts if _is_existing_path(",".join(parts[:n]).strip())), 1)
            found.append(",".join(parts[:count]).strip())
            del parts[:count]
    return list(dict.fromkeys(filter(None, found)))


def _is_existing_path(text: str) -> bool:
    from consolibench.catalogue.lookup import is_path  # `bench --help` imports this module

    # Unlike pathlib's, these do not raise for an unknown user or a name that is too long.
    return is_path(text) and os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111
