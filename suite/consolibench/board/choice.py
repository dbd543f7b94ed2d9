"""Which setting stands for a method."""

from collections.abc import Iterable
from statistics import fmean

from consolibench.core.entries import Entry
from consolibench.core.family import Column, Companion, Ranking

ENOUGH_SEEDS = 5


def _merit(entry: Entry, column: Column) -> float:
    """An entry's mean, signed so that more is better."""
    mean = fmean(entry.values(column.metric))
    return mean if column.higher_is_better else -mean


def choose(settings: Iterable[Entry], ranking: Ranking) -> Entry | None:
    """Of a method's settings, the best on validation; without validation, the nearest to default.

    One lucky seed cannot stand for a method: a setting competes if it has `ENOUGH_SEEDS`, or as
    many as any other. Those that do are compared on the seeds that they share.
    """
    settings = list(settings)
    if not settings:
        return None
    fewest = min(len(entry.lacks) for entry in settings)
    settings = [entry for entry in settings if len(entry.lacks) == fewest]
    needed = min(ENOUGH_SEEDS, max(len(entry.records) for entry in settings))
    rivals = [entry for entry in settings if len(entry.records) >= needed]
    if (column := ranking.validation) is None:
        return min(rivals, key=lambda entry: len(entry.settings))
    shared = set.intersection(*(entry.seeds for entry in rivals))
    return max(rivals, key=lambda entry: _merit(entry.only(shared or entry.seeds), column))


def find_companion(
    companion: Companion, entries: Iterable[Entry], ranking: Ranking
) -> Entry | None:
    """The entry that stands for an ablation or a control."""

    def fits(entry: Entry) -> bool:
        held = entry.first.params | entry.first.declarations
        same = all(held.get(name) == value for name, value in companion.settings.items())
        return entry.first.method == companion.method and same and not entry.lacks

    return choose(filter(fits, entries), ranking)
