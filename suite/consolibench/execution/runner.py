"""Turns requests into records: plans the jobs, and has the unfinished ones done."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial

from consolibench.catalogue.cards import card_of
from consolibench.catalogue.names import Names, claim_names
from consolibench.core.devices import AUTO, is_cuda, require_device
from consolibench.core.errors import UsageError, one_line
from consolibench.core.workspace import Workspace
from consolibench.execution.container.config import ContainerConfig, Limits
from consolibench.execution.container.engine import find_engine
from consolibench.execution.container.image import prepare_image
from consolibench.execution.debugging import debug_runs
from consolibench.execution.memory import say_how_many_fit
from consolibench.execution.perform import IN_PROCESS, Assignment, WorkResult
from consolibench.execution.planning import Graph, make_plan
from consolibench.execution.pool import available_cores
from consolibench.execution.schedule import (
    PROCESSES_ON_ONE_GPU,
    LocalGraph,
    ProgressListener,
    schedule,
)
from consolibench.execution.slurm import Cluster, dispatch
from consolibench.execution.tracking import mirroring
from consolibench.family.plan import Outcome, Request
from consolibench.family.registry import load_family
from consolibench.records.record import Cost, Record, Run
from consolibench.records.record_json import read_record
from consolibench.records.store import RECORD, TRACEBACK, RunStore

log = logging.getLogger(__name__)


def execute(
    requests: Sequence[Request],
    workspace: Workspace,
    *,
    jobs: int | None = None,
    force: bool = False,
    track: bool = True,
    listener: ProgressListener | None = None,
    host: str | Limits = IN_PROCESS,
    device: str = AUTO,
    cluster: Cluster | None = None,
    checking: bool = False,
    debug: bool = False,
) -> list[Record]:
    """Do the runs that are not finished yet.

    Args:
        requests: The methods, tasks, settings and seeds to run.
        workspace: The folders for data, the cache and the records.
        jobs: How many work items to do at once. By default, one for each core.
        force: Whether to repeat finished runs too.
        track: Whether to mirror the records in MLflow.
        listener: Receives the progress of the work.
        host: Where each method runs. `Limits` put it in a container with those limits, and a
            string names a `Learner` class as "module:Class".
        device: A torch device, or "auto".
        cluster: What to ask Slurm for, if the work is to be done there.
        checking: Whether to run the checks of `bench check`, and keep their findings, not scores.
        debug: Whether to do the work in this process, where a debugger can stop in a method. The
            runs are done even if they are finished, without their ablations, and are not saved.
            A method's exception is raised, and so is `bdb.BdbQuit` if the debugger is quit.

    Returns:
        A record for each run, in the order of the requests. A run that fails has a failed record.
    """
    if jobs is not None and not (isinstance(jobs, int) and jobs >= 1):
        raise UsageError(f"--jobs should be at least 1, not {jobs!r}.")
    if debug:
        if cluster or isinstance(host, Limits):
            other = "--slurm" if cluster else "--container"
            raise UsageError(f"--debug runs the method in this process; leave out {other}.")
        return _debug(requests, workspace, device)
    if cluster:
        cluster.require()
    else:
        require_device(device)
    workspace.require_out(in_container=isinstance(host, Limits))
    store, listener = RunStore(workspace.out), listener or ProgressListener()
    host_of = _containers(host, workspace) if isinstance(host, Limits) else lambda _: host
    plan = make_plan(
        claim_names(requests, workspace.out),
        workspace,
        force=force,
        in_container=isinstance(host, Limits),
        device=device,
        available=cluster.device if cluster else None,
    )
    if cluster and not cluster.gpus and any(is_cuda(a.device) for _, a in plan.work):
        raise UsageError("These runs are for a GPU; add --gpus 1, or --device cpu.")
    if plan.records:
        log.info("%d of %d runs were finished already.", len(plan.records), len(plan.runs))
    to_do = [run for _, assignment in plan.work for run in assignment.wanted]
    with mirroring(store, to_do, enabled=track) as mirror_soon:
        if plan.work:
            workspace.require_cache()
            items = [replace(a, host=host_of(r), checking=checking) for r, a in plan.work]
            if cluster:
                graph = Graph(items)
                work = dispatch(graph, cluster, workspace.out, jobs, listener)
            else:
                graph = LocalGraph(items, on_the_gpu=jobs or PROCESSES_ON_ONE_GPU)
                work = schedule(graph, _worker_count(items, jobs), listener)
            with closing(work):
                for index, result in work:
                    listener.finished(index)
                    item = graph.items[index]
                    if isinstance(item, Assignment):
                        for run in item.wanted:
                            plan.records[run.id] = _record(run, result, item)
                        mirror_soon()
    return [plan.records[run] for run in plan.runs]


def _debug(requests: Sequence[Request], workspace: Workspace, device: str) -> list[Record]:
    if any(request.save_traces for request in requests):
        raise UsageError("--debug saves nothing; leave out --save-traces.")
    require_device(device)
    workspace.require_cache()
    asked = [request for request in Names(workspace.out).give(requests) if not request.ablates]
    plan = make_plan(asked, workspace, force=True, device=device)
    return debug_runs([assignment for _, assignment in plan.work], workspace.cache)


def _containers(limits: Limits, workspace: Workspace) -> Callable[[Request], str | ContainerConfig]:
    """Return a function that gives a request its container, and builds the image on first use."""
    engine, logs = find_engine(), workspace.cache / "images"
    image = cache(partial(prepare_image, engine, logs=logs))

    def container(request: Request) -> ContainerConfig:
        card, gpu = card_of(request.ablates or request.method), is_cuda(request.device)
        libraries = load_family(request.method.family).method_libraries
        built = image(libraries, card.requirements if card else (), gpu=gpu)
        return ContainerConfig(engine, built, limits, gpu)

    return container


def _worker_count(assignments: Sequence[Assignment], jobs: int | None) -> int:
    """Return how many workers to start: `jobs` or the default, but no more than fit in memory."""
    on_a_gpu = any(is_cuda(assignment.device) for assignment in assignments)
    cores = available_cores()
    wanted = jobs or (min(PROCESSES_ON_ONE_GPU, cores) if on_a_gpu else cores)
    limits = [load_family(a.job.family).max_parallel_jobs(a.job) or wanted for a in assignments]
    if min(limits) < min(wanted, len(assignments)):
        say_how_many_fit(min(limits))
    return min(wanted, *limits)


def _record(run: Run, result: WorkResult, assignment: Assignment) -> Record:
    """Return the record that the worker saved. If there is none, save and return a failure."""
    store = assignment.store
    if run.id in result.saved:
        path = store.folder(run, failed=result.saved[run.id]) / RECORD
        if record := read_record(path):
            return record
    record = assignment.record(run, Outcome(error=result.error), Cost(), device=assignment.device)
    traceback = result.traceback or f"{result.error}\n"
    try:
        store.save(record, {TRACEBACK: traceback.encode()}, replace=True)
    except OSError as error:
        log.warning("Could not write to %s: %s.", store.root, one_line(error))
    return record
