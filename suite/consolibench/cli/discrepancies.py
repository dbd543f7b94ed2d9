"""Prints how a submitter's scores compare with those that reproduce them."""

from collections.abc import Sequence

from consolibench.board.sheets import cell
from consolibench.cli.terminal import new_table, out
from consolibench.core.entries import Entry, task_label
from consolibench.core.estimate import Estimate
from consolibench.core.family import Column
from consolibench.metrics.intervals import mean_interval
from consolibench.submitting.discrepancies import LEVEL, Comparison

_SEEDS_SHOWN = 3


def print_comparisons(comparisons: Sequence[Comparison]) -> None:
    """A row for each task, and under the table the seeds that differ most, and the faults."""
    table = new_table("task", "submitted", "reproduced", f"difference ({LEVEL:.0%})", "")
    for one in comparisons:
        means = (_mean(entry, one.score) for entry in (one.theirs, one.ours))
        table.add_row(_title(one), *means, cell(one.excess, one.score, "+"), _verdict(one))
    out.print(table)
    for one in comparisons:
        for seed, *scores in one.differing[:_SEEDS_SHOWN]:
            theirs, ours = (cell(Estimate(score, None), one.score) for score in scores)
            out.print(f"{_title(one)}: seed {seed} was submitted as {theirs}, and gives {ours}.")
        if (more := len(one.differing) - _SEEDS_SHOWN) > 0:
            out.print(f"{_title(one)}: {more} more seeds differ, by less.")
        for fault in one.faults[:_SEEDS_SHOWN]:
            out.print(f"{_title(one)}: {fault}.", style="red")


def _title(one: Comparison) -> str:
    return f"{task_label(one.ours.first)}, {one.ours.first.protocol}"


def _mean(entry: Entry | None, score: Column) -> str:
    mean = Estimate(mean_interval(entry.values(score.metric)).mean, None) if entry else None
    return cell(mean, score)


def _verdict(one: Comparison) -> str:
    if one.faults:
        return "MISMATCH"
    if not one.theirs:
        return "not submitted"
    return "within noise" if one.differing else "the same"
