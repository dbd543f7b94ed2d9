"""What `bench run` says at its end."""

from collections import defaultdict
from collections.abc import Sequence

from consolibench.board.missing import Invocation
from consolibench.board.recap import recap
from consolibench.cli.scores import print_table
from consolibench.cli.terminal import complain, err, print_command
from consolibench.core.entries import entry_key, task_label
from consolibench.core.records import Record
from consolibench.core.store import TRACEBACK, RunStore
from consolibench.core.workspace import Workspace


def print_summary(records: Sequence[Record], workspace: Workspace, invocation: Invocation) -> None:
    """A table for each task, and the commands for the comparisons that are missing."""
    for table in recap(records, workspace, invocation.tasks):
        print_table(table, invocation, brief=True)
        if any(row.parts or row.standing for row in table.rows):
            print_command("To draw it among the others", invocation.plot_command(table.first))


def print_failures(records: Sequence[Record], workspace: Workspace | None) -> None:
    """Each cause once, with the seeds that it struck, and its traceback's place if that is kept."""
    alike = defaultdict(list)
    for record in records:
        alike[entry_key(record), record.error].append(record)
    for group in alike.values():
        first, seeds = group[0], ", ".join(str(record.seed) for record in group)
        plural = "s" if len(group) > 1 else ""
        complain(
            f"{first.method} failed on {task_label(first)} (seed{plural} {seeds}): {first.error}."
        )
        path = workspace and RunStore(workspace.out).folder(first, failed=True) / TRACEBACK
        if path and path.exists():
            err.print(f"  See {path}", style="dim")
