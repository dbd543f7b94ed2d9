"""Turns what a user asked for into checked requests, with each sweep spelt out."""

import itertools
import math
from collections.abc import Container, Iterator, Mapping, Sequence, Set
from difflib import get_close_matches
from types import MappingProxyType
from typing import Annotated, Any, NamedTuple

from pydantic import ValidationError

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError, describe_invalid, suggest, unknown
from consolibench.core.workspace import expand_user
from consolibench.family.budget import BUDGET
from consolibench.family.plan import Request
from consolibench.family.registry import load_family
from consolibench.family.task import MAX_SEEDS, Schema, Task
from consolibench.parsing.methods import MethodSpec
from consolibench.parsing.parameters import Parameter

MAX_RUNS = 100_000
TASK_PREFIX = "task."

Sweep = Mapping[str, Sequence[object]]


def build_requests(
    methods: Sequence[str | MethodSpec],
    tasks: Sequence[str],
    *,
    protocol: str,
    seeds: int | None = None,
    seed: int | None = None,
    sweep: Sweep = MappingProxyType({}),
    save_traces: bool = False,
) -> list[Request]:
    """Return a checked request for each combination of task, method and setting.

    `seeds` is a number of seeds, and `seed` a single one. `sweep` holds the values of `--set` by
    name, and each applies to every method or task that has a parameter of that name.
    """
    if not methods or not tasks:
        raise UsageError("Name at least one method and one task; `bench list` shows them.")
    found = [under_protocol(lookup.find_task(task), protocol) for task in tasks]
    files = [expand_user(task).resolve() if lookup.is_path(task) else None for task in tasks]
    pairings = []
    for task, file in zip(found, files, strict=True):
        variants = _variants(task, protocol, sweep)
        fitting = _methods(methods, [variant.task for variant in variants])
        pairings += [(task, method, file, variants) for method in fitting]
    _check_names(sweep, [(task, method) for task, method, *_ in pairings])
    requests, runs = [], 0
    for task, method, file, variants in pairings:
        seed_list = _seeds(task.protocol(protocol).seeds, seeds, seed)
        parameters = parameters_on(task, method)
        asked = _axes(parameters, sweep, method.name)
        planned = []
        for variant in variants:
            usual = default_settings(task, protocol, method, variant.changes)
            axes = usual | asked
            runs += len(seed_list) * math.prod(map(len, axes.values()))
            _require_few_enough(runs)
            # A setting of the harness is in a record only if it is changed, or the task gives it.
            optional = axes.keys() - usual.keys() - method.parameters.keys()
            for setting in combinations(axes):
                unchanged = {name for name in optional if setting[name] == parameters[name].default}
                planned.append((variant, {k: v for k, v in setting.items() if k not in unchanged}))
        for variant, setting in planned:
            params = method.defaults | setting
            request = Request(
                task=variant.task,
                task_params=variant.changes,
                task_sweep=variant.part_of,
                protocol=protocol,
                method=method,
                params=params,
                declarations=declarations(method, params),
                seeds=seed_list,
                save_traces=save_traces,
                task_file=file,
            )
            requests.append(request)
    return requests


class _Variant(NamedTuple):
    """A task with one value for each parameter that the user or the protocol varies."""

    task: Task
    changes: dict[str, Any]
    part_of: dict[str, list[Any]]  # the protocol's sweep, if it has this value


def _variants(task: Task, protocol: str, sweep: Sweep) -> list[_Variant]:
    swept, in_file = task_sweep(task, protocol), task.params.model_dump(mode="json")
    axes = swept | task_values(task, protocol, sweep)
    _require_few_enough(math.prod(map(len, axes.values())))
    variants = []
    for point in combinations(axes):
        changes = {k: v for k, v in sorted(point.items()) if k in swept or v != in_file[k]}
        part_of = {name: values for name, values in swept.items() if point[name] in values}
        variants.append(_Variant(with_params(task, changes), changes, part_of))
    return variants


def _require_few_enough(runs: int) -> None:
    if runs > MAX_RUNS:
        raise UsageError(f"That is more than the limit of {MAX_RUNS:,} runs; split the sweep.")


def under_protocol(task: Task, protocol: str) -> Task:
    """Return the task with the defaults that a protocol gives its parameters."""
    return with_params(task, task.protocol(protocol).params)


def task_sweep(task: Task, protocol: str) -> dict[str, list[Any]]:
    """Return the parameter that a protocol sweeps, with its values. There may be none."""
    return _axes(task_parameters(task), task.protocol(protocol).sweep, task.name)


def task_values(task: Task, protocol: str, sweep: Sweep) -> dict[str, list[Any]]:
    """Return the checked values that `--set task.NAME=…` gives the task's parameters, by name.

    `task.budget` names the family's budget, whatever its parameter is called.
    """
    given, budget = dict(sweep), load_family(task.family).budget
    names = {TASK_PREFIX + BUDGET, TASK_PREFIX + budget.parameter} if budget else set()
    if budget and names & given.keys():
        swept = task_sweep(task, protocol).get(budget.parameter, [])
        values = [value for name in sorted(names) for value in given.pop(name, ())]
        given[TASK_PREFIX + budget.parameter] = [budget.as_swept(v, swept) for v in values]
    return _axes(task_parameters(task), given, task.name, TASK_PREFIX)


def task_setting_names(task: Task) -> set[str]:
    """Return the names that `--set` takes for the task's parameters."""
    aliases = [BUDGET] if load_family(task.family).budget else []
    return {TASK_PREFIX + name for name in [*type(task.params).model_fields, *aliases]}


def default_settings(
    task: Task,
    protocol: str,
    method: MethodSpec,
    task_params: Mapping[str, Any] = MappingProxyType({}),
) -> dict[str, list[Any]]:
    """Return the values that a protocol gives a method's parameters, unless `--set` does.

    They may depend on the swept parameter, such as the budget, whose value is in `task_params`.
    """
    given = dict(task.protocol(protocol).settings.get(method.name, {}))
    for text, settings in task.protocol(protocol).settings_at.items():
        if method.name in settings:
            name, value = _swept_value(task, protocol, text)
            if name in task_params and task_params[name] == value:
                given |= settings[method.name]
    parameters = parameters_on(task, method) if given else {}
    for name in given.keys() - parameters.keys():
        raise unknown(f"parameter of {method.name} in the task file", name, parameters)
    return _axes(parameters, given, method.name)


def parameters_on(task: Task, method: MethodSpec) -> dict[str, Parameter]:
    """Return what `--set` can change of a method: its fields, and the harness's settings."""
    schema = load_family(task.family).harness_settings(task, declarations(method, method.defaults))
    return _parameters(schema()) | method.parameters


def _swept_value(task: Task, protocol: str, text: str) -> tuple[str, Any]:
    """Return the swept parameter, and its value that a key of `settings_at` names."""
    ((name, swept),) = task_sweep(task, protocol).items()
    (value,) = task_values(task, protocol, {TASK_PREFIX + name: [text]})[name]
    if value not in swept:
        raise UsageError(
            f"{task.name} has `settings_at` {text}, which is not in the sweep of {protocol}."
        )
    return name, value


def combinations(axes: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Return every way to give each parameter one of its values."""
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def task_parameters(task: Task) -> dict[str, Parameter]:
    """Return what `--set task.NAME=…` can change, with the task file's values as the defaults."""
    return _parameters(task.params)


def _parameters(section: Schema) -> dict[str, Parameter]:
    defaults, parameters = section.model_dump(mode="json"), {}
    for name, info in type(section).model_fields.items():
        annotation: Any = Annotated[info.annotation, *info.metadata, None]
        parameters[name] = Parameter(name, annotation, defaults[name], info.description or "")
    return parameters


def declarations(method: MethodSpec, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a method declares about itself, such as its labels and its ablation.

    A declaration is a class attribute or a parameter. A wrong one raises `UsageError`.
    """
    schema = load_family(method.family).declarations_type
    _refuse_misspelt_declarations(method, schema.model_fields.keys())
    given = {k: v for k, v in {**method.constants, **params}.items() if k in schema.model_fields}
    try:
        declared = schema.model_validate(given, context=method.functions).model_dump(mode="json")
    except ValidationError as error:
        raise UsageError(f"In {method.path}, {describe_invalid(error)}.") from error
    if isinstance(declared["ablation"], dict):
        declared["ablation"] = _checked_switches(method, declared["ablation"], declared.keys())
    elif beside := lookup.ablation_beside(method):
        declared["ablation"] = beside.name
    elif declared["ablation"] not in (None, *lookup.method_files(method.family)):
        if "ablation" in params:
            raise unknown("ablation", params["ablation"], lookup.method_files(method.family))
        declared["ablation"] = None  # it has inherited its own name
    return declared


def _refuse_misspelt_declarations(method: MethodSpec, declarable: Set[str]) -> None:
    """Refuse an attribute that is spelt almost as a declaration, and that the method never uses."""
    attributes = method.constants.keys() | method.parameters.keys()
    for name in sorted(attributes - declarable):
        near = get_close_matches(name.lower(), declarable - attributes, cutoff=0.75)
        if near and name not in method.code.source.names_read:
            raise UsageError(
                f"{name} in {method.path} declares nothing, and the method never uses it; "
                f"did you mean {near[0]}?"
            )


def _checked_switches(
    method: MethodSpec, switches: Mapping[str, Any], declarations: Container[str]
) -> dict[str, Any]:
    """Return the settings of `ablation = {…}`, checked as `--set` would check them."""
    fields = [name for name in method.parameters if name not in declarations]
    if not switches:
        raise UsageError(
            f"The ablation in {method.path} is empty; name the field that switches consolidation "
            'off, as in `ablation = {"steps": 0}`.'
        )
    for name in switches.keys() - fields:
        raise unknown(f"field in the ablation of {method.name}", name, fields)
    owner = f"the ablation of {method.name}"
    return {name: method.parameters[name].check(value, owner) for name, value in switches.items()}


def _methods(references: Sequence[str | MethodSpec], tasks: Sequence[Task]) -> Iterator[MethodSpec]:
    """Yield the methods asked for, given the variants of one task.

    `all` skips those that do not apply to every variant; naming one is an error.
    """
    name, family = tasks[0].name, tasks[0].family

    def baselines() -> list[MethodSpec]:
        if found := applicable(*tasks):
            return found
        raise UsageError(f"No method fits {name} with each of these values; run them one by one.")

    for reference in references:
        if isinstance(reference, MethodSpec):
            method = reference
        elif reference.lower() == "all":
            yield from baselines()
            continue
        else:
            method = lookup.find_method(reference, family)
        if reason := _why_not_applicable(tasks, method):
            fitting = ", ".join(other.name for other in baselines())
            raise UsageError(f"{method.name} cannot run on {name}: {reason}; try {fitting}.")
        yield method


def applicable(*tasks: Task) -> list[MethodSpec]:
    """Return the baselines that can run on some tasks of one family, as `--method all` does."""
    family = tasks[0].family
    methods = (lookup.bundled_method(name, family) for name in lookup.method_files(family))
    return [method for method in methods if not _why_not_applicable(tasks, method)]


def _why_not_applicable(tasks: Sequence[Task], method: MethodSpec) -> str | None:
    if method.family != (name := tasks[0].family):
        return f"it is a method of the {method.family} family, not of {name}"
    family, declared = load_family(name), declarations(method, method.defaults)
    return next(filter(None, (family.why_not_applicable(task, declared) for task in tasks)), None)


def _check_names(sweep: Sweep, pairs: Sequence[tuple[Task, MethodSpec]]) -> None:
    known = {name for task, method in pairs for name in parameters_on(task, method)}
    known |= {name for task, _ in pairs for name in task_setting_names(task)}
    for name in sweep:
        if name not in known:
            near = {TASK_PREFIX + name} & known or known
            raise UsageError(f"Unknown parameter {name!r}; {suggest(name, near)}")


def _seeds(default: int, count: int | None, seed: int | None) -> tuple[int, ...]:
    if count is not None and seed is not None:
        raise UsageError("Give --seeds (how many) or --seed (which one), not both.")
    if seed is not None:
        if not isinstance(seed, int) or not 0 <= seed < MAX_SEEDS:
            raise UsageError(f"--seed should be from 0 to {MAX_SEEDS - 1:,}, not {seed!r}.")
        return (seed,)
    if count is not None and not (isinstance(count, int) and 1 <= count <= MAX_SEEDS):
        raise UsageError(f"--seeds should be from 1 to {MAX_SEEDS:,}, not {count!r}.")
    return tuple(range(count or default))


def _axes(
    parameters: Mapping[str, Parameter], sweep: Sweep, owner: str, prefix: str = ""
) -> dict[str, list[Any]]:
    """Return the checked values of each of the `parameters` that the sweep names."""
    for name, values in sweep.items():
        if not values:
            raise UsageError(f"The parameter {name} was given no value.")
    return {
        name: [parameter.check(value, owner) for value in sweep[prefix + name]]
        for name, parameter in parameters.items()
        if prefix + name in sweep
    }


def with_params(task: Task, changes: Mapping[str, Any]) -> Task:
    """Return the task with some of its parameters changed."""
    content = task.model_dump()
    try:
        return task.model_validate(content | {"params": content["params"] | changes})
    except ValidationError as error:
        raise UsageError(f"For {task.name}, {describe_invalid(error)}.") from error
