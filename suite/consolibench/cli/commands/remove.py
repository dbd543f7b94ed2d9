"""The `bench remove` command."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from consolibench.cli import options
from consolibench.cli.output.terminal import new_table, out
from consolibench.core.errors import UsageError, printable
from consolibench.core.wording import counted

_ENTRY = 'A method, one version of it, or one setting: mine, mine@3fa2c1 or "mine lr=0.1".'


def remove(
    references: Annotated[
        list[str] | None, Argument(metavar="[METHOD]...", help=_ENTRY, show_default=False)
    ] = None,
    task: Annotated[list[str] | None, options.Names(help="Default: all tasks.")] = None,
    protocol: Annotated[
        str | None, Option(metavar="NAME", parser=str.lower, help="Default: all protocols.")
    ] = None,
    earlier: Annotated[
        bool, Option("--earlier", help="Only earlier versions of methods, tasks and data.")
    ] = False,
    runs: options.Runs = options.RUNS,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete runs from your folder of runs, after listing them."""
    from consolibench.board.removal import count_runs, entries_to_remove, remove_entries
    from consolibench.board.results import TaskResults
    from consolibench.core.workspace import Workspace
    from consolibench.records.entries import swept_value

    workspace = Workspace.locate(runs)
    tasks = options.names(task)
    entries = entries_to_remove(references or [], tasks, protocol, workspace, earlier=earlier)
    if not entries:
        out.print(f"There are no such runs in {runs}.")
        return
    table = new_table("table", "method", "version", "runs")
    for entry in entries:
        version = "present" if entry.current else "earlier"
        label = printable(entry.label)
        table.add_row(
            printable(TaskResults([[entry]], [swept_value(entry.first)]).title),
            label,
            version,
            str(count_runs(entry)),
        )
    out.print(table)
    how_many = counted(sum(map(count_runs, entries)), "run")
    if not yes and not sys.stdin.isatty():
        raise UsageError(f"Nothing was removed; add --yes to delete {how_many}.")
    if yes or typer.confirm(f"Delete {how_many}?"):
        remove_entries(entries, workspace)
        out.print(f"Removed {how_many} from {runs}.")
