"""Finds the tables that `bench plot` is asked for: a task as its file has it, or with `--set`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from consolibench.board.missing import Invocation
from consolibench.board.render.view import View
from consolibench.board.select import select_tables
from consolibench.board.sweeps import join_sweeps
from consolibench.catalogue import lookup
from consolibench.catalogue.present import Present
from consolibench.catalogue.requests import TASK_PREFIX, task_parameters, under_protocol
from consolibench.core.errors import UsageError, unknown
from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace
from consolibench.parsing.parameters import Parameter
from consolibench.records.entries import Entry, Origin, format_settings
from consolibench.records.record import Record

Settings = Mapping[str, Sequence[str]]  # the values of `--set`, by name
_Asked = Mapping[str, tuple[Parameter, list[Any]]]  # the same, checked


class Series(NamedTuple):
    """Tables of one task that differ in one parameter."""

    default: Any  # the parameter's value in the task's file
    tables: list[list[Entry]]


class FoundTables(NamedTuple):
    """The current entries of the tables that are asked for."""

    plain: list[list[Entry]]  # a table for each task, and for each value in the settings
    # By parameter, and then by task: the tables in which only that parameter differs from those.
    varied: dict[str, list[Series]]
    absent: UsageError | None  # if a task has no plain table


def tables_to_draw(
    protocol: str, workspace: Workspace, invocation: Invocation, view: View, settings: Settings
) -> FoundTables:
    """Find the tables of each task, with the values in `settings` and otherwise its file's."""
    if not invocation.tasks:
        raise UsageError("Name at least one task; `bench list tasks` shows them.")
    parameters = _parameters(invocation.tasks, protocol, settings)
    plain, varied, absent = [], defaultdict[str, list[Series]](list), None
    for task in invocation.tasks:
        # The user's runs are preferred, since they keep more files than the published ones.
        found = select_tables([task], protocol, workspace, own_first=True)
        asked = {
            parameter.name: (parameter, [parameter.check(v, task) for v in settings[name]])
            for name, parameter in parameters.get(task, {}).items()
            if name in settings
        }
        if not (matching := _matching(found, asked, view)):
            absent = absent or _nothing_to_draw(task, protocol, invocation, settings, found)
        plain += matching
        for name, default in _changed_parameters(found, invocation.present).items():
            by_rest = defaultdict(list)
            for entries in _matching(found, asked, view, free=name):
                rest = {k: v for k, v in entries[0].first.task_params.items() if k != name}
                by_rest[digest(rest)].append(entries)
            varied[name] += [Series(default, tables) for tables in by_rest.values()]
    return FoundTables(plain, varied, absent)


def _matching(
    found: list[list[Entry]], asked: _Asked, view: View, free: str | None = None
) -> list[list[Entry]]:
    """Return one table for each setting of the task that is asked for, with its sweep joined."""
    variants = defaultdict(list)
    for entries in join_sweeps(t for t in found if _is_asked(t[0].first, asked, free)):
        variants[digest(entries[0].first.task_params)].append(entries)
    return [max(each, key=lambda t: _precedence(t, view)) for each in variants.values()]


def _changed_parameters(found: list[list[Entry]], present: Present) -> dict[str, Any]:
    """Return the parameters that some of a task's runs have set, with their values in its file."""
    if not (found and (task := present.task((first := found[0][0].first).task))):
        return {}
    if first.protocol in task.protocols:
        task = under_protocol(task, first.protocol)
    changed = {name for entries in found for name in entries[0].first.task_params}
    return task.params.model_dump(mode="json", include=changed)


def _parameters(
    tasks: Sequence[str], protocol: str, settings: Settings
) -> dict[str, dict[str, Parameter]]:
    """Return each task's parameters by their names in `--set`, if any is set."""
    if not settings:
        return {}
    parameters = {}
    for task in tasks:
        own = task_parameters(under_protocol(lookup.find_task(task), protocol))
        parameters[task] = {TASK_PREFIX + name: parameter for name, parameter in own.items()}
    known = {name for own in parameters.values() for name in own}
    for name in settings.keys() - known:
        if not name.startswith(TASK_PREFIX) and TASK_PREFIX + name not in known:
            raise UsageError(
                f"Here --set takes only a task's parameters, as task.NAME=VALUE; name a method's "
                f'setting with --method "METHOD {name}=VALUE".'
            )
        raise unknown("parameter", name, {TASK_PREFIX + name} & known or known)
    return parameters


def _is_asked(record: Record, asked: _Asked, free: str | None) -> bool:
    """Return whether the task has the values asked for, and but for `free` those of its file."""
    changed = record.task_params
    return changed.keys() <= {*record.task_sweep, *asked, free} and all(
        changed.get(name, parameter.default) in values
        for name, (parameter, values) in asked.items()
    )


def _precedence(entries: list[Entry], view: View) -> tuple[int, bool, datetime]:
    """Order the tables of one task on different data: by the methods asked for, then by time."""
    methods = {entry.first.method for entry in entries if view.methods and view.wants(entry)}
    trusted = [entry for entry in entries if entry.origin is not Origin.SELF_REPORTED]
    return len(methods), bool(trusted), max(entry.first.finished for entry in trusted or entries)


def _nothing_to_draw(
    task: str, protocol: str, invocation: Invocation, settings: Settings, found: list[list[Entry]]
) -> UsageError:
    options = "".join(f" --set {name}={','.join(values)}" for name, values in settings.items())
    text = (
        f"There are no {protocol} results on {task}{options} in {invocation.out}; run "
        f"`{invocation.every_baseline(task, protocol, settings)}` first"
    )
    if found and (params := format_settings(found[0][0].first.task_params, TASK_PREFIX)):
        text += f", or draw those with --set {' --set '.join(params)}"
    return UsageError(f"{text}.")
