"""Chooses the runs of a submission, and writes their records beside it, for `bench submit`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from consolibench.board.select import why_outdated
from consolibench.catalogue import lookup
from consolibench.catalogue.ablations import with_ablations
from consolibench.catalogue.names import Names
from consolibench.catalogue.requests import build_requests, declarations
from consolibench.catalogue.submissions import Submission
from consolibench.core.errors import UsageError
from consolibench.core.folders import require_writable
from consolibench.family.plan import Request
from consolibench.family.registry import load_family
from consolibench.records.record import Record
from consolibench.records.store import RunFiles, RunStore


def submission_requests(
    submission: Submission, tasks: Sequence[str], protocol: str
) -> list[Request]:
    """Return the requests for `tasks`, or by default for the family's `submission_tasks`.

    They are for the method's defaults and its own ablation, on all the protocol's seeds, so that
    nothing can be picked after seeing the test scores.
    """
    method, family = submission.method, load_family(submission.method.family)
    declared = declarations(method, method.defaults)
    usual = map(lookup.bundled_task, family.submission_tasks)
    tasks = tasks or [task.name for task in usual if family.is_meant_for(task, declared)]
    return with_ablations(build_requests([method.path], tasks, protocol=protocol))


def require_own_name(submission: Submission, out: Path) -> None:
    """Refuse a submission whose runs in `out` would have another name than it has."""
    method = submission.method
    if Names(out).method(method).name != method.name:
        raise UsageError(
            f"Another method is called {method.name}; give the folder {submission.folder} "
            "another name, or move it to submissions/."
        )


def write_records(
    records: Sequence[Record], store: RunStore, runs: RunStore | None = None
) -> list[Record]:
    """Write each task's records to `<task>/<method>.jsonl`, and return those that were written.

    They replace the records that they supersede. A task on which a seed failed is left out, or a
    method could drop its bad seeds. Given the folder of the `runs`, the JSON files that figures
    need are written too. Tensors never are, since they may hold the task's data.
    """
    require_writable(store.root, "work in another folder")
    by_task = defaultdict(list)
    for record in records:
        by_task[record.task, record.protocol].append(record)
    written = []
    for group in by_task.values():
        if all(record.status != "failed" for record in group):
            keep = load_family(group[0].family).published_files
            store.pack([(r, keep(RunFiles(runs.folder(r))) if runs else {}) for r in group])
            for method in {record.method for record in group}:
                _remove_superseded([record for record in group if record.method == method], store)
            written += group
    return written


def remove_former_ablations(submission: Submission) -> None:
    """Remove the submitted records of an ablation that the method no longer declares."""
    beside = lookup.ablation_beside(submission.method)
    names = {submission.method.name, beside and beside.name}
    submission.records.remove("*", "*", lambda record: record.method not in names)


def _remove_superseded(group: Sequence[Record], store: RunStore) -> None:
    """Remove a method's other records of this task and protocol, and those of its earlier code.

    Records on outdated tables stay.
    """
    new, kept = group[0], {record.id for record in group}

    def is_superseded(old: Record) -> bool:
        same_table = (old.task, old.protocol) == (new.task, new.protocol)
        other_code = old.provenance.method_code != new.provenance.method_code
        return old.id not in kept and not why_outdated(old) and (same_table or other_code)

    olds = (record for record, _ in store.records(method=new.method))
    superseded = {old.id for old in olds if old.family != new.family or is_superseded(old)}
    store.remove("*", new.method, lambda record: record.id in superseded)
