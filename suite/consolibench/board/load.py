"""Reads the records from the user's runs, from the published results and from submissions."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from pydantic import ValidationError

from consolibench.catalogue import lookup
from consolibench.catalogue.ablations import Params, own_ablation
from consolibench.catalogue.requests import combinations, declarations, default_settings, task_sweep
from consolibench.catalogue.submissions import Submission, all_submissions
from consolibench.core.errors import describe_invalid, printable
from consolibench.core.workspace import Workspace, here_and_bundled
from consolibench.family.columns import Ranking
from consolibench.family.registry import FAMILIES, load_family
from consolibench.parsing.methods import MethodSpec
from consolibench.records.entries import Entry, Origin, entry_key, format_settings
from consolibench.records.inputs import as_earlier_if_edited
from consolibench.records.means import Mean
from consolibench.records.record import Record, Run
from consolibench.records.store import RunFiles, RunStore

log = logging.getLogger(__name__)


class StoredRun(NamedTuple):
    """A run's record, its other files, and the kind of source that it was read from."""

    record: Record
    files: RunFiles
    origin: Origin = Origin.LOCAL


def read_results(tasks: Iterable[str], workspace: Workspace, *, own_first: bool) -> list[StoredRun]:
    """Return each run on these tasks that has not failed, once.

    If a run is both published and the user's own, the published record is taken, unless `own_first`
    is set. A submitter's records count only until that method is published on their task and
    protocol.
    """
    submissions = list(all_submissions())
    found: dict[tuple[str, int], StoredRun] = {}
    for task in tasks:
        own = _latest_of_each(own_runs(workspace, task))
        published = list(_published_runs(task))
        covered = set(map(_method_and_table, published))
        claimed = [
            result
            for submission in submissions
            for result in submitted_runs(submission, task)
            if _method_and_table(result) not in covered
        ]
        # A run that the user has submitted shows as self-reported, as it will for everyone else.
        copies = {_run_key(result): result for result in claimed}
        own = [_with_origin_of_copy(run, copies) for run in own] if copies else own
        by_precedence = [*claimed, *published, *own] if own_first else [*claimed, *own, *published]
        found |= {_run_key(result): result for result in by_precedence}
    return list(found.values())


def _with_origin_of_copy(run: StoredRun, copies: Mapping[tuple[str, int], StoredRun]) -> StoredRun:
    copy = copies.get(_run_key(run))
    return run._replace(origin=copy.origin) if copy and copy.record == run.record else run


def own_runs(workspace: Workspace, task: str, *, with_failed: bool = False) -> list[StoredRun]:
    """Return the runs on a task in the user's folder of runs."""
    runs = _valid_runs(RunStore(workspace.out), task, with_failed=with_failed)
    return [StoredRun(*run) for run in runs]


def _latest_of_each(runs: list[StoredRun]) -> list[StoredRun]:
    """Return each run once. It was done twice if a file that its method read had gone."""
    latest: dict[tuple[str, int], StoredRun] = {}
    for run in runs:
        key = _run_key(run)
        latest[key] = max(latest.get(key, run), run, key=lambda each: each.record.finished)
    return list(latest.values())


def submitted_runs(submission: Submission, task: str = "*") -> Iterator[StoredRun]:
    """Yield a submission's own records of its present code. Warn of the others, and skip them."""
    runs = list(_valid_runs(submission.records, task))
    if not runs:
        return
    method, stale = submission.method, False
    own = [each for each, _ in _with_own_ablation(method, method.defaults)]
    codes, names = {each.code.source.code_hash for each in own}, {each.name for each in own}

    def is_expected(record: Record) -> bool:
        if record.provenance.method_code:
            return _is_as_submitted(record, method)
        # Without a code hash it is on an outdated table, where it moves no present rank.
        return record.method in names

    for record, files in runs:
        code = record.provenance.method_code
        if code and code not in codes:
            stale = True
        elif _is_well_filed(record, files) and _keeps_task_settings(record) and is_expected(record):
            yield StoredRun(record, files, Origin.SELF_REPORTED)
        else:
            path = printable(str(files.path))
            log.warning("Skipped %s, which is not as `bench submit` wrote it.", path)
    if stale:
        log.warning(
            "The records submitted for %s are outdated: its source has changed. `bench submit %s` "
            "renews them.",
            method.name,
            method.name,
        )


def _all_declarations(record: Record) -> dict[str, object]:
    """Return a record's declarations but for its ablation, with the defaults of any it lacks."""
    declared = load_family(record.family).declarations_type.model_validate(record.declarations)
    return declared.model_dump(mode="json") | {"ablation": None}


def _is_as_submitted(record: Record, method: MethodSpec) -> bool:
    """Return whether the record is of what `bench submit` runs, or of its own ablation.

    That is the method's defaults, or the settings that the record's task gives it in their place.
    """
    settings: list[Params] = [{}]
    if record.task in lookup.task_files():
        task = lookup.bundled_task(record.task)
        settings += combinations(
            default_settings(task, record.protocol, method, record.task_params)
        )
    return any(
        (record.family, record.method, record.params) == (each.family, each.name, params)
        and record.provenance.method_code == each.code.source.code_hash
        and _all_declarations(record) == declarations(each, params) | {"ablation": None}
        for setting in settings
        for each, params in _with_own_ablation(method, method.defaults | setting)
    )


def _with_own_ablation(method: MethodSpec, params: Params) -> list[tuple[MethodSpec, Params]]:
    return [(method, params), *filter(None, [own_ablation(method, params)])]


def _published_runs(task: str) -> Iterator[StoredRun]:
    """Yield the runs in results/. Only those from a container count as reproduced."""
    for root in reversed(here_and_bundled("results")):
        for record, files in _valid_runs(RunStore(root), task):
            origin = Origin.REPRODUCED if record.provenance.container else Origin.SELF_REPORTED
            yield StoredRun(record, files, origin)


def is_baseline(record: Run) -> bool:
    """Return whether the run is of a baseline, and not of a submission or a user's file."""
    return record.method in lookup.method_files(record.family)


def ranking_of(scored: Entry | Mean) -> Ranking:
    """Return the columns of the table that an entry or a mean is in, and how it is ordered."""
    return load_family(scored.first.family).ranking(scored.first)


def _valid_runs(
    store: RunStore, task: str, *, with_failed: bool = False
) -> Iterator[tuple[Record, RunFiles]]:
    """Yield the runs that a board can use. Warn of the others, so that none breaks the board."""
    # The order decides ties and the rows of a figure's CSV, so it must not depend on the layout.
    runs = store.records(task) if with_failed else store.results(task)
    for record, files in sorted(runs, key=lambda run: f"{run[0].method}/{run[0].id}"):
        if problem := _problem(record):
            log.warning("Skipped %s, %s.", printable(str(files.path)), printable(problem))
        else:
            yield as_earlier_if_edited(record, files), files


def _problem(record: Record) -> str | None:
    """Return why a board cannot use the record, as a clause that follows its path, or None."""
    if record.family not in FAMILIES:
        return f"whose family, {record.family!r:.40}, this version does not have"
    try:
        load_family(record.family).declarations_type.model_validate(record.declarations)
    except ValidationError as error:
        return f"in whose declarations {describe_invalid(error)}"
    if lacking := {"ablation", "role"} - record.declarations.keys():
        return f"which lacks {min(lacking)!r}"
    swept = record.task_sweep.items()
    if len(swept) > 1 or any(record.task_params.get(name) not in values for name, values in swept):
        return "which is no part of the sweep that it names"
    return _problem_with_scores(record) if record.status == "ok" else None


def _problem_with_scores(record: Record) -> str | None:
    """Like `_problem`, for what the record's table needs of a run that has scores."""
    try:
        ranking = load_family(record.family).ranking(record)
    except KeyError as error:
        return f"which lacks {error}"
    absent = [name for name in ranking.declared if name not in record.declarations]
    absent += [column.metric for column in ranking.columns if column.metric not in record.metrics]
    if absent:
        return f"which lacks {absent[0]!r}"
    if ranking.by_item and ranking.score.metric not in record.items:
        return "which lacks the scores of its test items"
    return None


def _is_well_filed(record: Record, files: RunFiles) -> bool:
    """Return whether a submitted record is in its task's folder, and can add no text to a title."""
    title = [record.task, record.protocol, record.provenance.data, record.provenance.model or ""]
    folder = files.path.parents[0 if files.line else 1]
    return folder.name == record.task and "".join(title).isprintable()


def _keeps_task_settings(record: Record) -> bool:
    """Return whether the record changes no parameter of its task, except the one that it sweeps."""
    if record.task in lookup.task_files():
        task = lookup.bundled_task(record.task)
        if record.family != task.family or record.protocol not in task.protocols:
            return False
        sweep = task_sweep(task, record.protocol) if task.protocol(record.protocol).sweep else {}
    else:  # the task's file is not at hand
        sweep = record.task_sweep
        if not all(text.isprintable() for text in format_settings(sweep)):
            return False
    return record.task_sweep == sweep and record.task_params in combinations(sweep)


def _method_and_table(result: StoredRun) -> tuple[object, ...]:
    record = result.record
    versions = record.task_version, record.provenance.family_revision
    return record.method, record.provenance.method_version, record.task, record.protocol, *versions


def _run_key(result: StoredRun) -> tuple[str, int]:
    """Identify a run by its content. A record's id is not used, since it could state any."""
    return entry_key(result.record), result.record.seed
