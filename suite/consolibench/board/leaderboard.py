"""Builds the leaderboard: all the tables of a protocol, and the tasks that have not been run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from consolibench.board.build_rows import RowBuilder
from consolibench.board.comparators import Comparators
from consolibench.board.conditions import narrowed
from consolibench.board.family_summary import summary_table
from consolibench.board.load import own_runs, ranking_of
from consolibench.board.missing import (
    MissingRuns,
    missing_baselines,
    missing_comparators,
    missing_parts,
    missing_settings,
    missing_validation,
)
from consolibench.board.results import TaskResults
from consolibench.board.select import select_results, task_names
from consolibench.board.tables import Row, Table, rank_rows, with_unique_titles
from consolibench.catalogue import lookup
from consolibench.catalogue.present import Present
from consolibench.catalogue.requests import Sweep
from consolibench.core.workspace import Workspace
from consolibench.family.registry import FAMILIES, load_family
from consolibench.family.task import Task
from consolibench.records.means import Mean


@dataclass(frozen=True)
class Board:
    """A protocol's tables: for each family its summary, then one for each task and division."""

    protocol: str
    tables: list[Table]
    not_run: list[Task]  # the tasks that have no results, or only outdated ones
    results: list[TaskResults]  # behind the tasks' tables, with the settings that were not chosen
    # If they were looked for: the tasks on which the user has runs under each other protocol.
    other_protocols: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def as_data(self) -> list[dict[str, Any]]:
        """Return the rows of all tables, with the fields of the JSON output."""
        return [row for table in self.tables for row in table.as_data()]


def build_leaderboard(
    references: Sequence[str], protocol: str, workspace: Workspace, settings: Sweep | None = None
) -> Board:
    """Return the board of the tasks and families that `references` name, or of all if none is.

    `settings` are the values of `--set task.NAME=…`. With them, it ranks at those values alone.
    """
    families, tasks = _families_and_tasks(references)
    tasks += [task.name for task in _published_tasks(protocol) if task.family in families]
    found = []
    if tasks or not families:  # a family may have no task under this protocol
        found = select_results(tasks, protocol, workspace, with_earlier=True)
    present = Present(workspace.out, tasks)
    if settings:
        found = narrowed(found, settings, present, are_named=bool(references))
    has_several_values = any(len(values) > 1 for values in (settings or {}).values())

    tables: list[Table] = []
    for name in FAMILIES:
        own = sorted((each for each in found if each.first.family == name), key=_table_order)
        if (name in families or not references) and not has_several_values:
            summary = summary_table(name, own, even_if_incomplete=name in families)
            tables += [summary] if summary else []
        tables += with_unique_titles([t for each in own for t in _division_tables(each, present)])

    asked = {lookup.safe_name(reference) for reference in tasks}
    run = {results.first.task for results in found if not results.outdated}
    not_run = [t for t in _published_tasks(protocol) if t.name not in run and not settings]
    not_run = [task for task in not_run if task.name in asked or not references]
    return Board(protocol, tables, not_run, found)


def runs_under_other_protocols(
    references: Sequence[str], protocol: str, workspace: Workspace
) -> dict[str, list[str]]:
    """Return, by protocol, the tasks with runs of the user's that a board of `protocol` leaves out.

    `references` are the tasks and families of the board, as for `build_leaderboard`.
    """
    families, tasks = _families_and_tasks(references)
    asked = task_names(tasks, workspace) if tasks or not families else []
    left_out = {
        (record.protocol, task)
        for task in task_names([], workspace)
        for record, *_ in own_runs(workspace, task)
        if record.protocol != protocol and (task in asked or record.family in families)
    }
    found = defaultdict(list)
    for other, task in sorted(left_out):
        found[other].append(task)
    return dict(found)


def _families_and_tasks(references: Sequence[str]) -> tuple[list[str], list[str]]:
    families = [name.lower() for name in references if name.lower() in FAMILIES]
    return families, [name for name in references if name.lower() not in FAMILIES]


def _published_tasks(protocol: str) -> list[Task]:
    """Return the bundled tasks that belong on the published board of this protocol."""
    tasks = (t for t in map(lookup.bundled_task, lookup.task_files()) if protocol in t.protocols)
    return [task for task in tasks if task.name not in load_family(task.family).demonstration_tasks]


def _table_order(results: TaskResults) -> tuple[bool, int, str]:
    """Return a sort key: the summary's tasks first, then the others, then outdated tables."""
    task, leading = results.first.task, load_family(results.first.family).summary_tasks
    place = leading.index(task) if task in leading else len(leading)
    return bool(results.outdated), place, task


def _division_tables(results: TaskResults, present: Present) -> Iterator[Table]:
    """Yield a ranked table for each division. The last lists the missing runs."""
    rows, divisions = RowBuilder(results).chosen_rows(), defaultdict(list)
    for row in rows:
        divisions[ranking_of(row.mean).division].append(row)
    for division, own in sorted(divisions.items()):
        title = results.title + (f", {division} division" if division else "")
        ranking = ranking_of(own[0].mean)
        missing = _missing_runs(results, rows, present) if division == max(divisions) else []
        yield Table(title, ranking, rank_rows(own, ranking), results, missing)


def _missing_runs(results: TaskResults, rows: list[Row], present: Present) -> list[MissingRuns]:
    current = [entry for entry in results.entries if entry.current]
    if results.outdated or not current:
        return []
    means = [row.mean for row in rows if row.current and row.mean.is_one_method]
    return [
        *missing_parts(means, results),
        *missing_settings(results, present),
        *_missing_rivals(means, results),
        *missing_validation(current),
    ]


def _missing_rivals(means: list[Mean], results: TaskResults) -> list[MissingRuns]:
    """Return the baselines that a published table lacks.

    Any other table needs only what its entries are compared with. Without those runs, the control
    is the best of only some plain learners.
    """
    if results.first.task in lookup.task_files() and not results.fixed_params:
        return list(missing_baselines(results))
    comparators, missing = Comparators(results.entries), list[MissingRuns]()
    for mean in means:
        is_entry = mean.first.declarations["role"] == "entry"
        if is_entry and not comparators.is_an_ablation(mean.parts[0]):
            missing += [
                r for r in missing_comparators(mean, comparators, results) if r not in missing
            ]
    return missing
