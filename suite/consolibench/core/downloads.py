"""What all downloads share: `--dry-run` can withhold them, and their requests are not logged."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_withheld = ContextVar("is_withheld", default=False)


class _WithheldError(Exception):
    """Ends the block of `withheld` at a download, which its message names."""


def before_download(name: str, origin: str) -> None:
    """Call this before any download that planning makes. Within `withheld` it does not return."""
    if _is_withheld.get():
        raise _WithheldError(describe(name, origin))
    quieten_requests()


def quieten_requests() -> None:
    """Stop the hub's client from logging each request. Its name depends on the hub's version."""
    for client in ("httpx", "httpx2"):
        logging.getLogger(client).setLevel(logging.WARNING)


def describe(name: str, origin: str) -> str:
    """Return what a message calls a download."""
    return f"{name}, from {origin}"


@contextmanager
def withheld() -> Iterator[list[str]]:
    """End the block where it would download something, and add that to the yielded list."""
    wanted: list[str] = []
    token = _is_withheld.set(True)
    try:
        yield wanted
    except _WithheldError as error:
        wanted.append(str(error))
    finally:
        _is_withheld.reset(token)
