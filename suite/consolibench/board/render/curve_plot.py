"""The dots of the figure of the score against one of a task's parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from consolibench.board.load import ranking_of
from consolibench.board.render.cells import one_line
from consolibench.board.results import TaskResults
from consolibench.family.curves import Dot, XAxis
from consolibench.family.figures import DrawnEntry
from consolibench.metrics.intervals import mean_interval
from consolibench.records.entries import format_settings, format_value


def line_dots(
    parameter: str, default: Any, found: Sequence[TaskResults], line: Sequence[DrawnEntry]
) -> Iterator[Dot]:
    """Yield a method's dots, unless it has a score at only one value of the parameter.

    `found` has the results at each value, and `line` the method's entries among all of them. If the
    task sweeps another parameter, a dot is the mean over that. `default` is the file's value.
    """
    scored = []
    for results in found:
        tables = {entries[0].table_key for entries in results.tables}
        mean = results.mean([entry for entry in line if entry.table_key in tables])
        if mean.parts and mean.seeds and not mean.lacks:
            scored.append((results, mean))
    if len(scored) < 2:
        return
    ranking, first = ranking_of(line[0]), found[0]
    remark = f" ({ranking.division} division)" if ranking.division else ""
    named = replace(line[0], name=one_line(line[0].label + remark), settings={})
    others = {name: value for name, value in first.task_params.items() if name != parameter}
    task = one_line(" ".join([first.first.task, *format_settings(others)]))
    is_swept = first.parameter == parameter
    x_axis = XAxis(parameter, f"task.{parameter}", first.heading if is_swept else format_value)
    for results, mean in scored:
        value = results.first.task_params.get(parameter, default)
        x = format_value(value) if isinstance(value, list) else value
        entry = replace(named, records=mean.on_shared_seeds().parts[0].records)
        score = mean_interval(mean.values(ranking.score.metric))
        yield Dot(entry, task, x_axis, x, ranking.score, score)
