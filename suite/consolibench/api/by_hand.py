"""Hands the caller what a run would have: all that a method is given, or a trained model."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from consolibench.api.arguments import (
    Method,
    checked,
    methods_of,
    sweep_of,
)
from consolibench.catalogue import lookup
from consolibench.catalogue.requests import TASK_PREFIX, build_requests, declarations
from consolibench.core.cache import is_complete
from consolibench.core.devices import require_device
from consolibench.core.errors import UsageError
from consolibench.core.generators import generators_kept
from consolibench.core.workspace import Workspace
from consolibench.execution.planning import on_device
from consolibench.execution.pool import available_cores
from consolibench.execution.schedule import LocalGraph, ProgressListener, schedule
from consolibench.family.plan import Job, Request, Stage
from consolibench.family.registry import load_family
from consolibench.family.task import Task
from consolibench.parsing.methods import MethodSpec, read_method


@checked
def given(
    task: str | Path,
    method: Method | None = None,
    *,
    protocol: str = "standard",
    seed: int = 0,
    params: Mapping[str, object] | None = None,
    data_dir: str | Path | None = None,
    device: str = "auto",
) -> Any:
    """Return what a run gives a method to learn from, to try things by hand.

    Shared stages that are not cached are built first. The result holds nothing of the test, and
    the state of the global random generators stays as it was.

    Args:
        task: The name or file of one task.
        method: The name, file or class of a method whose declarations apply, such as
            `labels = "all"`. It is not run. By default, nothing is declared.
        protocol: The size of the experiment, such as "quick", "standard" or "paper".
        seed: The seed of the run.
        params: Parameters, as for `run`, but with one value each: `{"task.crossfit": 0.25}`.
        data_dir: Where the data sets are. By default, `$BENCH_DATA`.
        device: Where the stages are built, and a language model is loaded. Other tensors are on
            the CPU.

    Returns:
        For a vision task, the `Memory`. For a continual task, a `(stream, day)` for each day.
        For a language task, the named tuple `(lesson, layout, prefix)`. For an episodic task,
        `(setting, episodes)`, where each episode is `(context, x, y)`.

    Raises:
        UsageError: If the arguments do not name one setting of one task, or a stage fails.
    """
    found = lookup.find_task(str(task))
    family = load_family(found.family)
    if method is None:
        for name in (name for name in params or {} if not name.startswith(TASK_PREFIX)):
            raise UsageError(
                f"{name!r} is for a method, and none is named; name one, or write "
                f"{TASK_PREFIX + name!r} for the task's."
            )
    methods = [_template_for(found)] if method is None else methods_of([method])
    requests = build_requests(
        methods, [str(task)], protocol=protocol.lower(), seed=seed, sweep=sweep_of(params)
    )
    first = requests[0]
    for other in requests:
        if other.method.name != first.method.name:
            raise UsageError("Name one method, or none.")
        ours, theirs = _deciding(first), _deciding(other)
        for name in (name for name in ours | theirs if ours.get(name) != theirs.get(name)):
            raise UsageError(f"{name} has several values here; choose one in `params`.")
    with generators_kept():
        return family.given(_prepared_job(first, data_dir, device).setup, seed)


@checked
def language_model(
    method: Method,
    task: str | Path = "gsm8k",
    *,
    protocol: str = "standard",
    seed: int = 0,
    params: Mapping[str, object] | None = None,
    data_dir: str | Path | None = None,
    device: str = "auto",
) -> Any:
    """Return a language method on its backbone, as a model for `lm_eval.simple_evaluate`.

    It is the model that `run` scores with the same arguments. If the method's training is not
    cached, it is done in this process. Neither that nor using the model changes the state of the
    global random generators.

    Args:
        method: The name, file or class of one language method.
        task: The name or file of the language task that it is trained on. With a task of
            documents the backbone is the frozen one, and the method sleeps on each context.
        protocol: The size of the experiment, such as "quick", "standard" or "paper".
        seed: The seed of the training.
        params: Parameters, as for `run`, but with one value each. A task that sweeps its budget
            needs one: `{"task.keep": 0.5}`.
        data_dir: Where the data sets are. By default, `$BENCH_DATA`.
        device: "auto", or any of torch's devices, such as "cuda:1".

    Returns:
        An `lm_eval.api.model.LM` that reads text with the method's updates to the cache.

    Raises:
        UsageError: If the arguments do not name one setting of a language method and one language
            task, or if the model does not fit in memory.
    """
    requests = build_requests(
        methods_of([method]),
        [str(task)],
        protocol=protocol.lower(),
        seed=seed,
        sweep=sweep_of(params),
    )
    if len(requests) > 1 and len({request.task_params.get("keep") for request in requests}) > 1:
        raise UsageError('Choose one budget, as in params={"task.keep": 0.5}.')
    if len(requests) > 1 or requests[0].task.family != "language":
        raise UsageError("Name one language method with one setting, and one language task.")
    with generators_kept():
        job = _prepared_job(requests[0], data_dir, device)
        # These load torch and the language extra, which planning has checked for.
        from consolibench.execution.learners.local import GuestLearner
        from consolibench.language.harness import load

        return load(job.setup, GuestLearner(job.code, job.method_params))


def _template_for(task: Task) -> MethodSpec:
    """Return the first of the family's templates that can run on the task, to stand in for one."""
    family = load_family(task.family)
    methods = [
        read_method(p, "a method") for p in (family.template, *family.other_templates.values())
    ]
    fit = (m for m in methods if not family.why_not_applicable(task, declarations(m, m.defaults)))
    return next(fit, methods[0])


def _deciding(request: Request) -> dict[str, object]:
    """Return the settings of a request that decide what its method is given."""
    of_task = request.task.params.model_dump()
    return {TASK_PREFIX + name: value for name, value in of_task.items()} | request.declarations


def _prepared_job(request: Request, data_dir: str | Path | None, device: str) -> Job:
    """Return the job of a request for one seed, once its stages are in the cache.

    A worker builds them, as for a run. Here, the caller's threads and settings of torch could
    change what later runs find in the cache.
    """
    require_device(device)
    workspace, family = Workspace.locate(data_dir=data_dir), load_family(request.task.family)
    (job,) = family.plan(on_device(request, device), workspace)
    family.max_parallel_jobs(job)  # raises if not even one job fits in memory
    if (graph := LocalGraph([], job.needs)).items:
        workspace.require_cache()
        with closing(schedule(graph, available_cores(), ProgressListener())) as work:
            for index, result in work:
                stage = graph.items[index]
                if isinstance(stage, Stage) and not is_complete(stage.entry):
                    failure = UsageError(f"{stage.title} failed: {result.error}.")
                    failure.add_note(result.traceback)
                    raise failure
    return job
