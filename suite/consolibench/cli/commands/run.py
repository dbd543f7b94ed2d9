"""The `bench run` command."""

from typing import Annotated

from typer import Option

from consolibench.cli import options
from consolibench.cli.output.terminal import err, print_json


def run(
    method: Annotated[list[str], options.Names(help="Methods, separated by commas, or `all`.")],
    task: Annotated[list[str], options.Names(help="Tasks, separated by commas.")],
    protocol: options.Protocol = "standard",
    seeds: options.Seeds = None,
    seed: Annotated[int | None, Option(metavar="K", help="Run this seed alone.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="A parameter: `steps=4`, `task.crossfit=0.25`, or a sweep: `beta=1e-4,1e-3`.",
        ),
    ] = None,
    out: options.Out = options.RUNS,
    data_dir: options.DataDir = None,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List what would run and what is cached.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Repeat runs that are finished.")] = False,
    debug: Annotated[
        bool,
        Option("--debug", help="Run in this process, so that breakpoints work. Saves nothing."),
    ] = False,
    no_track: options.NoTrack = False,
    save_traces: Annotated[
        bool, Option("--save-traces", help="Keep the traces of each step beside the record.")
    ] = False,
    show_test: Annotated[
        bool, Option("--show-test", help="In a sweep, show every setting's test scores.")
    ] = False,
    no_ablation: Annotated[
        bool, Option("--no-ablation", help="Do not run a method's own ablation with it.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the records, not a table.")] = False,
    container: options.Container = False,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
    slurm: options.Slurm = False,
    partition: options.Partition = None,
    gpus: options.Gpus = None,
) -> None:
    """Run methods on tasks, and show the scores beside their ablations and controls."""
    from consolibench.board.invocation import Invocation
    from consolibench.catalogue.ablations import asked_for, with_ablations
    from consolibench.catalogue.names import Names
    from consolibench.catalogue.requests import build_requests
    from consolibench.catalogue.validation import validation_requests
    from consolibench.cli.output.dry_run import print_dry_run
    from consolibench.cli.output.progress_bars import showing_progress
    from consolibench.cli.output.results import exit_if_failed, print_summary
    from consolibench.core.workspace import Workspace
    from consolibench.execution.perform import IN_PROCESS
    from consolibench.execution.runner import execute

    workspace = Workspace.locate(out, data_dir)
    invocation = Invocation(options.names(task), seeds, seed, out, data_dir)
    requests = build_requests(
        options.names(method),
        invocation.tasks,
        protocol=protocol,
        seeds=seeds,
        seed=seed,
        sweep=options.sweep(assignments),
        save_traces=save_traces,
    )
    planned = requests if no_ablation else with_ablations(requests)
    planned = [*planned, *validation_requests(requests)]
    host = options.limits(container, memory, time_limit, slurm) or IN_PROCESS
    cluster = options.cluster(slurm, partition, gpus, memory, time_limit)
    if dry_run:
        planned = Names(workspace.out).give(planned)
        print_dry_run(planned, workspace, force=force, in_container=container, as_json=as_json)
        return
    with showing_progress(resumes=not debug) as bars:
        records = execute(
            planned,
            workspace,
            jobs=jobs,
            force=force,
            track=not no_track,
            listener=bars,
            host=host,
            device=device,
            cluster=cluster,
            debug=debug,
        )

    asked = asked_for(records, requests, workspace.out)
    if as_json:
        print_json([record.model_dump(mode="json") for record in asked])
    else:
        print_summary(asked, workspace, invocation, show_test=show_test)
    if debug:
        err.print("With --debug, nothing is saved.", style="dim")
    exit_if_failed(records, None if debug else workspace)
