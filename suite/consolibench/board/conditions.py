"""Narrows results to those that `--set task.NAME=VALUE` asks for, such as one budget."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from consolibench.board.results import TaskResults
from consolibench.catalogue.present import Present
from consolibench.catalogue.requests import (
    TASK_PREFIX,
    Sweep,
    task_setting_names,
    task_values,
    under_protocol,
)
from consolibench.core.errors import UsageError, unknown
from consolibench.family.task import Task


class Condition(NamedTuple):
    """What is asked of one parameter of a task."""

    values: list[Any]
    default: Any  # its value in the task's file, which records leave out


def conditions_for(task: Task, protocol: str, settings: Sweep) -> dict[str, Condition]:
    """Return the checked `settings` that the task has parameters for, by parameter."""
    task = under_protocol(task, protocol)
    defaults = task.params.model_dump(mode="json")
    asked = task_values(task, protocol, settings)
    return {name: Condition(values, defaults[name]) for name, values in asked.items()}


def meeting(results: TaskResults, conditions: Mapping[str, Condition]) -> TaskResults | None:
    """Return what there is of the results under the conditions, or None if there is nothing."""
    for name, (values, default) in conditions.items():
        if name != results.parameter and results.fixed_params.get(name, default) not in values:
            return None
    swept = conditions.get(results.parameter or "")
    return results.at(swept.values) if swept else results


def require_task_parameters(settings: Sweep, tasks: Iterable[Task]) -> None:
    """Raise `UsageError` if a name in `settings` is a parameter of none of the tasks."""
    known = {name for task in tasks for name in task_setting_names(task)}
    for name in settings.keys() - known:
        if not name.startswith(TASK_PREFIX) and TASK_PREFIX + name not in known:
            raise UsageError(
                f"Here --set takes only a task's parameters, as task.NAME=VALUE; give a method's "
                f'setting with its name, as "METHOD {name}=VALUE".'
            )
        raise unknown("parameter", name, {TASK_PREFIX + name} & known or known)


def narrowed(
    found: Sequence[TaskResults], settings: Sweep, present: Present, *, are_named: bool
) -> list[TaskResults]:
    """Return the results at the `settings`. Each value of a swept parameter stands by itself.

    A task that cannot take the settings is left out, or refused if the tasks `are_named`. If
    nothing is left, the `UsageError` says what there is.
    """
    kept, offered, errors = [], [], []
    for results in found:
        try:
            conditions = _all_conditions(results, settings, present)
        except UsageError as error:
            errors.append(error)
            continue
        is_split = results.parameter in conditions
        for each in results.split() if is_split else [results]:
            offered.append(each)
            if meeting(each, conditions):
                kept.append(each)
    if errors and (are_named or not offered):
        raise errors[0]
    if offered and not kept:
        asked = " ".join(f"{k}={','.join(map(str, values))}" for k, values in settings.items())
        others = ", ".join(dict.fromkeys(each.label for each in offered))
        raise UsageError(f"There are no results with {asked}, only on {others}.")
    return kept


def _all_conditions(
    results: TaskResults, settings: Sweep, present: Present
) -> dict[str, Condition]:
    """Like `conditions_for`, but raise `UsageError` unless the task has all the parameters."""
    name, protocol = results.first.task, results.first.protocol
    task = present.task(name)
    if task is None:
        raise UsageError(f"--set needs the file of the task {name}; give its path with --task.")
    require_task_parameters(settings, [task])
    return conditions_for(task, protocol, settings)
