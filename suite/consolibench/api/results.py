"""Reads results: the leaderboard as rows, and the leaderboard and the records as pandas frames."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from consolibench.api.arguments import References, checked, sweep_of
from consolibench.board.leaderboard import build_leaderboard
from consolibench.board.load import StoredRun, read_results
from consolibench.board.select import require_protocol, task_names
from consolibench.catalogue.references import split_references
from consolibench.core.workspace import Workspace
from consolibench.family.registry import FAMILIES
from consolibench.records.entries import entry_key

if TYPE_CHECKING:
    import pandas as pd


@checked
def leaderboard(
    task: References = (),
    *,
    protocol: str = "standard",
    out: str | Path = "runs",
    params: Mapping[str, object] | None = None,
) -> list[dict[str, Any]]:
    """Rank the methods in your runs and the published ones.

    Args:
        task: Tasks, by name or file, or families: one, a list, or a string with commas. By
            default, all that have results.
        protocol: The protocol whose results are ranked.
        out: The folder of your runs.
        params: Values of the tasks' parameters at which alone to rank, such as
            `{"task.budget": "32KiB"}`.

    Returns:
        The rows that `bench leaderboard --format json` prints, table by table. In a row of an
        earlier task version or family revision, "outdated" gives the reason; otherwise it is None.

    Raises:
        UsageError: If a task or the protocol is unknown, or no results have the `params`.
    """
    references, workspace = split_references(task), Workspace.locate(out)
    return build_leaderboard(references, protocol.lower(), workspace, sweep_of(params)).as_data()


@checked
def leaderboard_frame(
    task: References = (),
    *,
    protocol: str = "standard",
    out: str | Path = "runs",
    params: Mapping[str, object] | None = None,
) -> "pd.DataFrame":
    """Return the rows of `leaderboard` as a frame.

    Args:
        task: Tasks or families, as for `leaderboard`.
        protocol: The protocol whose results are ranked.
        out: The folder of your runs.
        params: Values of the tasks' parameters, as for `leaderboard`.

    Returns:
        A row for each entry of each table. Nested fields become columns with dots in their names,
        such as "score.mean", "at.32 KiB.margin" and "params.steps".

    Raises:
        UsageError: If a task or the protocol is unknown, or no results have the `params`.
    """
    return _frame(leaderboard(task, protocol=protocol, out=out, params=params))


@checked
def records_frame(
    task: References = (), *, protocol: str = "standard", out: str | Path = "runs"
) -> "pd.DataFrame":
    """Return the successful runs, yours and the published ones, as a frame.

    Args:
        task: Tasks or families, as for `leaderboard`. By default, all that have results.
        protocol: The protocol of the runs.
        out: The folder of your runs.

    Returns:
        A row for each run, with the fields of its record but "items". Nested fields become columns
        such as "params.steps" and "metrics.test_accuracy". "origin" is "local" for a run that only
        you have. "folder" is the `Path` of the run's files, or None for a published run.

    Raises:
        UsageError: If a task or the protocol is unknown.
    """
    workspace, references = Workspace.locate(out), split_references(task)
    families = {name.lower() for name in references} & {*FAMILIES}
    own = [reference for reference in references if reference.lower() not in families]
    named = task_names(own, workspace) if own else []
    tasks = dict.fromkeys(named if named and not families else [*named, *task_names([], workspace)])
    runs = sorted(read_results(tasks, workspace, own_first=True), key=_order)
    require_protocol(protocol.lower(), runs)
    return _frame(
        [
            record.model_dump(mode="json", exclude={"items"})
            | {
                "finished": record.finished,
                "origin": origin.value,
                "folder": None if files.line else files.path,
            }
            for record, files, origin in runs
            if record.status == "ok"
            and record.protocol == protocol.lower()
            and (not references or record.task in named or record.family in families)
        ]
    )


def _order(run: StoredRun) -> tuple[str, str, str, int]:
    """Return a sort key that keeps the seeds of each setting together."""
    return run.record.task, run.record.method, entry_key(run.record), run.record.seed


def _frame(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    """Flatten rows. A field that is None in some rows and nested in the others gets no column."""
    import pandas as pd

    frame = pd.json_normalize(rows)
    nested = {name.rpartition(".")[0] for name in frame.columns}
    return frame.drop(columns=[c for c in frame.columns if c in nested and frame[c].isna().all()])
