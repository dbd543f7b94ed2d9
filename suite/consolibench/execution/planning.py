"""What a command has to do: the runs that are not finished, and the stages that are not cached."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from consolibench.core.cache import is_whole
from consolibench.core.devices import AUTO, best_device
from consolibench.core.family import load_family
from consolibench.core.records import Record, Run
from consolibench.core.store import TRACES, RunStore
from consolibench.core.work import Request, Stage
from consolibench.core.workspace import Workspace
from consolibench.execution.perform import Assignment

Piece = Stage | Assignment


@dataclass
class Plan:
    """The runs that were asked for, by id and in order, and the jobs for those with no record."""

    runs: dict[str, Run] = field(default_factory=dict)
    records: dict[str, Record] = field(default_factory=dict)
    work: list[tuple[Request, Assignment]] = field(default_factory=list)


def make_plan(
    requests: Sequence[Request],
    workspace: Workspace,
    *,
    force: bool = False,
    confined: bool = False,
    device: str = AUTO,
    available: str | None = None,
) -> Plan:
    """`available` is the best device where the work will be done, if not this machine's."""
    plan, store, since = Plan(), RunStore(workspace.out), time.time() if force else 0
    for asked in requests:
        request = on_device(asked, device, available)
        request = replace(request, since=max(since, request.since), confined=confined)
        for job in load_family(request.task.family).plan(request, workspace):
            fresh = [run for run in job.runs if run.id not in plan.runs]
            plan.runs |= {run.id: run for run in fresh}
            found = () if force else (_reusable(run, request, store) for run in fresh)
            plan.records |= {record.id: record for record in found if record}
            if wanted := tuple(run for run in fresh if run.id not in plan.records):
                stale = any(store.folder(run).exists() for run in wanted)
                assignment = Assignment(job, wanted, store, stale, device=request.device)
                plan.work.append((request, assignment))
    return plan


def on_device(request: Request, device: str, available: str | None = None) -> Request:
    """The request with what `--device` stands for in its family."""
    if device == AUTO:
        device = load_family(request.task.family).device(request)
    return replace(request, device=(available or best_device()) if device == AUTO else device)


def _reusable(run: Run, request: Request, store: RunStore) -> Record | None:
    lacks_traces = request.save_traces and not (store.folder(run) / TRACES).exists()
    record = None if lacks_traces else store.finished(run)
    return None if record and request.confined and not record.provenance.container else record


class Graph:
    """Jobs and the stages missing from the cache. A piece comes after those that it `needs`."""

    def __init__(self, assignments: Sequence[Assignment]) -> None:
        self.pieces: list[Piece] = []
        self.needs: list[list[int]] = []
        self.cached: list[Stage] = []
        self._known: dict[Path, list[int]] = {}
        for assignment in assignments:
            self._add(assignment, self._missing(assignment.job.needs))

    def _add(self, piece: Piece, needs: list[int]) -> int:
        self.pieces.append(piece)
        self.needs.append(needs)
        return len(self.pieces) - 1

    def _missing(self, stages: Sequence[Stage]) -> list[int]:
        for stage in stages:
            if stage.entry not in self._known:
                waits = self._missing(stage.needs)
                if is_whole(stage.entry):
                    self.cached.append(stage)
                else:
                    waits = [self._add(stage, waits)]
                self._known[stage.entry] = waits
        return [index for stage in stages for index in self._known[stage.entry]]
