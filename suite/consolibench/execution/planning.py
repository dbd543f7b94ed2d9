"""Works out what is left to do: runs that are not finished, and stages that are not cached."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from consolibench.core.cache import is_complete
from consolibench.core.devices import AUTO, best_device
from consolibench.core.hashing import digest
from consolibench.core.lazy import resolve
from consolibench.core.workspace import Workspace
from consolibench.execution.perform import Assignment, WorkItem, WorkResult
from consolibench.family.plan import Request, Stage
from consolibench.family.registry import load_family
from consolibench.records.inputs import inputs_differ
from consolibench.records.record import Record, Run, run_id
from consolibench.records.store import TRACES, RunFiles, RunStore


@dataclass
class Plan:
    """What a command was asked for, and how much of it is done.

    Attributes:
        runs: Every run that was asked for, by id and in order.
        records: The records of the runs that are finished, by id.
        work: The jobs that do the other runs, each with the request that it came from.
    """

    runs: dict[str, Run] = field(default_factory=dict)
    records: dict[str, Record] = field(default_factory=dict)
    work: list[tuple[Request, Assignment]] = field(default_factory=list)


def make_plan(
    requests: Sequence[Request],
    workspace: Workspace,
    *,
    force: bool = False,
    in_container: bool = False,
    device: str = AUTO,
    available: str | None = None,
) -> Plan:
    """Plan the requests, and look for each of their runs among the workspace's records.

    With `force`, no record is reused. With `in_container`, only those from a container are.
    `available` is the best device on the machines that will do the work, if they are not this one.
    """
    plan, store, since = Plan(), RunStore(workspace.out), time.time() if force else 0
    # Listing a folder of pictures takes seconds, and every request would do it.
    saved, workspace = _SavedRuns(store), workspace.remembering()
    for asked in requests:
        request = on_device(asked, device, available)
        request = replace(request, since=max(since, request.since), in_container=in_container)
        for job in load_family(request.task.family).plan(request, workspace):
            fresh = [run for run in map(saved.with_saved_id, job.runs) if run.id not in plan.runs]
            plan.runs |= {run.id: run for run in fresh}
            found = () if force else (saved.reusable(run, request) for run in fresh)
            plan.records |= {record.id: record for record in found if record}
            if wanted := tuple(run for run in fresh if run.id not in plan.records):
                stale = any(store.folder(run).exists() for run in wanted)
                assignment = Assignment(job, wanted, store, stale, device=request.device)
                plan.work.append((request, assignment))
    return plan


def on_device(request: Request, device: str, available: str | None = None) -> Request:
    """Return the request with its device set. For "auto", the family chooses, or else the best."""
    request = replace(request, stage_device=(available or AUTO) if device == AUTO else device)
    if device == AUTO:
        device = load_family(request.task.family).default_device(request)
    return replace(request, device=(available or best_device()) if device == AUTO else device)


class _SavedRuns:
    """Finds runs in a store by what decides their result, whichever id they were saved under."""

    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._by_method: dict[tuple[str, str], dict[str, list[tuple[Record, RunFiles]]]] = {}

    def with_saved_id(self, run: Run) -> Run:
        """Return the run with the id that it is saved under, or is to be.

        If a file that the method read has changed, the earlier result keeps its id and its folder.
        """
        if found := self._find(run):
            return run.model_copy(update={"id": found[0].id})
        if earlier := sorted(record.id for record, _ in self._results(run)):
            return run.model_copy(update={"id": digest([run.id, earlier])})
        return run

    def reusable(self, run: Run, request: Request) -> Record | None:
        """Return the run's result, if it has one with all that the request asks for."""
        if not (found := self._find(run)):
            return None
        record, files = found
        lacks_traces = request.save_traces and record.status == "ok" and not files.has(TRACES)
        lacks_container = request.in_container and not record.provenance.container
        if lacks_traces or lacks_container:
            return None
        # The method may declare another ablation by now.
        return record.model_copy(update={"declarations": run.declarations})

    def _find(self, run: Run) -> tuple[Record, RunFiles] | None:
        return next((pair for pair in self._results(run) if not inputs_differ(pair[1])), None)

    def _results(self, run: Run) -> list[tuple[Record, RunFiles]]:
        if (key := (run.task, run.method)) not in self._by_method:
            self._by_method[key] = defaultdict(list)
            for record, files in reversed([*self._store.records(*key)]):
                if record.status != "failed":
                    self._by_method[key][run_id(record)].append((record, files))
        return self._by_method[key][run_id(run)]


class Graph:
    """The work items to do: some jobs, and those of their stages that the cache lacks.

    Attributes:
        items: The work items. Each comes after all that it needs.
        needs: For each item, the indices of the stages that it must wait for.
        cached: The stages that the jobs need and that the cache has already.
    """

    def __init__(self, assignments: Sequence[Assignment], stages: Sequence[Stage] = ()) -> None:
        self.items: list[WorkItem] = []
        self.needs: list[list[int]] = []
        self.cached: list[Stage] = []
        self._waits_by_entry: dict[Path, list[int]] = {}
        self._failed_stages: dict[int, WorkResult] = {}
        self._add_missing(stages)  # those that are wanted without a job
        for assignment in assignments:
            self._add(assignment, self._add_missing(assignment.job.needs))

    def download(self) -> None:
        """Fetch what the stages need from the network. Data sets were fetched by the planning."""
        for item in self.items:
            if isinstance(item, Stage) and item.download:
                resolve(item.download)(item.setup)

    def failed_need(self, index: int) -> WorkResult | None:
        """Return the result of a failed stage that the item needs, if there is one."""
        return next(filter(None, map(self._failed_stages.get, self.needs[index])), None)

    def finish(self, index: int, result: WorkResult) -> WorkResult:
        """Note that an item has ended. Return its result, or that of a failed stage it needs."""
        item, cause = self.items[index], self.failed_need(index)
        if isinstance(item, Stage) and not is_complete(item.entry):
            failure = replace(result, error=f"{item.title} failed: {result.error}")
            self._failed_stages[index] = cause or failure
        return cause or result

    def _add(self, item: WorkItem, needs: list[int]) -> int:
        self.items.append(item)
        self.needs.append(needs)
        return len(self.items) - 1

    def _add_missing(self, stages: Sequence[Stage]) -> list[int]:
        """Add the stages that are not cached, each once. Return the indices to wait for."""
        for stage in stages:
            if stage.entry not in self._waits_by_entry:
                waits = self._add_missing(stage.needs)
                if is_complete(stage.entry):
                    self.cached.append(stage)
                else:
                    waits = [self._add(stage, waits)]
                self._waits_by_entry[stage.entry] = waits
        return [index for stage in stages for index in self._waits_by_entry[stage.entry]]
