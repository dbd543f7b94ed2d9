"""Writes records as MLflow runs. Importing this loads MLflow, which takes seconds."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, ViewType

from consolibench.records.entries import format_value
from consolibench.records.record import Record
from consolibench.records.store import DREAMS, HISTORY, TRACES

_PREFIX = "consolibench/"  # of an experiment's name; the task's name follows
_ID_TAG = "consolibench.id"
_PARENT_TAG = "mlflow.parentRunId"


class MlflowStore:
    """An MLflow store with an experiment for each task.

    Args:
        uri: Its tracking URI.
        artefacts: Where it keeps files, if it is the store of a folder of runs. Any other store
            may be on another machine, so it gets a run's files only with `BENCH_TRACK_FILES=1`.
    """

    def __init__(self, uri: str, artefacts: Path | None) -> None:
        self._uri, self._client, self._artefacts = uri, MlflowClient(uri), artefacts
        self._takes_files = bool(artefacts) or os.environ.get("BENCH_TRACK_FILES") == "1"

    def log(self, record: Record, folder: Path) -> None:
        """Add a record and the files in its `folder`, in place of an earlier attempt."""
        client, experiment = self._client, self._experiment_id(record.task)
        end = int(record.finished.timestamp() * 1000)
        for earlier in client.search_runs([experiment], f"tags.`{_ID_TAG}` = '{record.id}'"):
            if earlier.info.end_time == end:
                return
            client.delete_run(earlier.info.run_id)

        provenance = record.provenance.model_dump(exclude={"versions"}) | record.provenance.versions
        error = record.error if self._takes_files else None  # it may quote code or data
        tags = {"id": record.id, "error": error, **record.declarations, **provenance}
        run_id = client.create_run(
            experiment,
            start_time=end - int(record.cost.wall_seconds * 1000),
            tags={f"consolibench.{k}": format_value(v) for k, v in tags.items() if v is not None},
            run_name=f"{record.method}, seed {record.seed}",
        ).info.run_id
        params = {
            **record.model_dump(include={"task", "task_version", "protocol", "method", "seed"}),
            **{f"task.{name}": value for name, value in record.task_params.items()},
            **{f"method.{name}": value for name, value in record.params.items()},
        }
        client.log_batch(
            run_id,
            [Metric(_key(name), value, end, step) for name, step, value in _points(record, folder)],
            [Param(_key(name), format_value(value)) for name, value in params.items()],
        )
        for path in sorted(folder.iterdir()) if self._takes_files else ():
            if path.name not in (TRACES, DREAMS):  # they are large
                client.log_artifact(run_id, str(path))
        client.set_terminated(run_id, "FAILED" if record.status == "failed" else "FINISHED", end)

    def record_ids(self) -> set[str]:
        """Return the id of each record that the store was given, even if it is deleted there."""
        return {run.data.tags.get(_ID_TAG, "") for run in self._runs(view=ViewType.ALL)}

    def remove(self, record_ids: Container[str]) -> None:
        """Delete the runs of these records from a folder's own store, and its copies of files."""
        assert self._artefacts
        for run in self._runs():
            if run.data.tags.get(_ID_TAG) in record_ids:
                self._client.delete_run(run.info.run_id)
                for copies in self._artefacts.glob(f"*/{run.info.run_id}"):
                    shutil.rmtree(copies)

    def follow_the_folder(self) -> None:
        """Make the experiments of a folder's own store again, if that folder has been moved.

        MLflow keeps the absolute path of each experiment's files, and has no call that changes it.
        """
        assert self._artefacts
        for experiment in self._client.search_experiments():
            parent, _, task = unquote(experiment.artifact_location).rpartition("/")
            parent = parent.removeprefix("file://")
            if parent.endswith("/.mlflow/artifacts") and parent != str(self._artefacts):
                self._make_again(experiment, task, self._artefacts / task)

    def _make_again(self, old: Experiment, task: str, files: Path) -> None:
        """Move an experiment's runs to a new one, with all that the user has added to them."""
        client, old_id = self._client, old.experiment_id
        if old.name == _PREFIX + task:
            client.rename_experiment(old_id, f"{old.name} before a move ({uuid.uuid4().hex[:6]})")
        new_id = self._experiment_id(task)
        for name, value in old.tags.items():
            client.set_experiment_tag(new_id, name, value)
        copies: dict[str, str] = {}
        for run in sorted(self._runs(old_id), key=lambda run: run.info.start_time):
            copies[run.info.run_id] = self._copy(run, new_id, copies)
            with suppress(FileNotFoundError):  # a run may have no files
                (files / run.info.run_id).rename(files / copies[run.info.run_id])
            client.delete_run(run.info.run_id)
        # Models and traces cannot be copied, so an experiment that has any stays in view.
        if not (client.search_logged_models([old_id]) or client.search_traces(locations=[old_id])):
            client.delete_experiment(old_id)

    def _copy(self, run: Run, experiment: str, copies: dict[str, str]) -> str:
        """Copy a run, and return the copy's id. `copies` has those of the runs before it."""
        client, info, tags = self._client, run.info, dict(run.data.tags)
        if tags.get(_PARENT_TAG) in copies:
            tags[_PARENT_TAG] = copies[tags[_PARENT_TAG]]
        copy: str = client.create_run(experiment, info.start_time, tags).info.run_id
        curves = (client.get_metric_history(info.run_id, name) for name in run.data.metrics)
        points = [Metric(p.key, p.value, p.timestamp, p.step) for curve in curves for p in curve]
        client.log_batch(copy, points, [Param(*pair) for pair in run.data.params.items()])
        if run.inputs and run.inputs.dataset_inputs:
            client.log_inputs(copy, run.inputs.dataset_inputs)
        if info.end_time:
            client.set_terminated(copy, info.status, info.end_time)
        return copy

    def _runs(self, experiment: str | None = None, view: int = ViewType.ACTIVE_ONLY) -> list[Run]:
        """Return the runs of an experiment, or of all."""
        everywhere = (each.experiment_id for each in self._client.search_experiments(view))
        experiments = [experiment] if experiment else list(everywhere)
        page = self._client.search_runs(experiments, run_view_type=view)
        runs = list(page)
        while page.token:
            page = self._client.search_runs(experiments, run_view_type=view, page_token=page.token)
            runs += page
        return runs

    def _experiment_id(self, task: str) -> str:
        name = _PREFIX + task
        if self._uri.startswith("databricks"):  # a name is a path there, in a folder that exists
            name = f"{self._databricks_folder}/consolibench-{task}"
        if (experiment := self._client.get_experiment_by_name(name)) is None:
            location = (self._artefacts / task).as_uri() if self._artefacts else None
            return self._client.create_experiment(name, location)
        if experiment.lifecycle_stage == "deleted":
            self._client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    @cached_property
    def _databricks_folder(self) -> str:
        """The folder that the user has named, or else their own, which others cannot read."""
        if named := os.environ.get("BENCH_DATABRICKS_FOLDER"):
            return named.rstrip("/")
        from databricks.sdk import WorkspaceClient  # MLflow depends on it

        workspace = WorkspaceClient(profile=self._uri.partition("://")[2] or None)
        return f"/Users/{workspace.current_user.me().user_name}"


def _key(name: str) -> str:
    """Turn a name into one that MLflow accepts. A method may call its diagnostics anything."""
    group, slash, rest = name.partition("/")
    return (group + slash + re.sub(r"\W", "_", rest))[:250]


def _points(record: Record, folder: Path) -> Iterator[tuple[str, int, float]]:
    """Yield the name, step and value of each number to log.

    A curve replaces the metric of its name: MLflow shows the last step, which equals that metric.
    """
    for name, values in ({k: [v] for k, v in record.metrics.items()} | record.curves).items():
        yield from ((name, step, value) for step, value in enumerate(values))
    yield from ((f"cost/{name}", 0, value) for name, value in record.cost)
    yield from ((f"diagnostics/{name}", 0, value) for name, value in record.diagnostics.items())
    if (folder / HISTORY).exists():
        for loop, rows in json.loads((folder / HISTORY).read_bytes()).items():
            for step, row in enumerate(rows):
                yield from ((f"{loop}/{name}", step, value) for name, value in row.items())
