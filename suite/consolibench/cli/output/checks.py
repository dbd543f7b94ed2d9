"""Prints what `bench doctor`, `bench check` and `bench verify` find."""

from collections.abc import Sequence
from statistics import fmean

import typer
from rich.text import Text

from consolibench.cli.output.terminal import new_table, out
from consolibench.execution.doctor import CheckResult
from consolibench.family.columns import Column
from consolibench.records.entries import Entry, task_label
from consolibench.submitting.discrepancies import CONFIDENCE, Reproduction

_SEEDS_SHOWN = 3


def print_checks(results: Sequence[CheckResult], *, quiet: bool = False) -> None:
    """Print a line for each check, and exit with 1 if one failed.

    With `quiet`, nothing is printed if all of them passed.
    """
    table, passed = new_table("", "check", "finding"), all(result.ok for result in results)
    for result in results:
        verdict = Text("ok", "green") if result.ok else Text("FIX", "bold red")
        table.add_row(verdict, result.subject, result.detail)
    if not (quiet and passed):
        out.print(table)
    if not passed:
        raise typer.Exit(1)


def print_reproductions(comparisons: Sequence[Reproduction]) -> None:
    """Print a row for each task, and then the seeds that differ most, and the mismatches."""
    table = new_table("task", "submitted", "reproduced", f"difference ({CONFIDENCE:.0%})", "")
    for each in comparisons:
        means = (_mean(entry, each.score) for entry in (each.submitted, each.reproduced))
        table.add_row(_title(each), *means, each.score.format(each.difference, "+"), _verdict(each))
    out.print(table)
    for each in comparisons:
        title = _title(each)
        for seed, *scores in each.differing[:_SEEDS_SHOWN]:
            submitted, reproduced = (each.score.format(score) for score in scores)
            out.print(f"{title}: seed {seed} was submitted as {submitted}, and gives {reproduced}.")
        more = len(each.differing) - _SEEDS_SHOWN
        if more > 0:
            out.print(f"{title}: {more} more seeds differ, by less.")
        for mismatch in each.mismatches[:_SEEDS_SHOWN]:
            out.print(f"{title}: {mismatch}.", style="red")


def _title(comparison: Reproduction) -> str:
    return f"{task_label(comparison.reproduced.first)}, {comparison.reproduced.first.protocol}"


def _mean(entry: Entry | None, score: Column) -> str:
    return score.format(fmean(entry.values(score.metric)) if entry else None)


def _verdict(comparison: Reproduction) -> str:
    if comparison.mismatches:
        return "MISMATCH"
    if not comparison.submitted:
        return "not submitted"
    return "within noise" if comparison.differing else "the same"
