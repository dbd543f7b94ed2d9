"""Prints what `bench doctor` and `bench check` find."""

from collections.abc import Sequence

import typer
from rich.text import Text

from consolibench.cli.terminal import new_table, out
from consolibench.execution.doctor import Finding


def report(findings: Sequence[Finding], *, quiet: bool = False) -> None:
    """A line for each, and exit 1 if one needs a fix. If all is well, `quiet` prints nothing."""
    table, well = new_table("", "check", "finding"), all(finding.ok for finding in findings)
    for finding in findings:
        verdict = Text("ok", "green") if finding.ok else Text("FIX", "bold red")
        table.add_row(verdict, finding.subject, finding.detail)
    if not (quiet and well):
        out.print(table)
    if not well:
        raise typer.Exit(1)
