"""Lets a training loop report its progress to any listeners, without being handed a logger."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pydantic import BaseModel, ConfigDict, Field


class Event(BaseModel):
    """A report from a loop: the fraction that is done, and perhaps a row of values to keep."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    done: float = Field(ge=0, le=1)
    row: dict[str, float] = {}


_listeners: list[Callable[[Event], None]] = []


def report(done: float, **row: float) -> None:
    """Tell every listener the fraction of the loop that is `done`, and a `row` such as its loss."""
    publish(Event(done=done, row=row))


def publish(event: Event) -> None:
    """Pass an event to every listener."""
    for listener in _listeners:
        listener(event)


@contextmanager
def listening(listener: Callable[[Event], None]) -> Iterator[None]:
    """Call `listener` with each event that is reported within the block."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


@contextmanager
def history() -> Iterator[list[dict[str, float]]]:
    """Yield a list that gathers the rows reported within the block."""
    rows: list[dict[str, float]] = []
    with listening(lambda event: rows.append(event.row) if event.row else None):
        yield rows


@contextmanager
def part(start: float, end: float) -> Iterator[None]:
    """Rescale the progress reported within the block, from 0…1 to `start`…`end`."""
    outer = _listeners[:]

    def pass_on(event: Event) -> None:
        for listener in outer:
            listener(Event(done=min(end, start + event.done * (end - start)), row=event.row))

    with unheard(), listening(pass_on):
        yield


@contextmanager
def unheard() -> Iterator[None]:
    """Hide the block's events from the listeners that were added before it."""
    outer, _listeners[:] = _listeners[:], []
    try:
        yield
    finally:
        _listeners[:] = outer
