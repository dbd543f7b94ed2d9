"""Finds the results that `bench plot` is asked for: a task as its file has it, or with `--set`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from consolibench.board.conditions import (
    Condition,
    conditions_for,
    meeting,
    require_task_parameters,
)
from consolibench.board.invocation import Invocation
from consolibench.board.render.view import View
from consolibench.board.results import TaskResults, precedence
from consolibench.board.select import select_results
from consolibench.catalogue import lookup
from consolibench.catalogue.present import Present
from consolibench.catalogue.requests import TASK_PREFIX, under_protocol
from consolibench.core.errors import UsageError
from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace
from consolibench.records.entries import Origin, format_settings

Settings = Mapping[str, Sequence[str]]  # the values of `--set`, by name


class Series(NamedTuple):
    """Results on one task that differ in one parameter."""

    default: Any  # the parameter's value in the task's file
    results: list[TaskResults]


class FoundResults(NamedTuple):
    """The current results that are asked for."""

    plain: list[TaskResults]  # for each task, and for each value in the settings
    # By parameter, and then by task: the results in which only that parameter differs from those.
    varied: dict[str, list[Series]]
    absent: UsageError | None  # if a task has no plain results


def results_to_draw(
    protocol: str, workspace: Workspace, invocation: Invocation, view: View, settings: Settings
) -> FoundResults:
    """Find the results on each task, with the values in `settings` and otherwise its file's."""
    if not invocation.tasks:
        raise UsageError("Name at least one task; `bench list tasks` shows them.")
    files = {task: lookup.find_task(task) for task in invocation.tasks} if settings else {}
    require_task_parameters(settings, files.values())
    plain, varied, absent = [], defaultdict[str, list[Series]](list), None
    for task in invocation.tasks:
        # The user's runs are preferred, since they keep more files than the published ones.
        found = select_results([task], protocol, workspace, own_first=True)
        asked = conditions_for(files[task], protocol, settings) if settings else {}
        matching = _matching(found, asked, view)
        if not matching:
            absent = absent or _nothing_to_draw(task, protocol, invocation, settings, found)
        plain += matching
        for name, default in _changed_parameters(found, invocation.present).items():
            by_rest = defaultdict[str, list[TaskResults]](list)
            for results in _matching(found, asked, view, free=name):
                rest = {k: v for k, v in results.fixed_params.items() if k != name}
                is_swept = results.parameter == name
                by_rest[digest(rest)] += results.split() if is_swept else [results]
            varied[name] += [Series(default, each) for each in by_rest.values()]
    return FoundResults(plain, varied, absent)


def _matching(
    found: list[TaskResults], asked: Mapping[str, Condition], view: View, free: str | None = None
) -> list[TaskResults]:
    """Return the results that have the values `asked` for and, but for `free`, no other changes.

    Of several on different data, those with the most methods asked for are taken. If no method is
    named, the user's own runs count as asked for.
    """

    def preference(results: TaskResults) -> tuple[int, tuple[int, datetime]]:
        is_wanted = view.wants if view.methods else lambda entry: entry.origin is Origin.LOCAL
        methods = {entry.first.method for entry in results.entries if is_wanted(entry)}
        return len(methods) if view.methods else bool(methods), precedence(results.entries)

    variants = defaultdict(list)
    for results in filter(None, (meeting(each, asked) for each in found)):
        if results.fixed_params.keys() <= {*asked, free}:
            variants[digest(results.fixed_params)].append(results)
    return [max(each, key=preference) for each in variants.values()]


def _changed_parameters(found: list[TaskResults], present: Present) -> dict[str, Any]:
    """Return the parameters that some of a task's runs have set, with their values in its file."""
    task = present.task(found[0].first.task) if found else None
    if task is None:
        return {}
    if found[0].first.protocol in task.protocols:
        task = under_protocol(task, found[0].first.protocol)
    changed = {name for results in found for name in results.first.task_params}
    return task.params.model_dump(mode="json", include=changed)


def _nothing_to_draw(
    task: str, protocol: str, invocation: Invocation, settings: Settings, found: list[TaskResults]
) -> UsageError:
    options = "".join(f" --set {name}={','.join(values)}" for name, values in settings.items())
    text = (
        f"There are no {protocol} results on {task}{options} in {invocation.out}; run "
        f"`{invocation.every_baseline(task, protocol, settings)}` first"
    )
    params = format_settings(found[0].first.task_params, TASK_PREFIX) if found else []
    if params:
        text += f", or draw those with --set {' --set '.join(params)}"
    return UsageError(f"{text}.")
