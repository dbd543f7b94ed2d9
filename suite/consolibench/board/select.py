"""Groups runs into entries and tables, and tells which of them are outdated."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from consolibench.board.load import StoredRun, is_baseline, read_results
from consolibench.board.missing import Settings
from consolibench.catalogue import lookup
from consolibench.catalogue.names import Names
from consolibench.catalogue.present import Present
from consolibench.catalogue.requests import default_settings, under_protocol, with_params
from consolibench.core.errors import UsageError, unknown
from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace
from consolibench.family.columns import Ranking
from consolibench.family.data import RefusedDataError
from consolibench.family.registry import load_family
from consolibench.family.task import Task
from consolibench.records.entries import (
    RANK_SEEDS,
    Entry,
    Origin,
    entry_key,
    format_settings,
    least_trusted,
    table_key,
    task_label,
    without_sweep,
)
from consolibench.records.record import Record, Run
from consolibench.records.store import RunStore

log = logging.getLogger(__name__)


def select_tables(
    references: Sequence[str],
    protocol: str,
    workspace: Workspace,
    *,
    own_first: bool = False,
    with_earlier: bool = False,
) -> list[list[Entry]]:
    """Return the entries of each table, for the tasks named or else for all.

    Outdated tables, and the entries of a method's earlier code, come only `with_earlier`.
    """
    results = read_results(_task_names(references, workspace), workspace, own_first=own_first)
    bundled_tasks = map(lookup.bundled_task, lookup.task_files())
    protocols = {name for task in bundled_tasks for name in task.protocols}
    if protocol not in (protocols := protocols | {record.protocol for record, *_ in results}):
        raise unknown("protocol", protocol, protocols)
    of_protocol = [run for run in results if run.record.protocol == protocol]
    tables = mark_tables(counted_runs(of_protocol, of_protocol), workspace, references)
    if not with_earlier:
        tables = only_current(tables)
    if not tables and (others := sorted({record.protocol for record, *_ in results} - {protocol})):
        log.info("There are results under --protocol %s.", " and ".join(others))
    return tables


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
        if not (twin := later.get((entry_key(record), record.seed + ranking.seeds))):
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
    declared = ranking_of(entry).declared if first.metrics else ()  # a failed run has no ranking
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


def only_current(tables: Iterable[list[Entry]]) -> list[list[Entry]]:
    """Return the tables that are not outdated, without the entries of a method's earlier code."""
    current = ([e for e in entries if e.current and not e.outdated] for entries in tables)
    return [list(map(_without_version, entries)) for entries in current if entries]


def _without_version(entry: Entry) -> Entry:
    """Return the entry, and its parts, named by the method alone."""
    return replace(entry, name=entry.first.method, parts=tuple(map(_without_version, entry.parts)))


def group_into_tables(results: Iterable[StoredRun]) -> list[list[Entry]]:
    """Return the entries of each table. The tables are in the order of their first run.

    A declined run makes no entry, and is noted on the others.
    """
    tables: dict[str, dict[str, list[StoredRun]]] = defaultdict(lambda: defaultdict(list))
    declined: list[Record] = []
    for result in results:
        if result.record.status == "ok":
            tables[table_key(result.record)][entry_key(result.record)].append(result)
        else:
            declined.append(result.record)
    entries = [_build_entries(list(groups.values())) for groups in tables.values()]
    return _with_declined(entries, declined) if declined else entries


def _with_declined(tables: list[list[Entry]], declined: Sequence[Record]) -> list[list[Entry]]:
    """Mark the entries with the budgets that they decline, and the methods that decline all."""
    values, unfit = defaultdict[str, set[Any]](set), defaultdict[str, set[str]](set)
    for record in declined:
        whole = without_sweep(record)
        values[entry_key(whole)].update(record.task_params[name] for name in record.task_sweep)
        unfit[table_key(whole)].add(record.method)
    for entry in (entry for entries in tables for entry in entries):
        unfit[table_key(without_sweep(entry.first))].discard(entry.first.method)

    def marked(entry: Entry) -> Entry:
        whole = without_sweep(entry.first)
        swept = (value for each in entry.first.task_sweep.values() for value in each)
        own = tuple(value for value in swept if value in values[entry_key(whole)])
        return replace(entry, declined=own, unfit_methods=tuple(sorted(unfit[table_key(whole)])))

    return [[*map(marked, entries)] for entries in tables]


def main_table(tables: Iterable[list[Entry]], task: str) -> list[Entry] | None:
    """Return the table of the task as its file defines it now, on its usual data, or None.

    If there are several, it is the one with the most trusted records, and then the latest.
    """

    def is_unmodified(entry: Entry) -> bool:
        return not (
            entry.first.task_params or entry.first.provenance.data_differs or entry.outdated
        )

    def precedence(entries: list[Entry]) -> tuple[int, datetime]:
        trust = max(list(Origin).index(entry.origin) for entry in entries)
        return trust, max(entry.first.finished for entry in entries)

    candidates = (t for t in tables if t[0].first.task == task and is_unmodified(t[0]))
    return max(candidates, key=precedence, default=None)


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


def title_of(entry: Entry) -> str:
    """Return the title of the table that the entry belongs in."""
    record = entry.first
    title = f"{task_label(record)}, {record.protocol}"
    if record.provenance.data_differs:
        title += f", on other data ({record.provenance.data})"
    return f"{title}, outdated ({entry.outdated})" if entry.outdated else title


def ranking_of(entry: Entry) -> Ranking:
    """Return the columns of the entry's table, and how its rows are ordered."""
    return load_family(entry.first.family).ranking(entry.first)


def seed_counts(record: Record, seed: int) -> bool:
    """Return whether a seed counts in the table that has `record`, or is only for development."""
    if record.status != "ok":  # it has no scores, from which a family tells its ranking
        return True
    limit = load_family(record.family).ranking(record).seeds
    return limit is None or seed < limit


def _task_names(references: Sequence[str], workspace: Workspace) -> list[str]:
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
        naming = _name_and_settings(records[0], siblings[records[0].method])
        entries.append(Entry(*naming, records, files, least_trusted(origins)))
    return entries


def label_of(run: Run, among: Iterable[Run]) -> str:
    """Return the label that the run's entry would have in a table of the runs `among`."""
    name, settings = _name_and_settings(
        run, [other for other in among if other.method == run.method]
    )
    return " ".join([name, *format_settings(settings)])


def _name_and_settings(record: Run, siblings: Sequence[Run]) -> tuple[str, dict[str, Any]]:
    """Return an entry's name and the settings in its label, given the table's runs of its method.

    A baseline shows the settings that are not its defaults; any other method, those that vary in
    the table. A setting that switches consolidation off shows only on the ablation. If the table
    has several versions of the method, the name gets a hash of the source.
    """
    name, version = record.method, record.provenance.method_version
    same = [other for other in siblings if other.provenance.method_version == version]
    switches = declared if isinstance(declared := record.declarations["ablation"], dict) else {}
    if is_baseline(record):
        baseline = lookup.bundled_method(name, record.family)
        others, is_present = [baseline.defaults], baseline.code.source.code_hash == version
    else:
        others, is_present = [o.params for o in same if o.params | switches != o.params], False
    if len(same) < len(siblings) and not is_present:
        name += f"@{same[0].provenance.method_source[:6]}"
    if not switches:
        others = others or [other.params for other in same]
    shown = {k: v for k, v in record.params.items() if any(o.get(k) != v for o in others)}
    return name, shown | switches if record.params | switches == record.params else shown
