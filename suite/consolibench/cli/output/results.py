"""Prints the results of runs in the terminal: tables of scores, and failures."""

from collections import defaultdict
from collections.abc import Sequence

import typer
from rich.console import JustifyMethod

from consolibench.board.invocation import Invocation
from consolibench.board.labels import run_label
from consolibench.board.render.cells import METHOD, Layout, table_cells
from consolibench.board.render.screen import GAP, blocks
from consolibench.board.render.view import View
from consolibench.board.run_summary import summarise_run
from consolibench.board.tables import Table
from consolibench.cli.output.terminal import err, new_table, out, print_command, print_error
from consolibench.core.workspace import Workspace
from consolibench.records.entries import entry_key, task_label
from consolibench.records.record import Record
from consolibench.records.store import TRACEBACK, RunStore


def print_table(
    table: Table, invocation: Invocation, view: View, layout: Layout = Layout.SCREEN
) -> None:
    """Print a table's title, its rows, its notes, and the commands for its missing runs."""
    cells = table_cells(table, invocation, view, layout)
    out.print(cells.title, style="bold cyan")
    for number, columns in enumerate(blocks(cells, out.width)):
        drawn = new_table()
        drawn.padding = (0, GAP - 1, 0, 0)  # the box adds a space of its own
        for column in columns:
            side: JustifyMethod = "right" if column.numeric else "left"
            drawn.add_column(
                column.heading, justify=side, overflow="fold", no_wrap=column.key != METHOD
            )
        for index, row in enumerate(table.rows):
            texts = (str(column.cells[index]) for column in columns)
            drawn.add_row(*texts, style="" if row.remark or row.test_hidden else "bold")
        if number:
            out.print()
        out.print(drawn)
    out.print(*cells.notes, style="dim", end="\n\n")
    for caption, command in cells.commands:
        print_command(caption, command)
    if cells.commands and layout is not Layout.RUN:
        out.print()


def print_summary(
    records: Sequence[Record],
    workspace: Workspace,
    invocation: Invocation,
    *,
    show_test: bool = False,
) -> None:
    """Print a short table of the records for each task, as at the end of `bench run`."""
    for table in summarise_run(records, workspace, invocation.tasks, show_test=show_test):
        print_table(table, invocation, View(), Layout.RUN)
        if any(row.parts or row.extra_columns for row in table.rows):
            print_command("To draw it among the others", invocation.plot_command(table.results))
    declined = (record for record in records if record.status == "declined")
    for text in dict.fromkeys(
        f"{run_label(r, records)} cannot fit {task_label(r)}: {r.error}." for r in declined
    ):
        out.print(text)


def exit_if_failed(records: Sequence[Record], workspace: Workspace | None, hint: str = "") -> None:
    """If any run failed, print each error once with its seeds, then the `hint`, and exit with 1.

    Given the `workspace` of the runs, it also says where each traceback is kept.
    """
    failures = defaultdict(list)
    for record in records:
        if record.status == "failed":
            failures[entry_key(record), record.error].append(record)
    for group in failures.values():
        first, seeds = group[0], ", ".join(str(record.seed) for record in group)
        seeds = f"seeds {seeds}" if len(group) > 1 else f"seed {seeds}"
        print_error(
            f"{run_label(first, records)} failed on {task_label(first)} ({seeds}): {first.error}."
        )
        path = workspace and RunStore(workspace.out).folder(first, failed=True) / TRACEBACK
        if path and path.exists():
            err.print(f"  See {path}", style="dim")
    if failures:
        if hint:
            err.print(hint)
        raise typer.Exit(1)
