"""Runs a submission as the board needs it, and files the records."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from consolibench.core import catalogue
from consolibench.core.family import load_family
from consolibench.core.folders import require_writable
from consolibench.core.records import Record
from consolibench.core.requests import build_requests, declarations
from consolibench.core.store import RECORD, RunStore, read_record
from consolibench.core.submissions import Submission
from consolibench.core.work import Request


def requests_of(submission: Submission, tasks: Sequence[str], protocol: str) -> list[Request]:
    """Its defaults on all the protocol's seeds: there is nothing to pick after seeing the test."""
    method, family = submission.method, load_family(submission.method.family)
    declared = declarations(method, method.defaults)
    tasks = tasks or [
        name
        for name in family.submitted_on
        if not family.misfit(catalogue.bundled_task(name), declared)
    ]
    return build_requests([method.path], tasks, protocol=protocol)


def file_records(
    records: Sequence[Record], store: RunStore, artefacts: RunStore | None = None
) -> list[Record]:
    """Put each whole task's records in place of earlier ones, and return those that were filed.

    A task on which a seed failed is left out, or a method could drop its bad seeds. From
    `artefacts` come the JSON files that figures are drawn from; tensors may hold data.
    """
    require_writable(store.root, "work in another folder")
    by_task = defaultdict(list)
    for record in records:
        by_task[record.task, record.protocol].append(record)
    filed = []
    for group in by_task.values():
        if all(record.status == "ok" for record in group):
            for record in group:
                paths = artefacts.folder(record).glob("*.json") if artefacts else ()
                store.save(record, {path.name: path.read_bytes() for path in paths}, replace=True)
            for folder in _superseded(group, store):
                shutil.rmtree(folder)
            filed += group
    return filed


def _superseded(group: Sequence[Record], store: RunStore) -> Iterator[Path]:
    """The method's other records of this task and protocol, and all those of another source."""
    new, kept = group[0], {store.folder(record) for record in group}
    for path in sorted(store.root.glob(f"*/{new.method}/[!.]*/{RECORD}")):
        if path.parent not in kept and (old := read_record(path)):
            same_table = (old.task, old.protocol) == (new.task, new.protocol)
            if same_table or old.provenance.method_source != new.provenance.method_source:
                yield path.parent
