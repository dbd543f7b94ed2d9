"""The `bench verify` command."""

from typing import Annotated

import typer
from typer import Argument, Option

from consolibench.cli import options
from consolibench.cli.output.terminal import err
from consolibench.core.errors import UsageError
from consolibench.core.wording import counted


def verify(
    reference: Annotated[str, Argument(metavar="NAME|DIR", help="A submission.")],
    task: Annotated[list[str] | None, options.Names(help="Default: those of its records.")] = None,
    protocol: Annotated[
        str | None, Option(metavar="NAME", parser=str.lower, help="Default: those of its records.")
    ] = None,
    data_dir: options.DataDir = None,
    device: Annotated[
        str | None,
        Option(metavar="NAME", parser=str.lower, help="Default: cpu. cuda lends the method a GPU."),
    ] = None,
    jobs: options.Jobs = None,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
) -> None:
    """Run a submission again in a container, publish that in results/, and compare the two."""
    from consolibench.board.load import submitted_runs
    from consolibench.catalogue.submissions import find_submission
    from consolibench.cli.output.checks import print_checks, print_reproductions
    from consolibench.cli.output.progress_bars import showing_progress
    from consolibench.cli.output.results import exit_if_failed
    from consolibench.core.devices import is_cuda
    from consolibench.core.workspace import Workspace
    from consolibench.family.registry import load_family
    from consolibench.submitting.check import check_methods
    from consolibench.submitting.discrepancies import compare_with_submitted
    from consolibench.submitting.verify import RESULTS, requests_to_verify, rerun

    submission, workspace = find_submission(reference), Workspace.locate(data_dir=data_dir)
    limits = options.limits(True, memory, time_limit)
    assert limits
    requests = requests_to_verify(submission, options.names(task), protocol)
    for request in () if device else requests:
        if is_cuda(load_family(request.task.family).default_device(request)):
            raise UsageError(
                f"The protocol {request.protocol} of {request.task.name} is for a GPU; add "
                "--device cuda to lend the method one, or choose another --protocol."
            )
    with showing_progress() as bars:
        (results,) = check_methods([submission.method], limits, bars)
    print_checks(results, quiet=True)
    with showing_progress() as bars:
        records, published = rerun(
            requests, workspace, limits, bars, jobs=jobs, device=device or "cpu"
        )

    comparisons = list(compare_with_submitted(published, list(submitted_runs(submission))))
    if published:
        print_reproductions(comparisons)
        err.print(f"Wrote {counted(len(published), 'record')} to {RESULTS}, which the board shows.")
    exit_if_failed(records, None, "A task is published only once all its seeds succeed.")
    if any(comparison.mismatches for comparison in comparisons):
        raise typer.Exit(1)
