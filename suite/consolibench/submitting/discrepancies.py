"""Finds where a submitter's records differ from those that `bench verify` has reproduced."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from consolibench.board.load import StoredRun, ranking_of
from consolibench.board.select import group_into_tables, why_outdated
from consolibench.family.columns import Column
from consolibench.metrics.intervals import Estimate
from consolibench.metrics.samples import Sample
from consolibench.records.entries import Entry, entry_key
from consolibench.records.record import Record
from consolibench.records.store import RunFiles

CONFIDENCE = 0.99  # of the interval that the difference in the score is tested with


@dataclass(frozen=True)
class Reproduction:
    """A reproduced entry, compared with the submitted one if there is any."""

    reproduced: Entry
    submitted: Entry | None
    score: Column
    mismatches: tuple[str, ...]  # the differences that chance does not explain
    difference: Estimate | None = None  # the submitted score minus the reproduced one
    # Each seed that differs, with its submitted and its reproduced score; the largest gap first.
    differing: tuple[tuple[int, float, float], ...] = ()


def compare_with_submitted(
    records: Sequence[Record], submitted: Sequence[StoredRun]
) -> Iterator[Reproduction]:
    """Compare each entry of the reproduced `records` with the `submitted` runs.

    Training is chaotic, so another machine may move every seed a little. That is no mismatch.
    Nor are submitted records of an earlier task version, which cannot be reproduced any more.
    """
    with_scores = (run for run in submitted if run.record.status == "ok")
    current = group_into_tables(run for run in with_scores if not why_outdated(run.record))
    entries = {entry_key(entry.first): entry for table in current for entry in table}
    unmatched = [entries[key].first for key in entries.keys() - set(map(entry_key, records))]
    scored = {(key, seed) for key, entry in entries.items() for seed in entry.seeds}
    declined = [r for r in records if r.status == "declined" and (entry_key(r), r.seed) in scored]
    tables = group_into_tables(StoredRun(r, RunFiles(Path())) for r in records if r.status == "ok")
    for reproduced in (entry for table in tables for entry in table):
        first, mismatches = reproduced.first, []
        if any((other.task, other.protocol) == (first.task, first.protocol) for other in unmatched):
            mismatches.append("some of its records are of other data or another model")
        if any((other.task, other.protocol) == (first.task, first.protocol) for other in declined):
            mismatches.append("it has submitted scores at a budget that it declines")
        yield _compare(reproduced, entries.get(entry_key(first)), mismatches)


def _compare(reproduced: Entry, submitted: Entry | None, mismatches: list[str]) -> Reproduction:
    ranking = ranking_of(reproduced)
    score, metric = ranking.score, ranking.score.metric
    if not submitted:
        return Reproduction(reproduced, None, score, tuple(mismatches))
    if [r.seed for r in submitted.records] != [r.seed for r in reproduced.records]:
        mismatches.append("its records are not of the protocol's seeds")
    for column in ranking.columns:
        if column.metric in reproduced.first.without_times().metrics:  # machines differ in speed
            mismatches += _mismatches(reproduced, submitted, column)
    pairs = _differing(reproduced, submitted, score)
    seeds = [(a.seed, a.metrics[metric], b.metrics[metric]) for a, b in pairs]
    seeds.sort(key=lambda seed: -abs(seed[1] - seed[2]))
    difference = Sample.of(submitted, metric).minus(Sample.of(reproduced, metric), CONFIDENCE)
    return Reproduction(reproduced, submitted, score, tuple(mismatches), difference, tuple(seeds))


def _mismatches(reproduced: Entry, submitted: Entry, column: Column) -> Iterator[str]:
    """Yield a message for each difference in one column that chance does not explain."""
    metric, rounding, ranking = column.metric, _rounding(column), ranking_of(reproduced)
    # The other columns together get as much room for false alarms as the score.
    tests = 1 if column == ranking.score else len(ranking.columns) - 1
    confidence = 1 - (1 - CONFIDENCE) / tests
    gap = Sample.of(submitted, metric).minus(Sample.of(reproduced, metric), confidence)
    if gap and gap.margin is not None and abs(gap.mean) > gap.margin + rounding:
        yield f"the {confidence:.1%} interval of the difference in {metric} excludes zero"
    for claim, truth in _differing(reproduced, submitted, column):
        if _was_edited(claim, truth, metric, rounding):
            yield f"the {metric} of seed {claim.seed} does not follow from the rest of its record"


def _differing(reproduced: Entry, submitted: Entry, column: Column) -> list[tuple[Record, Record]]:
    """Return the submitted and the reproduced record of each seed that differs as it is shown."""
    by_seed = {record.seed: record for record in reproduced.records}
    metric, rounding = column.metric, _rounding(column)
    pairs = [(claim, by_seed[claim.seed]) for claim in submitted.records if claim.seed in by_seed]
    return [(a, b) for a, b in pairs if abs(a.metrics[metric] - b.metrics[metric]) > rounding]


def _rounding(column: Column) -> float:
    """Return half a unit in the last digit that the column shows."""
    return 0.5 * 10.0**-column.digits / (100 if column.percent else 1)


def _was_edited(claim: Record, truth: Record, metric: str, rounding: float) -> bool:
    """Return whether a submitted metric, which differs from the reproduced one, looks edited.

    One raised seed of ten is too little to move the interval. But an honest metric is the mean of
    its test items' scores, and a run that really differs does so in its other metrics too.
    """
    if metric in truth.items:
        items = claim.items.get(metric)
        if not items or items.count != truth.items[metric].count:
            return True
        if not abs(items.unpack().mean() - claim.metrics[metric]) <= rounding:
            return True
    claimed, true = (record.without_times().metrics | {metric: 0} for record in (claim, truth))
    return claimed == true
