"""Works out what a command would do, without doing or downloading any of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from consolibench.core.downloads import withheld
from consolibench.core.workspace import Workspace
from consolibench.execution.planning import Graph, Plan, make_plan
from consolibench.family.plan import Request, Stage
from consolibench.family.registry import load_family


@dataclass(frozen=True)
class Preview:
    """What a command would do.

    Attributes:
        plan: The runs that can be planned with what is on this machine.
        stages: The title of each shared stage that those need, and whether it is cached.
        downloads: A description of each data set and model that would be downloaded.
        unplanned: The requests that need a download first, since a run's id depends on its data.
    """

    plan: Plan
    stages: list[tuple[str, bool]]
    downloads: list[str]
    unplanned: list[Request]


def preview(
    requests: Sequence[Request], workspace: Workspace, *, force: bool, in_container: bool
) -> Preview:
    """Plan the requests as `make_plan` does, as far as that needs no download."""
    ready, unplanned, downloads = [], [], []
    missing_by_task: dict[str, list[str]] = {}
    for request in requests:
        if (task := repr(request.task)) not in missing_by_task:
            missing_by_task[task] = _missing(request, workspace)
        downloads += missing_by_task[task]
        if missing_by_task[task]:
            unplanned.append(request)
        else:
            ready.append(request)
    plan = Plan()
    with withheld() as unforeseen:  # by the family's `fetchers`
        plan = make_plan(ready, workspace, force=force, in_container=in_container, device="cpu")
    if unforeseen:
        downloads += unforeseen
        unplanned += ready
    graph = Graph([assignment for _, assignment in plan.work])
    to_build = [item for item in graph.items if isinstance(item, Stage)]
    downloads += [stage.fetches for stage in to_build if stage.fetches]
    stages = [(stage.title, True) for stage in graph.cached]
    stages += [(stage.title, False) for stage in to_build]
    return Preview(plan, stages, list(dict.fromkeys(downloads)), unplanned)


def _missing(request: Request, workspace: Workspace) -> list[str]:
    """Return the downloads that planning the request would start."""
    missing = []
    for fetch in load_family(request.task.family).fetchers(request.task, workspace):
        with withheld() as wanted:
            fetch()
        missing += wanted
    return missing
