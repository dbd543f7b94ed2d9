"""Draws a table of scores in the terminal."""

from consolibench.board.missing import Invocation
from consolibench.board.rows import Table
from consolibench.board.sheets import sheet
from consolibench.cli.terminal import new_table, out, print_command

_WRAPPED_NAME = 14  # a name may wrap to this width, to keep the scores together


def print_table(table: Table, invocation: Invocation, *, brief: bool = False) -> None:
    """The title, the rows, a line on how to read them, and the commands for what is missing."""
    filled = sheet(table, invocation, brief=brief)
    out.print(filled.title, style="bold cyan")
    for block in filled.blocks(out.width, slack=max(0, filled.names[0].width - _WRAPPED_NAME)):
        drawn = new_table()
        for strip in block:
            if strip.numeric:
                drawn.add_column(strip.heading, justify="right", no_wrap=True)
            else:
                drawn.add_column(strip.heading, overflow="fold")
        for index, row in enumerate(table.rows):
            cells = (strip.cells[index].text for strip in block)
            drawn.add_row(*cells, style="" if row.remark else "bold")
        out.print(drawn, end="")
        out.print()
    out.print(*filled.notes, style="dim", end="\n\n")
    for lead, command in filled.commands:
        print_command(lead, command)
    if filled.commands and not brief:
        out.print()
