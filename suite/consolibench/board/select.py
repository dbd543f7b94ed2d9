"""Groups runs into entries and tables, and tells which of them are outdated."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from consolibench.board.labels import name_and_settings, with_plain_name
from consolibench.board.load import StoredRun, is_baseline, ranking_of, read_results
from consolibench.board.missing import Settings
from consolibench.board.results import TaskResults, gather_sweeps
from consolibench.catalogue import lookup
from consolibench.catalogue.names import Names
from consolibench.catalogue.present import Present
from consolibench.catalogue.requests import default_settings, under_protocol, with_params
from consolibench.core.errors import UsageError, unknown
from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace
from consolibench.family.data import RefusedDataError
from consolibench.family.registry import load_family
from consolibench.family.task import Task
from consolibench.records.entries import (
    RANK_SEEDS,
    Entry,
    Origin,
    entry_key,
    least_trusted,
    table_key,
)
from consolibench.records.record import Record
from consolibench.records.store import RunStore

log = logging.getLogger(__name__)


def select_results(
    references: Sequence[str],
    protocol: str,
    workspace: Workspace,
    *,
    own_first: bool = False,
    with_earlier: bool = False,
) -> list[TaskResults]:
    """Return the results on the tasks named, or else on all.

    Outdated results, and the entries of a method's earlier code, come only `with_earlier`.
    """
    runs = read_results(task_names(references, workspace), workspace, own_first=own_first)
    require_protocol(protocol, runs)
    of_protocol = [run for run in runs if run.record.protocol == protocol]
    found = task_results(counted_runs(of_protocol, of_protocol), workspace, references)
    if not with_earlier:
        found = only_current(found)
    others = sorted({run.record.protocol for run in runs} - {protocol})
    if others and not found:
        log.info("There are results under --protocol %s.", " and ".join(others))
    return found


def require_protocol(protocol: str, runs: Iterable[StoredRun]) -> None:
    """Raise `UsageError` if neither a bundled task nor one of the runs has the protocol."""
    known = {name for task in lookup.task_files() for name in lookup.bundled_task(task).protocols}
    known |= {run.record.protocol for run in runs}
    if protocol not in known:
        raise unknown("protocol", protocol, known)


def task_results(
    runs: Sequence[StoredRun], workspace: Workspace, task_references: Sequence[str] = ()
) -> list[TaskResults]:
    """Return the results that some runs make up. None of the runs may have failed."""
    scored = [run for run in runs if run.record.status == "ok"]
    declined = [run for run in runs if run.record.status == "declined"]
    return gather_sweeps(
        mark_tables(scored, workspace, task_references),
        chain.from_iterable(mark_tables(declined, workspace, task_references)),
    )


def counted_runs(runs: Sequence[StoredRun], among: Sequence[StoredRun]) -> list[StoredRun]:
    """Return the `runs` that a board shows, which are all but those of validation seeds.

    Where a run's validation seed is `among` the runs on record, its score becomes the run's
    validation score, as if the run had measured it.
    """
    later = {
        (entry_key(record), record.seed): record
        for record, *_ in among
        if record.status == "ok" and not seed_counts(record, record.seed)
    }

    def with_validation(run: StoredRun) -> StoredRun:
        record = run.record
        if record.status != "ok":
            return run
        ranking = load_family(record.family).ranking(record)
        if not (ranking.seeds and ranking.validation):
            return run
        twin = later.get((entry_key(record), record.seed + ranking.seeds))
        if twin is None:
            return run
        metrics = record.metrics | {ranking.validation.metric: twin.metrics[ranking.score.metric]}
        return run._replace(record=record.model_copy(update={"metrics": metrics}))

    counted = [run for run in runs if seed_counts(run.record, run.record.seed)]
    return list(map(with_validation, counted)) if later else counted


def mark_tables(
    results: Sequence[StoredRun], workspace: Workspace, task_references: Sequence[str] = ()
) -> list[list[Entry]]:
    """Group runs into tables, and mark each entry by the present state of its method and task."""
    present = Present(workspace.out, task_references)
    # Where a method's file cannot be found, its name stands for the code that ran last.
    by_time = sorted((run.record for run in results), key=lambda record: record.finished)
    latest = {(r.family, r.method): r.provenance.method_version for r in by_time}

    def is_current(record: Record) -> bool:
        now = present.method(record.method, record.family)
        code = now.code if now else latest[record.family, record.method]
        return record.provenance.method_version == code

    tables = []
    for entries in group_into_tables(_with_present_ablation(run, present) for run in results):
        first = entries[0].first
        task = present.task(first.task)
        task = task if task and task.family == first.family else None
        outdated = why_outdated(first) or _why_own_task_differs(first, task, workspace)
        size = task.protocols.get(first.protocol) if task else None
        seeds = min(RANK_SEEDS, size.seeds) if size else RANK_SEEDS
        marked = []
        for entry in entries:
            given = _given_by_task(entry.first, task if size else None)
            now = present.method(entry.first.method, first.family)
            # An outdated table keeps the ranks that it was published with, whatever changed since.
            is_fixed = entry.origin is Origin.REPRODUCED or not first.provenance.method_code
            as_published = bool(outdated) and is_fixed
            marked.append(
                replace(
                    entry,
                    file=now.file if now else None,
                    current=is_current(entry.first) or as_published,
                    settings=_shown_settings(entry, given),
                    outdated=outdated,
                    changed=_changed(entry, given, present),
                    rank_seeds=seeds,
                )
            )
        tables.append(marked)
    return tables


def _with_present_ablation(run: StoredRun, present: Present) -> StoredRun:
    """A method may declare another ablation at any time, and its runs stay valid."""
    record = run.record
    now = present.method(record.method, record.family)
    if not now or "ablation" in record.params or now.ablation == record.declarations["ablation"]:
        return run
    # Earlier code keeps the ablation that it declared, unless it is of a baseline that has none.
    has_none = is_baseline(record) and now.ablation is None
    if now.code != record.provenance.method_version and not has_none:
        return run
    declared = record.declarations | {"ablation": now.ablation}
    return run._replace(record=record.model_copy(update={"declarations": declared}))


def _given_by_task(record: Record, task: Task | None) -> Settings:
    """Return the values that the task's file gives a baseline in place of its defaults."""
    if not (task and is_baseline(record)):
        return {}
    method = lookup.bundled_method(record.method, record.family)
    return default_settings(task, record.protocol, method, record.task_params)


def _changed(entry: Entry, given: Settings, present: Present) -> frozenset[str]:
    """Return the parameters, labels aside, that differ from the method's or task's default."""
    first = entry.first
    now = present.method(first.method, first.family)
    defaults = {name: [value] for name, value in now.defaults.items()} if now else {}
    usual = {**defaults, **given}
    declared = ranking_of(entry).declared if first.metrics else ()  # a ranking needs scores
    free = (first.params.keys() & usual.keys()) - {*declared}
    return frozenset(name for name in free if first.params[name] not in usual[name])


def _shown_settings(entry: Entry, given: Settings) -> Mapping[str, Any]:
    """Return the settings for an entry's label.

    A single value that the task gives it is its default. Several values make rows to be told apart.
    """
    single = {name: values[0] for name, values in given.items() if len(values) == 1}
    if not single:
        return entry.settings
    return {
        name: value
        for name, value in entry.first.params.items()
        if (value != single[name] if name in single else name in entry.settings)
    }


def only_current(found: Iterable[TaskResults]) -> list[TaskResults]:
    """Return the results that are not outdated, without the entries of a method's earlier code."""
    current = (results.only(lambda e: e.current and not e.outdated) for results in found)
    return [
        replace(
            results,
            tables=[list(map(with_plain_name, table)) for table in results.tables],
            declined=[entry for entry in results.declined if entry.current],
        )
        for results in current
        if results
    ]


def group_into_tables(runs: Iterable[StoredRun]) -> list[list[Entry]]:
    """Return the entries of each table. The tables are in the order of their first run."""
    tables: dict[str, dict[str, list[StoredRun]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        tables[table_key(run.record)][entry_key(run.record)].append(run)
    return [_build_entries(list(groups.values())) for groups in tables.values()]


def why_outdated(record: Record) -> str | None:
    """Return the reason, if the record cannot be compared with a run that is made now."""
    then, now = record.provenance.family_revision, load_family(record.family).revision
    if then != now:
        return f"revision {then} of the {record.family} family, which is now at {now}"
    if record.task in lookup.task_files():
        then, now = record.task_version, lookup.bundled_task(record.task).version
        if then != now:
            return f"version {then} of the task, which is now at {now}"
    if not record.provenance.method_code:
        return "records of consolibench 0.1.0, which do not tell whether a method has changed since"
    return None


def _why_own_task_differs(record: Record, task: Task | None, workspace: Workspace) -> str | None:
    """Return the reason, if a user's task or its data is no longer what the record was run on."""
    if task is None or record.task in lookup.task_files():
        return None
    if record.task_version != task.version:
        return f"version {record.task_version} of the task, which is now at {task.version}"
    with suppress(UsageError):  # the data may be on a disk that is not here
        task = with_params(under_protocol(task, record.protocol), record.task_params)
        if digest(task.definition(record.protocol)) != record.provenance.task_definition:
            return "the task's file has changed"
        try:
            data = load_family(task.family).own_data_fingerprint(task, workspace)
        except RefusedDataError:
            return "the task's data is now refused; `bench data` says why"
        if data not in (None, record.provenance.data):
            return "the task's data has changed"
    return None


def seed_counts(record: Record, seed: int) -> bool:
    """Return whether a seed counts in the table that has `record`, or is only for development."""
    if record.status != "ok":  # it has no scores, from which a family tells its ranking
        return True
    limit = load_family(record.family).ranking(record).seeds
    return limit is None or seed < limit


def task_names(references: Sequence[str], workspace: Workspace) -> list[str]:
    """Return the names of the tasks referred to, or else of all bundled tasks and all with runs."""
    known = [*lookup.task_files()]
    known += sorted(RunStore(workspace.out).tasks() - {*known})
    names = Names(workspace.out)
    return [r if r in known else names.task(r, known).name for r in references] or known


def _build_entries(groups: list[list[StoredRun]]) -> list[Entry]:
    """Return an entry for each group of runs that differ only in their seed."""
    siblings = defaultdict(list)
    for results in groups:
        siblings[results[0].record.method].append(results[0].record)
    entries = []
    for results in groups:
        records, files, origins = zip(*sorted(results, key=lambda r: r.record.seed), strict=True)
        naming = name_and_settings(records[0], siblings[records[0].method])
        entries.append(Entry(*naming, records, files, least_trusted(origins)))
    return entries
