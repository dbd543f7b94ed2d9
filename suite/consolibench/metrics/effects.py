"""The effects that claims are made of. Each is signed so that the claim says it is above zero."""

from collections.abc import Callable, Sequence

from consolibench.core.claims import Measure
from consolibench.core.entries import Entry
from consolibench.core.estimate import Estimate
from consolibench.core.records import Record
from consolibench.metrics.intervals import mean_interval
from consolibench.metrics.samples import Sample


def higher(metric: str, items: str | None = None) -> Measure:
    """How far the first of two entries is above the second."""
    return lambda a, b: Sample.of(a, metric, items).minus(Sample.of(b, metric, items))


def lower(metric: str, items: str | None = None) -> Measure:
    """How far the first of two entries is below the second."""
    return lambda a, b: higher(metric, items)(b, a)


def within_a_run(effect: Callable[[Record], float]) -> Measure:
    """The mean over one entry's seeds. With a second entry, its lead over that one's."""

    def measure(entry: Entry, other: Entry | None = None) -> Estimate | None:
        values: Sequence[float] = [effect(record) for record in entry.records]
        if other:
            theirs = {record.seed: effect(record) for record in other.records}
            values = [effect(r) - theirs[r.seed] for r in entry.records if r.seed in theirs]
        return mean_interval(values) if values else None

    return measure
