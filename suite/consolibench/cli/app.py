"""The entry point of `bench`: lists the commands, and turns errors into exit codes."""

import gc
import io
import sys
from bdb import BdbQuit
from typing import Annotated

import typer

from consolibench.cli.commands.check import check
from consolibench.cli.commands.claims import claims
from consolibench.cli.commands.compare import compare
from consolibench.cli.commands.data import data
from consolibench.cli.commands.doctor import doctor
from consolibench.cli.commands.leaderboard import leaderboard
from consolibench.cli.commands.listing import list_
from consolibench.cli.commands.new import new
from consolibench.cli.commands.plot import plot
from consolibench.cli.commands.remove import remove
from consolibench.cli.commands.reproduce import reproduce
from consolibench.cli.commands.run import run
from consolibench.cli.commands.show import show
from consolibench.cli.commands.submit import submit
from consolibench.cli.commands.ui import ui
from consolibench.cli.commands.verify import verify
from consolibench.cli.output.terminal import err, print_error, route_logging
from consolibench.core.errors import UsageError, one_line

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
for command in (
    *(run, leaderboard, compare, plot, claims, reproduce, remove),
    *(list_, show, data, doctor, ui),
):
    app.command(command.__name__.removesuffix("_"))(command)
for step in (new, check, submit, verify):
    app.command(rich_help_panel="Submitting a method")(step)


@app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """The benchmark for memory consolidation methods.

    Start with `bench run --method refiner --task digits`.
    """
    if version:
        from importlib import metadata

        typer.echo(metadata.version("consolibench"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main() -> None:
    """Run the command line. Exit with 0, 1 if a run failed, 2 for a mistake, or 130 on Ctrl-C."""
    route_logging()
    # Records and imports make many objects and hardly any garbage. So the collector seldom looks
    # at new objects, and far more seldom at those that it has kept before.
    gc.set_threshold(100_000, 100)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every locale can encode ±
    try:
        sys.exit(app(prog_name="bench", standalone_mode=False))
    except UsageError as error:
        print_error(str(error))
    except typer.TyperException as error:
        print_error(" ".join(error.format_message().split()))
    except BdbQuit:
        err.print("Stopped in the debugger.")
        sys.exit(0)
    except OSError as error:  # such as a full disk
        if "--debug" in sys.argv:  # it may be the method's
            raise
        print_error(f"{one_line(error)}{f' ({error.filename})' if error.filename else ''}.")
        sys.exit(1)
    sys.exit(2)
