"""The effects that claims are made of. Each is signed so that the claim says it is above zero."""

from collections.abc import Callable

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
    """The mean over an entry's seeds of what each run gives."""
    return lambda entry: mean_interval([effect(record) for record in entry.records])


def higher_within_a_run(effect: Callable[[Record], float]) -> Measure:
    """How far that is higher in the first of two entries, on the seeds that both have."""

    def measure(a: Entry, b: Entry) -> Estimate | None:
        pairs = zip(a.only(b.seeds).records, b.only(a.seeds).records, strict=True)
        leads = [effect(ours) - effect(theirs) for ours, theirs in pairs]
        return mean_interval(leads) if leads else None

    return measure
