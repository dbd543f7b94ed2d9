"""Packs the runs under results/ into one compressed file for each task and method.

python scripts/pack_results.py cifar10
python scripts/pack_results.py svhn docs/records   # in another folder

It keeps of each run what boards and figures read. Failed runs go, and so do those of an earlier
version of the method, the task or the family, which live on in git.
The results of a method that has been withdrawn are to be deleted by hand.
"""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from consolibench.board.select import why_outdated
from consolibench.catalogue import lookup
from consolibench.family.registry import load_family
from consolibench.records.record import Record
from consolibench.records.store import RunStore


def is_to_publish(record: Record) -> bool:
    """Return whether to keep the record. If its method cannot be read, raise and lose nothing."""
    source = lookup.find_method(record.method, record.family).code.source
    is_present = record.provenance.method_code == source.code_hash
    return record.status != "failed" and is_present and not why_outdated(record)


def pack(task: str = "*", folder: str = "results") -> None:
    """Pack one task's runs, or all. A record that cannot be read is named, and stays."""
    store = RunStore(Path(folder))
    by_method = defaultdict[tuple[str, str], dict[str, tuple[Record, dict[str, Any]]]](dict)
    for record, files in store.records(task):
        if is_to_publish(record):
            published = load_family(record.family).published_files(files)
            by_method[record.task, record.method][record.id] = record, published
    for runs in by_method.values():
        store.pack(sorted(runs.values(), key=lambda run: (run[0].seed, run[0].id)))
    kept = {run_id for runs in by_method.values() for run_id in runs}
    print(f"Packed {len(kept)} runs, and dropped {len(list(store.records(task))) - len(kept)}.")
    store.remove(task, "*", lambda record: record.id not in kept)
    store.compress(task)


if __name__ == "__main__":
    pack(*sys.argv[1:])
