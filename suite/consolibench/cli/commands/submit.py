"""The `bench submit` command."""

from typing import Annotated

from typer import Argument

from consolibench.cli import options
from consolibench.cli.output.terminal import err
from consolibench.core.wording import counted


def submit(
    reference: Annotated[str, Argument(metavar="NAME|FILE|DIR", help="A submission.")],
    task: Annotated[
        list[str] | None, options.Names(help="Default: the family's main tasks.")
    ] = None,
    protocol: options.Protocol = "standard",
    out: options.Out = options.RUNS,
    data_dir: options.DataDir = None,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    no_track: options.NoTrack = False,
    container: options.Container = False,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
) -> None:
    """Check a submission, run what is missing, and write its records beside it."""
    from consolibench.board.invocation import Invocation
    from consolibench.catalogue.submissions import find_submission
    from consolibench.cli.output.checks import print_checks
    from consolibench.cli.output.progress_bars import showing_progress
    from consolibench.cli.output.results import exit_if_failed, print_summary
    from consolibench.core.workspace import Workspace
    from consolibench.execution.perform import IN_PROCESS
    from consolibench.execution.runner import execute
    from consolibench.submitting.check import check_methods
    from consolibench.submitting.submit import (
        remove_former_ablations,
        require_own_name,
        submission_requests,
        write_records,
    )

    submission, workspace = find_submission(reference), Workspace.locate(out, data_dir)
    limits = options.limits(container, memory, time_limit)
    requests = submission_requests(submission, options.names(task), protocol)
    require_own_name(submission, workspace.out)
    with showing_progress() as bars:
        (results,) = check_methods([submission.method], limits, bars)
    print_checks(results, quiet=True)
    with showing_progress(resumes=True) as bars:
        records = execute(
            requests,
            workspace,
            jobs=jobs,
            track=not no_track,
            listener=bars,
            host=limits or IN_PROCESS,
            device=device,
        )
    written = write_records(records, submission.records)

    invocation = Invocation(options.names(task), out=out, data_dir=data_dir)
    print_summary(records, workspace, invocation)
    if written:
        remove_former_ablations(submission)
        err.print(
            f"Wrote {counted(len(written), 'record')} to {submission.records.root}. The board says "
            "self-reported until a maintainer has verified the submission; open a pull request "
            "with that alone."
        )
    exit_if_failed(records, workspace, "A task is submitted only once all its seeds succeed.")
