"""The `bench plot` command."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from consolibench.cli import options


def plot(
    task: Annotated[list[str], options.Names(help="Tasks, separated by commas.")],
    method: Annotated[
        list[str] | None, options.Names(help="Default: all that have results.")
    ] = None,
    figure: Annotated[
        str | None, Option(metavar="NAME", help="One of those that `bench show TASK` lists.")
    ] = None,
    output: Annotated[
        Path, Option(metavar="PATH", help="A folder, or a .png or .pdf file for one figure.")
    ] = Path("figures"),
    form: Annotated[str, Option("--format", metavar="png|pdf", help="In a folder.")] = "png",
    protocol: options.Protocol = "standard",
    out: options.Runs = options.RUNS,
    assignments: options.Conditions = None,
    name: options.DisplayNames = None,
    show_test: Annotated[
        bool, Option("--show-test", help="Draw every setting, and not only the chosen one.")
    ] = False,
) -> None:
    """Draw a task's records, each figure with its numbers as CSV."""
    from consolibench.board.invocation import Invocation
    from consolibench.board.render import plots
    from consolibench.board.render.saving import save
    from consolibench.board.render.view import View, parse_names
    from consolibench.core.workspace import Workspace

    is_file = bool(output.suffix) and not output.is_dir()
    form = options.figure_format(output.suffix[1:] if is_file else form)
    view = View(options.names(method), names=parse_names(name))
    invocation = Invocation(options.names(task), out=out)
    workspace, settings = Workspace.locate(out), options.sweep(assignments)
    drawings = plots.draw(
        figure, protocol, workspace, invocation, view, settings, show_test=show_test
    )
    written = [
        path
        for stem, drawing in islice(drawings, 1 if is_file else None)
        for path in save(drawing, output if is_file else output / f"{stem}.{form}")
    ]
    typer.echo("\n".join(map(str, written)))
