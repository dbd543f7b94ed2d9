"""Builds the short tables that `bench run` prints at its end."""

from collections.abc import Sequence
from dataclasses import replace

from consolibench.board.build_rows import (
    RowBuilder,
    choose_setting,
    missing_validation,
    rival_settings,
)
from consolibench.board.load import StoredRun, read_results
from consolibench.board.missing import MissingRuns, missing_parts, missing_settings
from consolibench.board.select import counted_runs, mark_tables, ranking_of, title_of
from consolibench.board.sweeps import join_sweeps, split_sweep
from consolibench.board.tables import ABLATION, CONTROL, Row, Table, with_unique_titles
from consolibench.catalogue.present import Present
from consolibench.core.workspace import Workspace
from consolibench.records.entries import Entry, entry_key, table_key
from consolibench.records.record import Record
from consolibench.records.store import RunFiles, RunStore


def summarise_run(
    records: Sequence[Record],
    workspace: Workspace,
    tasks: Sequence[str] = (),
    *,
    show_test: bool = False,
) -> list[Table]:
    """Return tables of the `records`, with their ablations and controls where those have been run.

    Of a sweep of settings, only the one that validation chooses has its test scores, unless
    `show_test` is set. If no entry has run all values of a task's sweep, each value gets a table of
    its own. `tasks` are the user's `--task` arguments.
    """
    store = RunStore(workspace.out)
    finished = [StoredRun(r, RunFiles(store.folder(r))) for r in records if r.status != "failed"]
    results = read_results({record.task for record in records}, workspace, own_first=True)
    if counted := counted_runs(finished, results):  # unless only validation seeds were asked for
        finished, results = counted, counted_runs(results, results)
    stored = mark_tables(results, workspace, tasks)
    known = {table_key(entries[0].first): entries for entries in [*stored, *join_sweeps(stored)]}
    tables, present = [], Present(workspace.out, tasks)
    for asked in join_sweeps(mark_tables(finished, workspace, tasks)):
        for entries in split_sweep(asked) if all(entry.lacks for entry in asked) else [asked]:
            builder = RowBuilder(known.get(table_key(entries[0].first), entries))
            tables.append(_table(entries, builder, show_test))
        entries = known.get(table_key(asked[0].first), asked)
        keys = {entry_key(entry.first) for entry in asked}
        tables[-1].missing.extend(missing_parts([e for e in entries if entry_key(e.first) in keys]))
        tables[-1].missing.extend(missing_settings(entries, present))
        methods = {entry.first.method for entry in asked}
        own = [entry for entry in entries if entry.current and entry.first.method in methods]
        tables[-1].missing.extend(missing_validation(own))
    return [table.shown(all_versions=True) for table in with_unique_titles(tables)]


def _table(entries: list[Entry], builder: RowBuilder, show_test: bool) -> Table:
    """Return an unranked table of the entries, followed by their ablations and controls."""
    rows = {entry_key(entry.first): builder.row(entry) for entry in entries}
    for sweep in (group for group in rival_settings(entries) if len(group) > 1):
        rows |= _sweep_rows(sweep, builder, show_test)
    missing: list[MissingRuns] = []
    for key, row in list(rows.items()):
        if row.test_hidden:
            continue
        if division := ranking_of(row.entry).division:
            rows[key] = replace(row, remark=f"{division} division")
        ablation, control = (builder.comparators.ablation, builder.comparators.control)
        for role, found in {CONTROL: control(row.entry), ABLATION: ablation(row.entry)}.items():
            if found and entry_key(found.first) not in rows:
                rows[entry_key(found.first)] = replace(builder.row(found), remark=role)
        missing += [runs for runs in builder.comparators.missing(row.entry) if runs not in missing]
    return Table(title_of(entries[0]), ranking_of(entries[0]), list(rows.values()), missing)


def _sweep_rows(sweep: list[Entry], builder: RowBuilder, show_test: bool) -> dict[str, Row]:
    """Return the rows of a method's settings, by key. The choice is the leaderboard's."""
    first = entry_key(sweep[0].first)
    on_record = rival_settings(builder.entries)
    tried = next((g for g in on_record if first in (entry_key(e.first) for e in g)), sweep)
    rows = {entry_key(e.first): replace(builder.row(e), test_hidden=not show_test) for e in sweep}
    if best := choose_setting(tried):
        key = entry_key(best.first)
        row = rows[key] if key in rows else builder.row(best)
        rows[key] = replace(row, test_hidden=False, chosen=True, settings_tried=len(tried))
    return rows
