"""The `bench leaderboard` command."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from consolibench.cli import options
from consolibench.cli.output.terminal import err, print_command
from consolibench.core.errors import UsageError, one_line


class Format(StrEnum):
    """The output formats of a board."""

    TABLE = "table"
    MARKDOWN = "markdown"
    CSV = "csv"
    JSON = "json"
    LATEX = "latex"
    HTML = "html"


_SUFFIXES = {
    ".md": Format.MARKDOWN,
    ".csv": Format.CSV,
    ".json": Format.JSON,
    ".tex": Format.LATEX,
    ".html": Format.HTML,
}


def leaderboard(
    task: options.Tasks = None,
    form: Annotated[
        Format | None,
        Option("--format", case_sensitive=False, help="Default: by --output's suffix, or table."),
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="PATH", help="A file; for html a folder, `site` by default.")
    ] = None,
    protocol: options.Protocol = "standard",
    out: options.Runs = options.RUNS,
    as_json: Annotated[bool, Option("--json", help="Short for --format json.")] = False,
    method: Annotated[
        list[str] | None,
        options.Names(help='Only these, with their own ablations: mine,"online labels=all".'),
    ] = None,
    columns: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Only these: score,vs_ablation,gap.")
    ] = None,
    assignments: options.Conditions = None,
    name: options.DisplayNames = None,
    diagnostics: options.Diagnostics = False,
    all_versions: Annotated[
        bool, Option("--all-versions", help="Also show the results of a method's earlier code.")
    ] = False,
) -> None:
    """Rank each task's methods, from your runs and the published ones."""
    from consolibench.board.invocation import Invocation
    from consolibench.board.leaderboard import build_leaderboard, runs_under_other_protocols
    from consolibench.board.render.cells import require_columns
    from consolibench.board.render.view import View, parse_names
    from consolibench.cli.output.results import print_table
    from consolibench.core.workspace import Workspace

    if as_json and form not in (None, Format.JSON):
        raise UsageError("Give --json or --format, not both.")
    form = Format.JSON if as_json else form
    form = form or _SUFFIXES.get(output.suffix.lower() if output else "", Format.TABLE)
    if output and form is Format.TABLE:
        raise UsageError("--output needs a --format: markdown, csv, json, latex or html.")
    if form is Format.HTML and output and output.suffix.lower() == ".html":
        raise UsageError("The site is a folder of pages; give --output one, such as `site`.")
    is_data = form in (Format.CSV, Format.JSON)
    if is_data and (columns or name):
        raise UsageError(f"--format {form} keeps every field as it is; drop --columns and --name.")
    if columns and diagnostics:
        raise UsageError("Give --columns or --diagnostics, not both.")
    view = View(
        options.names(method), options.names(columns), parse_names(name), all_versions, diagnostics
    )
    invocation, workspace = Invocation(options.names(task), out=out), Workspace.locate(out)
    board = build_leaderboard(invocation.tasks, protocol, workspace, options.sweep(assignments))
    if not board.tables:
        nothing = f"There are no such {protocol} results, published or in {out}"
        if output and form is not Format.HTML:
            raise UsageError(f"{nothing}, so {output} was not written.")
        err.print(f"{nothing}.")
    else:
        board = view.narrowed(board) if is_data else view.shown(board)
        require_columns(view, board.tables)

    if form is Format.TABLE:
        for table in board.tables:
            print_table(table, invocation, view)
        for absent in board.not_run:
            command = invocation.every_baseline(absent.name, protocol)
            print_command(f"{absent.name} is not run", command)
        if board.tables and not (columns or diagnostics):
            err.print("--diagnostics adds the columns that explain the scores.", style="dim")
    elif form is Format.HTML:
        from consolibench.board.claims import Evidence
        from consolibench.board.render.site.pages import write_site

        # Claims and figures rest on all the records, whichever boards were asked for.
        if invocation.tasks or assignments:
            evidence = Evidence.gather(protocol, workspace)
        else:
            evidence = Evidence.among(protocol, board.results)
        others = runs_under_other_protocols(invocation.tasks, protocol, workspace)
        if others and board.tables:  # without tables, that has been said already
            err.print(f"The site leaves out your runs under --protocol {' and '.join(others)}.")
        board = replace(board, other_protocols=others)
        typer.echo(write_site(board, evidence, invocation, view, output or Path("site")))
    else:
        from consolibench.board.render.formats import DATA_WRITERS, TEXT_WRITERS

        text = DATA_WRITERS[form](board) if is_data else TEXT_WRITERS[form](board, invocation, view)
        _print_or_write(text, output)


def _print_or_write(text: str, output: Path | None) -> None:
    if output is None:
        typer.echo(text, nl=False)
        return
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")
    except OSError as error:
        message = f"Cannot write {output} ({one_line(error)}); choose another --output."
        raise UsageError(message) from error
    typer.echo(output)
