"""Writes the command that repeats a row, but only if that command would give the row's score."""

import os
from collections.abc import Iterator
from dataclasses import replace

from consolibench.board.missing import Invocation, MissingRuns, Settings, changed_settings
from consolibench.board.tables import Row, Table
from consolibench.catalogue import lookup
from consolibench.catalogue.present import Present
from consolibench.catalogue.requests import TASK_PREFIX, build_requests
from consolibench.core.errors import UsageError
from consolibench.records.entries import Entry, Origin
from consolibench.records.record import Record


def repeat_commands(table: Table, row: Row, present: Present) -> list[str]:
    """Return the commands that repeat a row from the working folder.

    There are none if the row's task or data has changed, or if no file here has its code.
    """
    first = row.entry.first
    if table.outdated or first.provenance.data_differs:
        return []
    method, task = next(_methods(first, present), None), next(_tasks(first, present), None)
    settings = changed_settings(row.entry, present.task(first.task))
    if not (method and task and _asks_for(row.entry, method, task, settings)):
        return []
    runs = MissingRuns("", method, settings)
    seeds, usual = sorted(row.entry.seeds), Invocation([task])
    if seeds == list(range(len(seeds))):
        invocations = [replace(usual, seeds=len(seeds))]
    else:
        invocations = [replace(usual, seed=seed) for seed in seeds]
    option = " --container" if row.origin is Origin.REPRODUCED else ""
    return [invocation.command(runs, first) + option for invocation in invocations]


def _asks_for(entry: Entry, method: str, task: str, settings: Settings) -> bool:
    """Return whether `bench run` with these arguments would do just the entry's runs."""
    sweep = {TASK_PREFIX + name: [value] for name, value in entry.first.task_params.items()}
    try:
        requests = build_requests(
            [method], [task], protocol=entry.first.protocol, sweep={**sweep, **settings}
        )
    except UsageError:
        return False
    done = [(part.first.params, part.first.task_params) for part in entry.parts or [entry]]
    return [(request.params, request.task_params) for request in requests] == done


def _methods(record: Record, present: Present) -> Iterator[str]:
    """Yield what `--method` could take to run the record's code."""
    found = present.find_method(record.method, record.family)
    if found and found[1].code.source.code_hash == record.provenance.method_version:
        yield from _from_here([found[0]])


def _tasks(record: Record, present: Present) -> Iterator[str]:
    """Yield what `--task` could take to run the record's task."""
    if found := present.find_task(record.task):
        yield from _from_here([found[0]])


def _from_here(references: list[str]) -> list[str]:
    """Return the references, shortest first and without paths that leave the working folder.

    A page may be published, so it names nothing outside that folder.
    """
    relative = (os.path.relpath(each) if lookup.is_path(each) else each for each in references)
    return sorted((each for each in relative if not each.startswith(os.pardir)), key=len)
