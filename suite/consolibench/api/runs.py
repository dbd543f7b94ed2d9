"""`run`: what `bench run` does, as a function."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from consolibench.api.arguments import Methods, References, checked, methods_of, sweep_of
from consolibench.catalogue.ablations import asked_for, with_ablations
from consolibench.catalogue.references import split_references
from consolibench.catalogue.requests import build_requests
from consolibench.catalogue.validation import validation_requests
from consolibench.core.workspace import Workspace
from consolibench.execution.container.config import Limits
from consolibench.execution.perform import IN_PROCESS
from consolibench.execution.runner import execute


@checked
def run(
    method: Methods,
    task: References,
    *,
    protocol: str = "standard",
    seeds: int | None = None,
    seed: int | None = None,
    params: Mapping[str, object] | None = None,
    out: str | Path = "runs",
    data_dir: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
    force: bool = False,
    track: bool = True,
    save_traces: bool = False,
    container: bool = False,
    memory: float = Limits.memory_gib,
    time_limit: float = Limits.minutes,
    debug: bool = False,
) -> list[dict[str, Any]]:
    """Run methods on tasks, and return the records that `bench run --json` prints.

    Runs that are finished already are not repeated.

    Args:
        method: Names, files or classes of methods: one, a list, or a string with commas. "all"
            stands for every baseline that applies to the task.
        task: Names or files of tasks, in the same forms.
        protocol: The size of the experiment, such as "quick", "standard" or "paper".
        seeds: Run seeds 0 to `seeds` − 1. By default, as many as the protocol has.
        seed: Run this seed alone. It cannot be given with `seeds`.
        params: Parameters of the method, or with the prefix "task." of the task, as `--set` takes
            them. A list is a sweep: `{"steps": [1, 2], "task.latent": 64}`.
        out: The folder of runs.
        data_dir: Where the data sets are. By default, `$BENCH_DATA`.
        device: "auto", or any of torch's devices, such as "cuda:1".
        jobs: How many jobs run at once, with one thread each. By default, one on each core.
        force: Whether to repeat runs that are finished.
        track: Whether to copy the records to MLflow.
        save_traces: Whether to keep the traces of each step beside the record.
        container: Whether to confine each method to a Docker or Podman container.
        memory: The memory limit of each container, in GiB.
        time_limit: The time limit of each container, in minutes.
        debug: Whether to run in this process, so that `breakpoint()` and a debugger work. Finished
            runs are repeated, nothing is saved, and a method's exception is raised as it is.

    Returns:
        A record for each task, method, setting and seed. A run that fails gives a record whose
        "status" is "failed", and that of a method which cannot fit its budget is "declined".

    Raises:
        UsageError: If an argument is wrong, or something that the runs need is missing.
    """
    requests = build_requests(
        methods_of(method),
        split_references(task),
        protocol=protocol.lower(),
        seeds=seeds,
        seed=seed,
        sweep=sweep_of(params),
        save_traces=save_traces,
    )
    workspace = Workspace.locate(out, data_dir)
    host = Limits(memory, time_limit) if container else IN_PROCESS
    records = execute(
        [*with_ablations(requests), *validation_requests(requests)],
        workspace,
        jobs=jobs,
        force=force,
        track=track,
        host=host,
        device=device,
        debug=debug,
    )
    asked = asked_for(records, requests, workspace.out)
    return [record.model_dump(mode="json") for record in asked]
