"""The `bench reproduce` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from consolibench.cli import options
from consolibench.cli.output.terminal import out as terminal
from consolibench.cli.output.terminal import print_command, print_facts


def reproduce(
    name: Annotated[
        str | None, Argument(metavar="FIGURE", help="Leave it out for a list.", show_default=False)
    ] = None,
    task: Annotated[list[str] | None, options.Names(help="Others than the figure's own.")] = None,
    protocol: options.Protocol = "standard",
    seeds: options.Seeds = None,
    output: Annotated[Path, Option(metavar="DIR", help="Where the plots go.")] = Path("figures"),
    form: Annotated[str, Option("--format", metavar="png|pdf", parser=str.lower)] = "png",
    out: options.Out = options.RUNS,
    data_dir: options.DataDir = None,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the commands for what it still needs.")
    ] = False,
    no_track: options.NoTrack = False,
) -> None:
    """Run what a figure of the papers still needs, draw it, and test its claims."""
    from consolibench.board.claims import Evidence, evaluate_claims
    from consolibench.board.invocation import Invocation
    from consolibench.board.render import paper_figures
    from consolibench.board.render.saving import save
    from consolibench.cli.output.claims import print_claims
    from consolibench.cli.output.progress_bars import showing_progress
    from consolibench.cli.output.results import exit_if_failed
    from consolibench.core.folders import require_writable
    from consolibench.core.workspace import Workspace
    from consolibench.execution.runner import execute

    if name is None:
        known = paper_figures.all_figures().items()
        print_facts(
            (key, f'{figure.title}, of "{figure.paper.title}"') for key, (_, figure) in known
        )
        return
    form = options.figure_format(form)
    family, figure = paper_figures.find_figure(name)
    figure = replace(figure, tasks=options.names(task) or figure.tasks)
    seeds = 1 if figure.unpublished else seeds
    workspace = Workspace.locate(out, data_dir)
    invocation = Invocation(figure.tasks, seeds=seeds, out=out, data_dir=data_dir)

    def evidence() -> Evidence:
        return Evidence.gather(protocol, workspace, own_first=bool(figure.unpublished))

    needed = list(paper_figures.runs_still_needed(figure, evidence(), seeds))
    if dry_run:
        if not needed:
            terminal.print(f"{figure.name} has all the runs that it needs.")
        for command in invocation.commands_for([runs for runs, _ in needed], protocol):
            print_command("To run", command)
        return
    require_writable(output, "choose another with --output")
    requests = [request for _, requests in needed for request in requests]
    if requests:
        with showing_progress(resumes=True) as bars:
            records = execute(
                requests, workspace, jobs=jobs, track=not no_track, listener=bars, device=device
            )
        exit_if_failed(records, workspace)

    terminal.print(f'{figure.title}, of "{figure.paper.title}"', style="bold cyan")
    found = evidence()
    for plot, drawing in paper_figures.drawings(
        family, figure, paper_figures.tables_of(figure, found)
    ):
        terminal.print(*save(drawing, output / f"{figure.name}-{plot}.{form}"), sep="\n")
    terminal.print("\nHow our set-up differs", style="bold")
    print_facts(("-", text) for text in paper_figures.differences(figure, protocol))
    results = [each for each in evaluate_claims(found, [family]) if each.number in figure.claims]
    if results:
        terminal.print()
        print_claims(results, invocation)
