"""Finds the runs that a table still needs, and writes the commands that do them."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from consolibench.catalogue import lookup
from consolibench.catalogue.present import Present
from consolibench.catalogue.requests import TASK_PREFIX, applicable, combinations, default_settings
from consolibench.core.errors import UsageError
from consolibench.core.workspace import expand_user
from consolibench.family.claims import RunSpec
from consolibench.family.task import Task
from consolibench.parsing.methods import MethodSpec, read_method
from consolibench.records.entries import Entry, format_settings, format_value
from consolibench.records.record import Record

Settings = Mapping[str, Sequence[Any]]  # the values of each parameter, as `--set` takes them


@dataclass(frozen=True)
class MissingRuns:
    """Runs of one method that a table needs."""

    caption: str  # the words to print before the command
    method: str  # a name, or several with commas between them
    settings: Settings = field(default_factory=dict)
    seeds: int | None = None  # how many; by default, the seeds that the user asked for
    tasks: Sequence[str] = ()  # by default, the table's task


@dataclass(frozen=True)
class Invocation:
    """The options of the user's command, which the commands that we suggest must repeat."""

    tasks: Sequence[str] = ()
    seeds: int | None = None
    seed: int | None = None
    out: Path = Path("runs")
    data_dir: str | None = None
    is_public: bool = False  # whether the commands may name nothing outside the working folder

    def command(self, missing: MissingRuns, record: Record) -> str:
        """Return the `bench run` command for the `missing` runs of the table that has `record`."""
        changed = {TASK_PREFIX + name: [value] for name, value in record.task_params.items()}
        methods = [self._method_argument(name, record.family) for name in missing.method.split(",")]
        tasks = ",".join(map(self._task_argument, missing.tasks or [record.task]))
        invocation = replace(self, seeds=missing.seeds, seed=None) if missing.seeds else self
        settings = changed | dict(missing.settings)
        return invocation._run_command(",".join(methods), tasks, record.protocol, settings)

    def every_baseline(self, task: str, protocol: str, settings: Settings | None = None) -> str:
        """Return the command that runs all the baselines on a task."""
        return self._run_command("all", self._task_argument(task), protocol, settings or {})

    def commands_for(self, needed: Iterable[RunSpec], protocol: str) -> list[str]:
        """Return commands for all the `needed` runs, joining methods and tasks where possible."""
        methods = defaultdict[tuple[str, tuple[Any, ...]], dict[str, None]](dict)
        for runs in needed:
            methods[runs.task, tuple(runs.settings.items())][runs.method] = None
        tasks = defaultdict(list)
        for (task, settings), names in methods.items():
            tasks[",".join(names), settings].append(task)
        return [
            self._run_command(names, ",".join(on), protocol, {k: [v] for k, v in settings})
            for (names, settings), on in tasks.items()
        ]

    def plot_command(self, record: Record) -> str:
        """Return the `bench plot` command for the table that has `record`."""
        options = _table_options(self._task_argument(record.task), record.protocol)
        fixed = {k: v for k, v in record.task_params.items() if k not in record.task_sweep}
        options += [("--set", setting) for setting in format_settings(fixed, TASK_PREFIX)]
        return _command_line("plot", [*options, self._out_option])

    def _run_command(self, methods: str, tasks: str, protocol: str, settings: Settings) -> str:
        options = [("--method", methods), *_table_options(tasks, protocol)]
        for name, values in settings.items():
            options.append(("--set", f"{name}={','.join(map(format_value, values))}"))
        options += [("--seeds", self.seeds), ("--seed", self.seed), self._out_option]
        options.append(("--data-dir", None if self.is_public else self.data_dir))
        return _command_line("run", options)

    @property
    def _out_option(self) -> tuple[str, object]:
        return "--out", None if self.is_public or self.out == Invocation.out else self.out

    @cached_property
    def present(self) -> Present:
        """The methods and tasks that the names in the folder of runs stand for."""
        return Present(self.out, self.tasks)

    def _task_argument(self, name: str) -> str:
        """Return what `--task` takes for a task: its name, or the path of the user's file."""
        if lookup.is_path(name):
            return name
        found = self.present.find_task(name)
        return self._from_here(found[0]) if found else f"{name}.yaml"

    def _method_argument(self, name: str, family: str) -> str:
        """Return what `--method` takes for a method: its name, or the path of the user's file.

        For a class, or a file that has gone, that is the copy of its source that a run has kept.
        """
        if lookup.is_path(name):
            return name
        if found := self.present.find_method(name, family):
            return self._from_here(found[0])
        copy = self.present.kept_source(name, family)
        return self._from_here(str(copy)) if copy else f"{name}.py"

    def _from_here(self, reference: str) -> str:
        """Return a path as it is typed in the working folder. A name stays as it is."""
        if not lookup.is_path(reference):
            return reference
        path = expand_user(reference).absolute()
        if path.is_relative_to(Path.cwd()):
            return str(path.relative_to(Path.cwd()))
        return path.name if self.is_public else str(path)


def missing_runs(entries: Sequence[Entry], present: Present) -> list[MissingRuns]:
    """Return the swept values and the listed settings that a table's entries lack."""
    return [*missing_parts(entries), *missing_settings(entries, present)]


def missing_parts(entries: Sequence[Entry]) -> Iterator[MissingRuns]:
    """Yield the runs of each entry that lacks a swept value, or has a seed that does."""
    for entry in entries:
        if lacks := [value for value in entry.lacks if value not in entry.declined]:
            (name,) = entry.first.task_sweep
            caption = f"{entry.label} lacks {name} {', '.join(map(format_value, lacks))}"
            settings = changed_settings(entry) | {TASK_PREFIX + name: lacks}
            yield MissingRuns(caption, entry.first.method, settings)
        elif (seeds := entry.unfinished) and not entry.declined:
            caption = f"{entry.label} has only part of seed {', '.join(map(str, seeds))}"
            yield MissingRuns(caption, entry.first.method, changed_settings(entry), max(seeds) + 1)


def missing_settings(entries: Sequence[Entry], present: Present) -> Iterator[MissingRuns]:
    """Yield the baselines that lack settings which the task file lists, such as a frontier's."""
    first = entries[0].first
    task = present.task(first.task)
    if task is None or task.family != first.family:
        return
    for name, wanted in _listed_settings(task, first.protocol).items():
        have = [entry.first.params for entry in entries if entry.first.method == name]
        if absent := sum(params not in have for params in wanted):
            yield MissingRuns(f"{name} lacks {absent} of its {len(wanted)} settings", name)


def _listed_settings(task: Task, protocol: str) -> dict[str, list[dict[str, Any]]]:
    """Return the baselines of which a protocol runs several settings, with all their parameters."""
    listed = {}
    for name in task.protocols[protocol].settings if protocol in task.protocols else ():
        if name in lookup.method_files(task.family):
            method = lookup.bundled_method(name, task.family)
            if len(wanted := combinations(default_settings(task, protocol, method))) > 1:
                listed[name] = [method.defaults | setting for setting in wanted]
    return listed


def missing_baselines(entries: Sequence[Entry]) -> list[MissingRuns]:
    """Return the baselines that have no entry in a bundled task's table.

    Those whose settings the task lists are left to `missing_settings`.
    """
    first = entries[0].first
    if first.task in lookup.task_files() and not first.task_params:
        task = lookup.bundled_task(first.task)
        listed = _listed_settings(task, first.protocol)
        present = {entry.first.method for entry in entries}.union(listed, entries[0].unfit_methods)
        if absent := [method.name for method in applicable(task) if method.name not in present]:
            return [MissingRuns("Not run", ",".join(absent))]
    return []


def _table_options(tasks: str, protocol: str) -> list[tuple[str, object]]:
    return [("--task", tasks), ("--protocol", None if protocol == "standard" else protocol)]


def _command_line(command: str, options: Sequence[tuple[str, object]]) -> str:
    words = [word for flag, value in options if value is not None for word in (flag, str(value))]
    return shlex.join(["bench", command, *words])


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
                usual |= default_settings(task, first.protocol, spec)
    return {name: [value] for name, value in first.params.items() if usual.get(name) != [value]}


def _candidate_sources(entry: Entry) -> Iterator[MethodSpec]:
    name, family = entry.first.method, entry.first.family
    with suppress(UsageError):
        yield lookup.find_method(lookup.safe_name(name), family)
    for path in (entry.parts[0] if entry.parts else entry).files[0].sources():
        with suppress(UsageError):  # a file that the method imports defines no method
            yield read_method(path, name)
