"""Writes the commands that we suggest to a user, with the options of their own command."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from consolibench.board.missing import MissingRuns, Settings
from consolibench.board.results import TaskResults
from consolibench.catalogue import lookup
from consolibench.catalogue.present import Present
from consolibench.catalogue.requests import TASK_PREFIX
from consolibench.core.workspace import expand_user
from consolibench.family.claims import RunSpec
from consolibench.records.entries import format_settings, format_value


@dataclass(frozen=True)
class Invocation:
    """The options of the user's command, which the commands that we suggest must repeat."""

    tasks: Sequence[str] = ()
    seeds: int | None = None
    seed: int | None = None
    out: Path = Path("runs")
    data_dir: str | None = None
    is_public: bool = False  # whether the commands may name nothing outside the working folder

    def command(self, missing: MissingRuns, results: TaskResults) -> str:
        """Return the `bench run` command for the runs that are `missing` among the `results`."""
        record = results.first
        changed = {TASK_PREFIX + name: [value] for name, value in results.task_params.items()}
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

    def plot_command(self, results: TaskResults) -> str:
        """Return the `bench plot` command for the results."""
        options = _table_options(self._task_argument(results.first.task), results.first.protocol)
        options += [("--set", text) for text in format_settings(results.fixed_params, TASK_PREFIX)]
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


def _table_options(tasks: str, protocol: str) -> list[tuple[str, object]]:
    return [("--task", tasks), ("--protocol", None if protocol == "standard" else protocol)]


def _command_line(command: str, options: Sequence[tuple[str, object]]) -> str:
    words = [word for flag, value in options if value is not None for word in (flag, str(value))]
    return shlex.join(["bench", command, *words])
