"""Does work in the caller's own process, one item at a time, so that a debugger can stop in it.

A person can change anything at a breakpoint. So nothing that a method has touched is kept: its
records and its training go to a temporary folder. The shared stages are cached as usual, since
they are all built before any method's code has run.
"""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from consolibench.core.errors import MethodError
from consolibench.core.generators import generators_kept
from consolibench.execution.perform import Assignment, build_stage, perform
from consolibench.execution.planning import Graph
from consolibench.family.plan import Stage
from consolibench.family.registry import load_family
from consolibench.records.record import Record
from consolibench.records.store import RunStore

log = logging.getLogger(__name__)

_GUEST = "consolibench.execution.learners.local:GuestLearner"
_GUARDED_GUEST = "consolibench.execution.learners.local:guarded_guest"


def debug_runs(assignments: Sequence[Assignment], cache: Path) -> list[Record]:
    """Do the jobs here, and return their records. A method's exception is raised as it was."""
    for assignment in assignments:  # it raises if not even one job fits in memory
        load_family(assignment.job.family).max_parallel_jobs(assignment.job)
    graph = Graph(assignments)
    graph.download()
    for stage in (item for item in graph.items if isinstance(item, Stage)):
        log.info("Preparing: %s.", stage.title)
        with _as_in_a_worker():
            build_stage(stage)
    return [record for assignment in assignments for record in _debug_job(assignment, cache)]


def _debug_job(assignment: Assignment, cache: Path) -> list[Record]:
    log.info("Running %s.", assignment.title)
    job, family = assignment.job, load_family(assignment.job.family)
    host = _GUARDED_GUEST if family.forgets_on_reset else _GUEST
    with tempfile.TemporaryDirectory(prefix=".debug-", dir=cache) as folder, _as_in_a_worker():
        setup = family.with_own_cache(job.setup, Path(folder))
        job = replace(job, setup=setup, fills=())
        apart = replace(assignment, job=job, store=RunStore(Path(folder, "runs")), host=host)
        try:
            with _new_joblib_workers():
                return list(perform(apart, raising=True))
        except MethodError as error:
            raised: BaseException = error
    while isinstance(raised, MethodError) and raised.__cause__:
        raised = raised.__cause__
    raise raised  # outside the `except`, which would chain our wrapping to it


@contextmanager
def _new_joblib_workers() -> Iterator[None]:
    """End joblib's workers around the block. It reuses them, and each can hold only one method."""
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor(reuse=True).shutdown()
    try:
        yield
    finally:
        get_reusable_executor(reuse=True).shutdown()


@contextmanager
def _as_in_a_worker() -> Iterator[None]:
    """Run the block on one thread with torch's default settings, and then restore the caller's."""
    import sklearn  # noqa: F401  (only the thread pools that are loaded can be limited)
    import torch
    from threadpoolctl import threadpool_limits

    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        stack.enter_context(threadpool_limits(1))
        stack.enter_context(torch.inference_mode(False))  # which turns gradients on as well
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.enter_context(generators_kept())
        torch.set_num_threads(1)
        torch.set_default_dtype(torch.float32)
        torch.set_float32_matmul_precision("highest")
        yield
