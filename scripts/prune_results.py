"""Leaves under results/ only what is published: the JSON files of runs that are up to date.

python scripts/prune_results.py cifar10

The other files of a run are tensors and replies, which hold data, and copies of source.
"""

import shutil
import sys
from pathlib import Path

from consolibench.board.selection import outdated
from consolibench.core import catalogue
from consolibench.core.errors import UsageError
from consolibench.core.records import Record
from consolibench.core.store import RunStore, read_record


def is_current(record: Record) -> bool:
    """Whether it is a result that the present task and method would give."""
    try:
        source = catalogue.find_method(record.method, record.family).code.source.digest
    except UsageError:  # it has been removed
        return False
    same = source == record.provenance.method_source
    return record.status == "ok" and same and not outdated(record)


def prune(task: str = "*") -> None:
    """A record that cannot be read is named, and stays."""
    for path in RunStore(Path("results")).paths(task):
        if (record := read_record(path)) and not is_current(record):
            shutil.rmtree(path.parent)
            continue
        shutil.rmtree(path.with_name("source"), ignore_errors=True)
        for other in set(path.parent.iterdir()).difference(path.parent.glob("*.json")):
            other.unlink()


if __name__ == "__main__":
    prune(*sys.argv[1:])
