"""The `bench compare` command."""

from typing import Annotated

from typer import Argument

from consolibench.cli import options
from consolibench.cli.output import terminal

_ENTRY = 'A name or a file, perhaps with settings: "dropout p=0.8".'


def compare(
    a: Annotated[str, Argument(help=_ENTRY)],
    b: Annotated[str, Argument(help="Likewise.")],
    task: options.Tasks = None,
    protocol: options.Protocol = "standard",
    out: options.Runs = options.RUNS,
    assignments: options.Conditions = None,
    as_json: options.Json = False,
    diagnostics: options.Diagnostics = False,
) -> None:
    """Say how far one method is above another, in a sentence that can be quoted."""
    from consolibench.board.compare import compare_entries
    from consolibench.board.invocation import Invocation
    from consolibench.board.leaderboard import build_leaderboard
    from consolibench.board.render.view import View
    from consolibench.cli.output.results import print_table
    from consolibench.core.workspace import Workspace

    invocation = Invocation(options.names(task), out=out)
    settings = options.sweep(assignments)
    board = build_leaderboard(invocation.tasks, protocol, Workspace.locate(out), settings)
    found = compare_entries(a, b, board)
    if as_json:
        terminal.print_json([comparison.as_data() for comparison in found])
        return
    view = View(methods=(a, b), diagnostics=diagnostics)
    for comparison in found:
        # An earlier version is here only if it was named.
        print_table(comparison.table.shown(all_versions=True), invocation, view)
        terminal.out.print(comparison.sentence, soft_wrap=True, end="\n\n")
