"""Finds and deletes a user's own runs, for `bench remove`."""

import logging
from collections.abc import Sequence

from consolibench.board.compare import matches
from consolibench.board.load import StoredRun, is_baseline, own_runs
from consolibench.board.select import mark_tables
from consolibench.catalogue.names import TASK, Name, Names
from consolibench.core.errors import UsageError, printable
from consolibench.core.workspace import Workspace
from consolibench.records.entries import Entry
from consolibench.records.store import RunStore

log = logging.getLogger(__name__)


def entries_to_remove(
    references: Sequence[str],
    tasks: Sequence[str],
    protocol: str | None,
    workspace: Workspace,
    *,
    earlier: bool,
) -> list[Entry]:
    """Return the entries in the user's folder of runs that meet every condition given.

    `references` are as `bench compare` takes them, but a plain name means every version.
    With `earlier`, only earlier versions and outdated tables are meant. Failed runs are included.
    """
    if not (references or tasks or earlier):
        raise UsageError("Say what to remove: a method, --task or --earlier.")
    entries = [
        entry
        for table in mark_tables(_runs_on(tasks, workspace), workspace, tasks)
        for entry in table
        if protocol in (None, entry.first.protocol) and (not earlier or _is_earlier(entry))
    ]
    if not references:
        return entries
    for reference in references:
        named = [entry for entry in entries if matches(entry, reference, any_version=True)]
        _require_one_method(reference, named, workspace)
    return [e for e in entries if any(matches(e, name, any_version=True) for name in references)]


def count_runs(entry: Entry) -> int:
    """Return how many runs an entry has. A run's result and its failed repeat count as one."""
    return len({record.id for record in entry.records})


def remove_entries(entries: Sequence[Entry], workspace: Workspace) -> None:
    """Delete the entries' runs, and free the names that have no runs left."""
    store = RunStore(workspace.out)
    store.delete([files for entry in entries for files in entry.files])
    used = {name for entry in entries for name in _names_of(entry)}
    for record, _ in store.records():
        used -= {Name(record.family, record.method), Name(TASK, record.task)}
    Names(workspace.out).release(used)


def _runs_on(tasks: Sequence[str], workspace: Workspace) -> list[StoredRun]:
    """Return the user's runs on these tasks, or on all, without any copies that they have made."""
    store, names = RunStore(workspace.out), Names(workspace.out)
    known = store.tasks()
    wanted = {task if task in known else names.task(task, known).name for task in tasks}
    found = [
        run
        for task in sorted(wanted or known)
        for run in own_runs(workspace, task, with_failed=True)
    ]
    copies = [run.files.path for run in found if not store.is_in_place(run.record, run.files)]
    if copies:
        log.info("Copies of runs are left alone, such as %s.", printable(str(copies[0])))
    return [run for run in found if store.is_in_place(run.record, run.files)]


def _is_earlier(entry: Entry) -> bool:
    if not entry.first.provenance.method_code:  # it may well be of the present code
        return False
    return bool(entry.outdated) or not entry.current


def _require_one_method(reference: str, named: Sequence[Entry], workspace: Workspace) -> None:
    """Refuse a reference that fits no runs, or those of a user's method and of another."""
    if not named:
        raise UsageError(
            f"No such runs of {reference} are in {workspace.out}; nothing was removed."
        )
    families = sorted({entry.first.family for entry in named})
    if len(families) > 1 and not all(is_baseline(entry.first) for entry in named):
        raise UsageError(
            f"{reference} is the name of a {' and of a '.join(families)} method; name the "
            "method's file, or a --task. Nothing was removed."
        )


def _names_of(entry: Entry) -> list[Name]:
    return [Name(entry.first.family, entry.first.method), Name(TASK, entry.first.task)]
