"""Groups the results that may be compared, and leaves out those that are outdated."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from consolibench.board.origins import Stored, read_results
from consolibench.core import catalogue
from consolibench.core.entries import Entry, Origin, entry_key, least_trusted, spell, table_key
from consolibench.core.errors import unknown
from consolibench.core.family import load_family
from consolibench.core.records import Record, Run
from consolibench.core.workspace import Workspace

log = logging.getLogger(__name__)


def current_entries(
    references: Sequence[str], protocol: str, workspace: Workspace, *, own_first: bool = False
) -> list[list[Entry]]:
    """The entries of each table, for these tasks or for all. Outdated ones are named, not kept."""
    results = read_results(_task_names(references, workspace), workspace, own_first=own_first)
    bundled_tasks = map(catalogue.bundled_task, catalogue.task_files())
    protocols = {name for task in bundled_tasks for name in task.protocols}
    if protocol not in (protocols := protocols | {record.protocol for record, *_ in results}):
        raise unknown("protocol", protocol, protocols)
    tables = []
    for entries in group(result for result in results if _is_on_board(result.record, protocol)):
        current = []
        for entry in entries:
            if reason := outdated(entry.first):
                log.warning("%s on %s is outdated: %s.", entry.label, entry.first.task, reason)
            else:
                current.append(entry)
        tables += [current] if current else []
    if not tables and (others := sorted({record.protocol for record, *_ in results} - {protocol})):
        log.info("There are results under --protocol %s.", " and ".join(others))
    return tables


def group(results: Iterable[Stored]) -> list[list[Entry]]:
    """Results as tables of entries, the tables in the order of their first result."""
    tables: dict[str, dict[str, list[Stored]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        tables[table_key(result.record)][entry_key(result.record)].append(result)
    return [_entries(list(groups.values())) for groups in tables.values()]


def official(tables: Iterable[list[Entry]], task: str) -> list[Entry] | None:
    """The table of a task as its file has it. Of several, the published one, or else the latest."""

    def is_plain(first: Record) -> bool:
        return first.task == task and not first.task_params and not first.provenance.data_differs

    def precedence(entries: list[Entry]) -> tuple[int, datetime]:
        trust = max(list(Origin).index(entry.origin) for entry in entries)
        return trust, max(entry.first.finished for entry in entries)

    return max(
        (table for table in tables if is_plain(table[0].first)), key=precedence, default=None
    )


def outdated(record: Record) -> str | None:
    """Why the present code would not give this record, as far as can be known."""
    if record.provenance.family_revision != load_family(record.family).revision:
        return f"the code of the {record.family} family has changed"
    if record.task in catalogue.task_files():
        version = catalogue.bundled_task(record.task).version
        if record.task_version != version:
            return f"it is of version {record.task_version} of the task, which is now at {version}"
    if record.method in catalogue.method_files(record.family):
        source = catalogue.bundled_method(record.method, record.family).code.source
        if record.provenance.method_source != source.digest:
            return "the method's source has changed"
    return None


def takes_seed(like: Record, seed: int) -> bool:
    """Whether that seed counts on the table of the record `like`."""
    limit = load_family(like.family).ranking(like).seeds
    return limit is None or seed < limit


def _is_on_board(record: Record, protocol: str) -> bool:
    return record.protocol == protocol and takes_seed(record, record.seed)


def _task_names(references: Sequence[str], workspace: Workspace) -> list[str]:
    known = [*catalogue.task_files()]
    known += sorted({f.name for f in workspace.out.glob("[!.]*") if any(f.glob("*/*"))} - {*known})
    return [r if r in known else catalogue.find_task(r, known).name for r in references] or known


def _entries(groups: list[list[Stored]]) -> list[Entry]:
    siblings = defaultdict(list)
    for results in groups:
        siblings[results[0].record.method].append(results[0].record)
    entries = []
    for results in groups:
        records, folders, origins = zip(*sorted(results, key=lambda r: r.record.seed), strict=True)
        naming = _naming(records[0], siblings[records[0].method])
        entries.append(Entry(*naming, records, folders, least_trusted(origins)))
    return entries


def label_of(run: Run, among: Iterable[Run]) -> str:
    """What a table of these runs would call the run's entry."""
    name, settings = _naming(run, [other for other in among if other.method == run.method])
    return " ".join([name, *spell(settings)])


def _naming(record: Run, siblings: Sequence[Run]) -> tuple[str, dict[str, Any]]:
    """A baseline is told apart by what is not its default; a file by what varies in the table."""
    name, source = record.method, record.provenance.method_source
    if name in catalogue.method_files(record.family):
        others = [catalogue.bundled_method(name, record.family).defaults]
    else:
        others = [other.params for other in siblings if other.provenance.method_source == source]
        name += f"@{source[:6]}" if len(others) < len(siblings) else ""
    return name, {k: v for k, v in record.params.items() if any(o.get(k) != v for o in others)}
