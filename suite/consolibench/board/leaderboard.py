"""Builds the leaderboard: all the tables of a protocol, and the tasks that have not been run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from consolibench.board.build_rows import RowBuilder, missing_validation
from consolibench.board.family_summary import summary_table
from consolibench.board.missing import missing_baselines, missing_runs
from consolibench.board.select import ranking_of, select_tables, title_of
from consolibench.board.sweeps import join_sweeps
from consolibench.board.tables import Table, rank_rows, with_unique_titles
from consolibench.catalogue import lookup
from consolibench.catalogue.present import Present
from consolibench.core.workspace import Workspace
from consolibench.family.registry import FAMILIES, load_family
from consolibench.family.task import Task
from consolibench.records.entries import Entry


@dataclass(frozen=True)
class Board:
    """A protocol's tables: for each family its summary, then one for each task and division."""

    protocol: str
    tables: list[Table]
    not_run: list[Task]  # the tasks that have no results, or only outdated ones
    entries: list[list[Entry]]  # for each task's table, including the settings not chosen

    def as_data(self) -> list[dict[str, Any]]:
        """Return the rows of all tables, with the fields of the JSON output."""
        return [row for table in self.tables for row in table.as_data()]


def build_leaderboard(references: Sequence[str], protocol: str, workspace: Workspace) -> Board:
    """Return the board of the tasks and families that `references` name, or of all if none is."""
    families = [name.lower() for name in references if name.lower() in FAMILIES]
    tasks = [name for name in references if name.lower() not in FAMILIES]
    tasks += [task.name for task in _published_tasks(protocol) if task.family in families]
    found = []
    if tasks or not families:  # a family may have no task under this protocol
        found = join_sweeps(select_tables(tasks, protocol, workspace, with_earlier=True))
    tables: list[Table] = []
    present = Present(workspace.out, tasks)
    for name in FAMILIES:
        own = sorted((each for each in found if each[0].first.family == name), key=_table_order)
        by_task = with_unique_titles([t for each in own for t in _division_tables(each, present)])
        if name in families or not references:
            summary = summary_table(name, own, by_task, even_if_incomplete=name in families)
            tables += [summary] if summary else []
        tables += by_task

    asked = {lookup.safe_name(reference) for reference in tasks}
    run = {entries[0].first.task for entries in found if not entries[0].outdated}
    not_run = [t for t in _published_tasks(protocol) if t.name not in run]
    not_run = [task for task in not_run if task.name in asked or not references]
    return Board(protocol, tables, not_run, found)


def _published_tasks(protocol: str) -> list[Task]:
    """Return the bundled tasks that belong on the published board of this protocol."""
    tasks = (t for t in map(lookup.bundled_task, lookup.task_files()) if protocol in t.protocols)
    return [task for task in tasks if task.name not in load_family(task.family).demonstration_tasks]


def _table_order(entries: list[Entry]) -> tuple[bool, int, str]:
    """Return a sort key: the summary's tasks first, then the others, then outdated tables."""
    first = entries[0].first
    leading = load_family(first.family).summary_tasks
    return bool(entries[0].outdated), (*leading, first.task).index(first.task), first.task


def _division_tables(entries: list[Entry], present: Present) -> Iterator[Table]:
    """Yield a ranked table for each division among the entries. The last lists the missing runs."""
    divisions = defaultdict(list)
    for row in RowBuilder(entries).chosen_rows():
        divisions[ranking_of(row.entry).division].append(row)
    outdated = entries[0].outdated
    current = [] if outdated else [entry for entry in entries if entry.current]
    missing = missing_runs(current, present) + missing_baselines(current) if current else []
    missing += missing_validation(current)
    for division, rows in sorted(divisions.items()):
        title = title_of(entries[0]) + (f", {division} division" if division else "")
        rows = rank_rows(rows, ranking_of(rows[0].entry))
        listed = missing if division == max(divisions) else []
        yield Table(title, ranking_of(rows[0].entry), rows, listed, outdated=outdated)
