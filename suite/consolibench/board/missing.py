"""Finds the runs that a table still needs, and the settings that would repeat an entry."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from consolibench.board.choices import rival_settings
from consolibench.board.comparators import Comparators, fair_declarations, is_users_control
from consolibench.board.labels import mean_label
from consolibench.board.load import is_baseline, ranking_of
from consolibench.board.results import TaskResults
from consolibench.catalogue import lookup
from consolibench.catalogue.present import Present
from consolibench.catalogue.requests import TASK_PREFIX, applicable, combinations, default_settings
from consolibench.core.errors import UsageError
from consolibench.family.task import Task
from consolibench.parsing.methods import MethodSpec, read_method
from consolibench.records.entries import Entry, swept_value
from consolibench.records.means import Mean

Settings = Mapping[str, Sequence[Any]]  # the values of each parameter, as `--set` takes them


@dataclass(frozen=True)
class MissingRuns:
    """Runs of one method that a table needs."""

    caption: str  # the words to print before the command
    method: str  # a name, or several with commas between them
    settings: Settings = field(default_factory=dict)
    seeds: int | None = None  # how many; by default, the seeds that the user asked for
    tasks: Sequence[str] = ()  # by default, the table's task


def missing_parts(means: Iterable[Mean], results: TaskResults) -> Iterator[MissingRuns]:
    """Yield the runs of each mean that lacks a swept value, or has a seed that does."""
    name = results.parameter
    for mean in means if name else ():
        lacks, method = results.still_to_run(mean), mean.first.method
        unfinished = sorted(set.union(*(part.seeds for part in mean.parts)) - mean.seeds)
        if lacks:
            what = "budget" if results.sweeps_budget else name
            caption = f"{mean_label(mean)} lacks {what} {', '.join(map(results.heading, lacks))}"
            settings = shared_settings(mean) | {f"{TASK_PREFIX}{name}": lacks}
            yield MissingRuns(caption, method, settings)
        elif unfinished and not results.declined_by(mean):
            caption = f"{mean_label(mean)} has only part of seed {', '.join(map(str, unfinished))}"
            yield MissingRuns(caption, method, shared_settings(mean), max(unfinished) + 1)


def missing_settings(results: TaskResults, present: Present) -> Iterator[MissingRuns]:
    """Yield the baselines that lack settings which the task file lists, such as a frontier's."""
    task = present.task(results.first.task)
    if task is None or task.family != results.first.family:
        return
    runs = [entry.first for entry in [*results.entries, *results.declined] if entry.current]
    for name, wanted in _listed_settings(task, results).items():
        have = [(swept_value(run), run.params) for run in runs if run.method == name]
        if absent := sum(setting not in have for setting in wanted):
            yield MissingRuns(f"{name} lacks {absent} of its {len(wanted)} settings", name)


def _listed_settings(task: Task, results: TaskResults) -> dict[str, list[tuple[Any, Any]]]:
    """Return the baselines of which the protocol runs several settings somewhere.

    Each setting is a swept value, or None, with all the method's parameters there.
    """
    protocol, listed = results.first.protocol, defaultdict[str, list[tuple[Any, Any]]](list)
    if protocol not in task.protocols:
        return {}
    sections = [task.protocols[protocol].settings, *task.protocols[protocol].settings_at.values()]
    named = dict.fromkeys(name for section in sections for name in section)
    for name in (name for name in named if name in lookup.method_files(task.family)):
        method = lookup.bundled_method(name, task.family)
        for value in results.values or [None]:
            swept = dict.fromkeys(results.first.task_sweep, value)
            settings = combinations(default_settings(task, protocol, method, swept))
            if len(settings) > 1:
                listed[name] += [(value, method.defaults | setting) for setting in settings]
    return listed


def missing_baselines(results: TaskResults) -> Iterator[MissingRuns]:
    """Yield the baselines that have no entry on a bundled task, as its file defines it.

    Those whose settings the task lists are left to `missing_settings`.
    """
    task = lookup.bundled_task(results.first.task)
    present = {entry.first.method for entry in results.entries if entry.current}
    present.update(_listed_settings(task, results), results.unfit_methods)
    absent = [method.name for method in applicable(task) if method.name not in present]
    if absent:
        yield MissingRuns("Not run", ",".join(absent))


def missing_validation(entries: Sequence[Entry]) -> list[MissingRuns]:
    """Return the validation seeds that an entry needs before it can compete with its rivals.

    Those are its method's other settings. Plain learners are rivals of each other, once a user has
    one or any has been validated.
    """
    rivals = [e for tables in rival_settings(entries) for t in tables if len(t) > 1 for e in t]
    learners = [e for e in entries if e.first.method in ranking_of(e).plain_learners]
    users_controls = list(filter(is_users_control, entries))
    if users_controls or any(ranking_of(e).validation_of(e) for e in learners):
        rivals += learners + users_controls
    missing: list[MissingRuns] = []
    for entry in rivals:
        ranking = ranking_of(entry)
        if ranking.seeds and ranking.validation and not ranking.validation_of(entry):
            caption, seeds = f"{entry.label} lacks validation", ranking.seeds + max(entry.seeds) + 1
            runs = MissingRuns(caption, entry.first.method, changed_settings(entry), seeds)
            missing += [] if runs in missing else [runs]
    return missing


def missing_comparators(
    mean: Mean, comparators: Comparators, results: TaskResults
) -> Iterator[MissingRuns]:
    """Yield the runs that a mean's ablation and control lack on its seeds."""
    first, ablation = mean.first, mean.first.declarations["ablation"]
    parts = mean.on_shared_seeds().parts
    declined = [entry for entry in results.declined if entry.current]
    unfit_defaults = {(e.first.method, e.table_key) for e in declined if not e.changed}

    matched = ranking_of(mean).matched_values(parts[0])

    def is_missing(baseline: str, role: str, part: Entry) -> bool:
        if (baseline, part.table_key) in unfit_defaults:
            return False
        found = comparators.competing(baseline, part, as_ablation=role == "ablation")
        return not any(part.seeds <= each.seeds for each in found)

    def baselines(role: str, names: Iterable[str]) -> Iterator[MissingRuns]:
        absent = [name for name in names if any(is_missing(name, role, part) for part in parts)]
        settings = {
            name: [value]
            for baseline in absent
            for name, value in fair_declarations(parts[0]).items()
            if lookup.bundled_method(baseline, first.family).defaults.get(name, value) != value
        }
        if role == "ablation":
            settings |= {name: [value] for name, value in matched.items()}
        if absent:
            yield MissingRuns(f"To run the {role}", ",".join(absent), settings)

    def is_ablated(part: Entry) -> bool:
        found = (each.ablation(part) for each in (comparators, Comparators(declined)))
        return part.seeds <= {seed for entry in found if entry for seed in entry.seeds}

    if isinstance(ablation, str) and ablation in lookup.method_files(first.family):
        yield from baselines("ablation", [ablation])
    elif ablation not in (None, first.method) and not all(map(is_ablated, parts)):
        yield MissingRuns("To run the ablation", first.method, shared_settings(mean))
    learners = ranking_of(mean).plain_learners
    yield from baselines("control", (name for name in learners if matched or name != ablation))


def source_of(entry: Entry) -> MethodSpec | None:
    """Return the version of the method that the entry ran, or None if its source is gone."""
    wanted = entry.first.provenance.method_version
    return next(
        (spec for spec in _candidate_sources(entry) if spec.code.source.code_hash == wanted), None
    )


def changed_settings(entry: Entry, task: Task | None = None) -> dict[str, list[Any]]:
    """Return the parameters that `--set` must give to get the entry, as it takes them.

    They are those that neither the method nor its task is known to give. A user's `task` is known
    only if it is passed.
    """
    first, usual = entry.first, {}
    if spec := source_of(entry):
        usual = {name: [value] for name, value in spec.defaults.items()}
        task = lookup.bundled_task(first.task) if first.task in lookup.task_files() else task
        if task and first.protocol in task.protocols:
            with suppress(UsageError):  # the task's file may name a setting that the method lacks
                usual |= default_settings(task, first.protocol, spec, first.task_params)
    return {name: [value] for name, value in first.params.items() if usual.get(name) != [value]}


def shared_settings(mean: Mean) -> dict[str, list[Any]]:
    """Return the `changed_settings` that all parts of a mean have, and that no task gave them."""
    settings = {}
    for part in mean.parts:
        for name, values in changed_settings(part).items():
            is_given = is_baseline(part.first) and name not in {
                *part.changed,
                *fair_declarations(part),
            }
            if name in mean.shared_params and not is_given:
                settings[name] = values
    return settings


def _candidate_sources(entry: Entry) -> Iterator[MethodSpec]:
    name, family = entry.first.method, entry.first.family
    with suppress(UsageError):
        yield lookup.find_method(lookup.safe_name(name), family)
    for path in entry.files[0].sources():
        with suppress(UsageError):  # a file that the method imports defines no method
            yield read_method(path, name)
