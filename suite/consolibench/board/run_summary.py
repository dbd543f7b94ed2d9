"""Builds the short tables that `bench run` prints at its end."""

from collections.abc import Sequence
from dataclasses import replace

from consolibench.board.build_rows import RowBuilder
from consolibench.board.choices import (
    choose_in_each,
    chosen_settings,
    every_setting,
    rival_settings,
)
from consolibench.board.load import StoredRun, ranking_of, read_results
from consolibench.board.missing import (
    MissingRuns,
    missing_comparators,
    missing_parts,
    missing_settings,
    missing_validation,
)
from consolibench.board.results import TaskResults
from consolibench.board.select import counted_runs, task_results
from consolibench.board.tables import ABLATION, CONTROL, Row, Table, with_unique_titles
from consolibench.catalogue.present import Present
from consolibench.core.workspace import Workspace
from consolibench.records.entries import Entry, sweep_key
from consolibench.records.record import Record
from consolibench.records.store import RunFiles, RunStore

_Rows = dict[tuple[str, ...], Row]  # by the key of their means


def summarise_run(
    records: Sequence[Record],
    workspace: Workspace,
    tasks: Sequence[str] = (),
    *,
    show_test: bool = False,
) -> list[Table]:
    """Return tables of the `records`, with their ablations and controls where those have been run.

    Of a sweep of settings, only what validation chooses has its test scores, unless `show_test` is
    set. If no method has run all values of a task's sweep, each value gets a table of its own.
    `tasks` are the user's `--task` arguments.
    """
    store = RunStore(workspace.out)
    finished = [StoredRun(r, RunFiles(store.folder(r))) for r in records if r.status != "failed"]
    stored = read_results({record.task for record in records}, workspace, own_first=True)
    if counted := counted_runs(finished, stored):  # unless only validation seeds were asked for
        finished, stored = counted, counted_runs(stored, stored)
    on_record = {sweep_key(each.first): each for each in task_results(stored, workspace, tasks)}
    tables, present = [], Present(workspace.out, tasks)
    for asked in task_results(finished, workspace, tasks):
        known = on_record.get(sweep_key(asked.first), asked)
        if all(asked.mean(choice.parts).lacks for choice in chosen_settings(asked.entries)):
            tables += [_table(one, known.at(one.values) or one, show_test) for one in asked.split()]
        else:
            tables.append(_table(asked, known, show_test))
        tables[-1].missing.extend(_missing_runs(asked, known, present))
    return [table.shown(all_versions=True) for table in with_unique_titles(tables)]


def _table(asked: TaskResults, known: TaskResults, show_test: bool) -> Table:
    """Return an unranked table of the entries asked for, then their controls and ablations."""
    builder = RowBuilder(known)
    rows = {row.mean.key: row for row in map(builder.row, every_setting(asked.entries))}
    for rivals in rival_settings(asked.entries):
        rows = _with_choice(rows, rivals, builder, show_test)
    missing: list[MissingRuns] = []
    for key, row in list(rows.items()):
        if row.test_hidden:
            continue
        if division := ranking_of(row.mean).division:
            rows[key] = replace(row, remark=f"{division} division")
        if control := row.comparators.get(CONTROL):
            rows.setdefault(control.mean.key, builder.control_row(control.mean))
        if ablation := row.comparators.get(ABLATION):
            ablated = replace(builder.row(ablation.mean.parts), remark=ABLATION)
            rows.setdefault(ablation.mean.key, ablated)
        needed = missing_comparators(row.mean, builder.comparators, known)
        missing += [runs for runs in needed if runs not in missing]
    return Table(asked.title, ranking_of(asked.entries[0]), list(rows.values()), asked, missing)


def _with_choice(
    rows: _Rows, rivals: list[list[Entry]], builder: RowBuilder, show_test: bool
) -> _Rows:
    """Mark what the leaderboard chooses for a method, and hide the test scores of its `rivals`."""
    keys = {entry.key for table in rivals for entry in table}
    marked = {}
    for key, row in rows.items():
        if show_test or keys.isdisjoint(key):
            marked[key] = row
        elif row.sample:  # a setting that was run at only some values has no number left to show
            marked[key] = replace(row, test_hidden=True)

    def has_these_rivals(tables: list[list[Entry]]) -> bool:
        return any(entry.key in keys for table in tables for entry in table)

    on_record = filter(has_these_rivals, rival_settings(builder.entries))
    parts, tried = choose_in_each(next(on_record, rivals))
    key = builder.mean(parts).key
    best = rows[key] if key in rows else builder.row(parts)
    return marked | {key: replace(best, chosen=True, settings_tried=tried)}


def _missing_runs(asked: TaskResults, known: TaskResults, present: Present) -> list[MissingRuns]:
    """Return what the methods asked for still lack on the leaderboard."""
    methods = {entry.first.method for entry in asked.entries}
    current = [entry for entry in known.entries if entry.current]
    own = [entry for entry in current if entry.first.method in methods]
    means = [known.mean(choice.parts) for choice in chosen_settings(own)]
    return [
        *missing_parts(means, known),
        *missing_settings(known, present),
        *(runs for runs in missing_validation(current) if runs.method in methods),
    ]
