"""Prints the results of runs in the terminal: tables of scores, and failures."""

from collections import defaultdict
from collections.abc import Sequence

import typer
from rich.console import JustifyMethod

from consolibench.board.missing import Invocation
from consolibench.board.render.cells import Layout, table_cells
from consolibench.board.render.screen import fit
from consolibench.board.render.view import View
from consolibench.board.run_summary import summarise_run
from consolibench.board.select import label_of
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
    blocks, footnotes = fit(cells, out.width)
    out.print(cells.title, style="bold cyan")
    for block in blocks:
        drawn = new_table()
        drawn.padding = (0, block.gap - 1, 0, 0)  # the box adds a space of its own
        for column, width in zip(block.columns, block.widths, strict=True):
            side: JustifyMethod = "right" if column.numeric else "left"
            drawn.add_column(column.heading, justify=side, overflow="fold", max_width=width)
        for index, row in enumerate(table.rows):
            texts = (str(column.cells[index]) for column in block.columns)
            drawn.add_row(*texts, style="" if row.remark or row.test_hidden else "bold")
        out.print(drawn)
        if block is not blocks[-1]:
            out.print()
    out.print(*footnotes, *cells.notes, style="dim", end="\n\n")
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
            print_command("To draw it among the others", invocation.plot_command(table.first))
    declined = (record for record in records if record.status == "declined")
    for text in dict.fromkeys(
        f"{label_of(r, records)} cannot fit {task_label(r)}: {r.error}." for r in declined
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
            f"{label_of(first, records)} failed on {task_label(first)} ({seeds}): {first.error}."
        )
        path = workspace and RunStore(workspace.out).folder(first, failed=True) / TRACEBACK
        if path and path.exists():
            err.print(f"  See {path}", style="dim")
    if failures:
        if hint:
            err.print(hint)
        raise typer.Exit(1)
