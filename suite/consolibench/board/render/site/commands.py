"""Writes the command that repeats a row, but only if that command would give the row's score."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from consolibench.board.invocation import Invocation
from consolibench.board.missing import MissingRuns, Settings, changed_settings
from consolibench.board.tables import Row, Table
from consolibench.catalogue import lookup
from consolibench.catalogue.present import Present
from consolibench.catalogue.requests import TASK_PREFIX, build_requests
from consolibench.core.errors import UsageError
from consolibench.records.entries import Entry
from consolibench.records.record import Record


def repeat_commands(table: Table, row: Row, present: Present) -> list[str]:
    """Return the commands that repeat a row from the working folder.

    There are none if the row's task or data has changed, or if no file here has its code.
    """
    first, parts = row.first, row.mean.parts
    if table.outdated or first.provenance.data_differs:
        return []
    method, task = next(_methods(first, present), None), next(_tasks(first, present), None)
    if not (method and task):
        return []
    settings = [changed_settings(part, present.task(first.task)) for part in parts]
    if all(each == settings[0] for each in settings):
        commands = [(parts, _as_settings(table.results.task_params) | settings[0])]
    else:  # validation chose another setting at some swept value
        pairs = zip(parts, settings, strict=True)
        commands = [((part,), _as_settings(part.first.task_params) | own) for part, own in pairs]
    if not all(_asks_for(done, method, task, asked) for done, asked in commands):
        return []
    seeds, usual = sorted(row.mean.seeds), Invocation([task])
    if seeds == list(range(len(seeds))):
        invocations = [replace(usual, seeds=len(seeds))]
    else:
        invocations = [replace(usual, seed=seed) for seed in seeds]
    return [
        invocation.command(MissingRuns("", method, asked), table.results)
        for _, asked in commands
        for invocation in invocations
    ]


def _as_settings(task_params: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {TASK_PREFIX + name: [value] for name, value in task_params.items()}


def _asks_for(parts: Sequence[Entry], method: str, task: str, settings: Settings) -> bool:
    """Return whether `bench run` with these arguments would do just the runs of the `parts`."""
    try:
        requests = build_requests(
            [method], [task], protocol=parts[0].first.protocol, sweep=settings
        )
    except UsageError:
        return False
    done = [(part.first.params, part.first.task_params) for part in parts]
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
