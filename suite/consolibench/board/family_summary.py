"""Builds a family's summary table, whose scores are means over its `summary_tasks`."""

from collections.abc import Sequence
from dataclasses import replace

from consolibench.board.build_rows import RowBuilder
from consolibench.board.load import is_baseline, ranking_of
from consolibench.board.missing import MissingRuns, shared_settings
from consolibench.board.results import TaskResults, main_results
from consolibench.board.tables import Row, Table, rank_rows
from consolibench.catalogue import lookup
from consolibench.family.interface import Family
from consolibench.family.registry import load_family
from consolibench.records.entries import is_own_ablation
from consolibench.records.means import Mean


def summary_table(
    name: str, found: Sequence[TaskResults], *, even_if_incomplete: bool
) -> Table | None:
    """Return the summary of the family `name`, given the results on its tasks.

    It returns None if no summary task has results, or, unless `even_if_incomplete`, if one has
    none. A method that lacks a task is listed, but gets no mean. Only the main division counts.
    """
    family = load_family(name)
    tasks = family.summary_tasks
    mains = filter(None, (main_results(found, task) for task in tasks))
    counted = list(filter(None, (m.only(lambda e: not ranking_of(e).division) for m in mains)))
    if not counted or (len(counted) < len(tasks) and not even_if_incomplete):
        return None

    ranking = ranking_of(counted[0].entries[0])
    score = replace(ranking.score, metric=family.summary_metric)
    notes = () if score.higher_is_better else ("Lower is better.",)
    ranking = replace(ranking, score=score, beside=(), further=(), notes=notes)
    rows = [
        replace(row, fits_all_tasks=_fits_the_tasks_it_lacks(row, family))
        for row in RowBuilder(*counted, summary_tasks=tasks).chosen_rows()
    ]
    rows = rank_rows(rows, ranking)
    scope = f"mean of {', '.join(tasks)}" if len(tasks) > 1 else tasks[0]
    scope = " ".join([scope, *counted[0].conditions])
    title = f"{name}: {scope}; {counted[0].first.protocol}"
    missing = list(filter(None, (_missing_tasks(row, counted) for row in rows)))
    return Table(title, ranking, rows, counted[0], missing, summary_tasks=tasks)


def _fits_the_tasks_it_lacks(row: Row, family: Family) -> bool:
    lacked = map(lookup.bundled_task, row.mean.lacks)
    return not any(family.why_not_applicable(task, row.first.declarations) for task in lacked)


def _missing_tasks(row: Row, counted: Sequence[TaskResults]) -> MissingRuns | None:
    """Return the runs that would give the row a mean.

    A baseline gets none here, since its command is under the table of the task that it lacks.
    """
    declined = {results.first.task for results in counted if _cannot_fit(row.mean, results)}
    tasks = [task for task in row.mean.lacks if task not in declined]
    if not (tasks and row.current and row.fits_all_tasks):
        return None
    if is_baseline(row.first) or is_own_ablation(row.mean.parts[0]):
        return None
    caption = f"{row.label} lacks {', '.join(tasks)}"
    return MissingRuns(caption, row.first.method, shared_settings(row.mean), tasks=tasks)


def _cannot_fit(mean: Mean, results: TaskResults) -> bool:
    """Return whether the mean's method has declined all that it lacks on a task."""
    own = mean.by_task().get(results.first.task)
    if own is None:
        return mean.first.method in results.unfit_methods
    return not results.still_to_run(results.mean(own.parts))
