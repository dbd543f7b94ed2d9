"""Builds a family's summary table, whose scores are means over its `summary_tasks`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from consolibench.board.build_rows import defaults_and_tuned
from consolibench.board.load import is_baseline
from consolibench.board.missing import MissingRuns, changed_settings
from consolibench.board.select import main_table
from consolibench.board.tables import ABLATION, CONTROL, ROLES, Comparator, Row, Table, rank_rows
from consolibench.catalogue import lookup
from consolibench.core.hashing import digest
from consolibench.family.interface import Family
from consolibench.family.registry import load_family
from consolibench.metrics.samples import Sample
from consolibench.records.entries import Entry, format_value, is_own_ablation, table_key


def summary_table(
    name: str, entries: list[list[Entry]], tables: list[Table], *, even_if_incomplete: bool
) -> Table | None:
    """Return the summary of the family `name`, given the `entries` and `tables` of its tasks.

    It returns None if no summary task has a table, or, unless `even_if_incomplete`, if one has
    none. An entry that lacks a task is listed, but gets no mean.
    """
    family = load_family(name)
    tasks = family.summary_tasks
    keys = [table_key(main[0].first) for task in tasks if (main := main_table(entries, task))]
    by_key = {table_key(table.first): table for table in tables if not table.ranking.division}
    counted = [by_key[key] for key in keys if key in by_key]
    if not counted or (len(counted) < len(tasks) and not even_if_incomplete):
        return None

    ranking, methods = counted[0].ranking, defaultdict[str, list[Row]](list)
    for row in (row for table in counted for row in table.rows if not row.entry.joins_controls):
        first = row.entry.first
        declared = [first.declarations.get(name) for name in ranking.declared]
        # Where validation chooses, it may choose another setting on each task.
        fixed = None if ranking.validation else first.params
        key = digest(
            [first.method, first.provenance.method_version, declared, fixed, row.remark == ABLATION]
        )
        methods[key].append(row)

    score = replace(ranking.score, metric=family.summary_metric)
    notes = () if score.higher_is_better else ("Lower is better.",)
    ranking = replace(ranking, score=score, beside=(), further=(), notes=notes)
    means = [
        _mean_row({row.entry.first.task: row for row in series}, tasks)
        for rows in methods.values()
        for series in defaults_and_tuned(rows, lambda row: row.entry.first.task)
    ]
    means = [
        replace(row, fits_all_tasks=_fitting_tasks(row, family) == list(row.lacks)) for row in means
    ]
    rows = rank_rows([*means, *_control_rows(counted, tasks)], ranking)
    scope = f"mean of {', '.join(tasks)}" if len(tasks) > 1 else tasks[0]
    title = f"{name}: {scope}; {counted[0].first.protocol}"
    missing = [missing for row in rows if (missing := _missing_tasks(row, family))]
    return Table(title, ranking, rows, missing, summary_tasks=tasks)


def _settings(rows: Sequence[Row]) -> dict[str, Any]:
    """Return the settings that the rows share, and each task's value of those a baseline varies."""
    entries, settings = [row.entry for row in rows], {}
    for name in dict.fromkeys(name for entry in entries for name in entry.settings):
        first, *others = values = [entry.first.params.get(name) for entry in entries]
        if all(other == first for other in others):
            settings[name] = first
        elif is_baseline(entries[0].first):
            settings[name] = "/".join(map(format_value, values))
    return settings


def _mean_row(by_task: Mapping[str, Row], tasks: tuple[str, ...]) -> Row:
    """Average one method's rows over `tasks`, on the seeds that it ran on all of them."""
    first, *others = rows = [by_task[task] for task in tasks if task in by_task]
    name = max((row.entry.name for row in rows), key=len)
    row = Row(
        replace(first.entry, name=name, settings=_settings(rows)),
        None,
        parts={task: by_task[task].score if task in by_task else None for task in tasks},
        remark="incomplete",
        settings_tried=max(row.settings_tried for row in rows),
        other_entries=[other.entry for other in others],
    )
    if lacks := [task for task, score in row.parts.items() if score is None]:
        return replace(row, lacks=lacks)
    sample = Sample.mean_over_tasks([each.sample for each in rows if each.sample])
    comparators = {
        role: _mean_comparator([each.comparators[role] for each in rows])
        for role in ROLES
        if all(role in each.comparators for each in rows)
    }
    remarks = {each.remark for each in rows}  # it may be the control of only some tasks
    remark = first.remark if len(remarks) == 1 else min(remarks - {CONTROL})
    complete = replace(row, sample=sample, comparators=comparators, remark=remark)
    return complete if sample.by_seed else replace(row, remark="no seed on all tasks")


def _mean_comparator(by_task: Sequence[Comparator]) -> Comparator:
    sample = Sample.mean_over_tasks([c.sample for c in by_task])
    entries = [entry for c in by_task for entry in c.entries]
    name = " / ".join(_each_once(c.name for c in by_task))
    return Comparator(name, sample, entries, any(c.provisional for c in by_task))


def _each_once(names: Iterable[str]) -> list[str]:
    """Return the distinct names. One that joins the controls of a sweep counts as those."""
    return list(dict.fromkeys(part for name in names for part in name.split(" / ")))


def _control_rows(tables: Sequence[Table], tasks: tuple[str, ...]) -> Iterator[Row]:
    """Yield a row for the mean of the tasks' controls, where these are not all one method."""
    controls = defaultdict[tuple[object, ...], dict[str, Row]](dict)
    for table in tables:
        for row in (row for row in table.rows if row.remark == CONTROL):
            labels = tuple(row.entry.first.declarations[name] for name in table.ranking.declared)
            controls[labels][table.first.task] = row
    for by_task in controls.values():
        names = _each_once(row.entry.first.method for row in by_task.values())
        if len(by_task) == len(tasks) and len(names) > 1:
            row = _mean_row(by_task, tasks)
            entry = replace(row.entry, name=" / ".join(names), settings={}, joins_controls=True)
            yield replace(row, entry=entry, comparators={})


def _fitting_tasks(row: Row, family: Family) -> list[str]:
    """Return the tasks that the row lacks, and that its method could run on."""
    lacked, declared = map(lookup.bundled_task, row.lacks), row.entry.first.declarations
    return [task.name for task in lacked if not family.why_not_applicable(task, declared)]


def _missing_tasks(row: Row, family: Family) -> MissingRuns | None:
    """Return the runs that would give the row a mean.

    A baseline gets none here, since its command is under the table of the task that it lacks.
    """
    first = row.entry.first
    tasks = _fitting_tasks(row, family)
    if (
        not (tasks and row.current and row.fits_all_tasks)
        or is_baseline(first)
        or is_own_ablation(row.entry)
    ):
        return None
    caption = f"{row.entry.label} lacks {', '.join(tasks)}"
    return MissingRuns(caption, first.method, changed_settings(row.entry), tasks=tasks)
