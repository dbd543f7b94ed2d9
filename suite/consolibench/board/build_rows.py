"""Builds rows: averages a method's chosen entries, and their ablations and controls."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from consolibench.board.choices import chosen_settings, every_setting
from consolibench.board.comparators import Comparators
from consolibench.board.labels import comparator_label
from consolibench.board.load import ranking_of
from consolibench.board.results import TaskResults
from consolibench.board.tables import ABLATION, CONTROL, OTHER_CONTROL, Comparator, Row
from consolibench.family.registry import load_family
from consolibench.metrics.intervals import Estimate
from consolibench.metrics.samples import Sample
from consolibench.records.entries import (
    Entry,
    format_settings,
    format_value,
    is_own_ablation,
    swept_value,
)
from consolibench.records.means import Mean


class RowBuilder:
    """Builds the rows of one task's results or, given `summary_tasks`, of a mean over tasks."""

    def __init__(self, *results: TaskResults, summary_tasks: Sequence[str] = ()) -> None:
        self.entries = [entry for each in results for entry in each.entries]
        self.comparators = Comparators(self.entries)
        self._by_task = {each.first.task: each for each in results}
        self._summary_tasks = summary_tasks
        self._samples: dict[tuple[int, ...], tuple[Mean, Sample]] = {}

    def chosen_rows(self) -> list[Row]:
        """Return a row for each method's chosen settings, its own ablation and its control.

        A control has a row of its own if it is not the same method at each budget or on each task.
        """
        choices, rows = chosen_settings(self.entries), {}
        ablations = [self._paired_ablations(choice.parts) for choice in choices]
        # A file that is another's ablation has that one's settings, and chooses none of its own.
        paired = {p.first.method for parts in ablations for p in parts if not is_own_ablation(p)}
        for (parts, tried), own in zip(choices, ablations, strict=True):
            if not (parts[0].current and parts[0].first.method in paired):
                row = replace(self.row(parts), settings_tried=tried)
                rows[row.mean.key] = row
            if own:
                rows.setdefault(Mean(own).key, self.row(own))
        for row in list(rows.values()):
            control = row.comparators.get(CONTROL)
            if control and control.mean.key not in rows:
                rows[control.mean.key] = self.control_row(control.mean)
        return list(rows.values())

    def mean(self, parts: Sequence[Entry]) -> Mean:
        """Return the mean of some entries, with the swept values or the tasks that it lacks."""
        if not self._summary_tasks:
            return self._by_task[parts[0].first.task].mean(parts)
        by_task = Mean(tuple(parts)).by_task()
        complete = [t for t, own in by_task.items() if not self._by_task[t].mean(own.parts).lacks]
        return Mean(tuple(parts), tuple(t for t in self._summary_tasks if t not in complete))

    def row(self, parts: Sequence[Entry]) -> Row:
        """Return the unranked row of the mean of some entries, which need not be the builder's."""
        mean = self.mean(parts)
        row = Row(mean, None, parts=self._part_scores(mean))
        if mean.lacks or not mean.seeds:
            return replace(row, remark="incomplete" if mean.lacks else "no shared seed")

        ablation = self._complete([self.comparators.ablation(part) for part in parts])
        control = self._complete([self.comparators.control(part) for part in parts])
        comparators = {}
        if ablation:
            comparators[ABLATION] = self._comparator(mean, ablation, ABLATION)
        if control and not _is_control_of_a_task(mean, control):
            comparators[CONTROL] = self._comparator(mean, control, CONTROL)
        return replace(
            row,
            sample=self._scores(mean),
            comparators=comparators,
            extra_columns=self._extra_columns(mean),
            remark=CONTROL if control and control.key == mean.key else self._remark(parts[0]),
        )

    def control_row(self, control: Mean) -> Row:
        """Return the row of what other rows have as their control."""
        return replace(self.row(control.parts), comparators={}, remark=CONTROL)

    def _paired_ablations(self, parts: Sequence[Entry]) -> tuple[Entry, ...]:
        return tuple(filter(self.comparators.is_an_ablation, self.comparators.own_ablations(parts)))

    def _complete(self, found: Sequence[Entry | None]) -> Mean | None:
        """Return the mean of what was found for each part, or None if it has no score."""
        mean = Mean(tuple(filter(None, found)))
        return mean if all(found) and mean.seeds else None

    def _comparator(self, mean: Mean, other: Mean, role: str) -> Comparator:
        switches = mean.first.declarations["ablation"]
        if role == ABLATION and isinstance(switches, dict):
            name = " ".join(format_settings(switches))
        else:
            name = comparator_label(mean, other.renamed(lambda e: replace(e, name=e.first.method)))
        provisional = other.provisional and not mean.provisional
        return Comparator(name, self._scores(other), other, provisional)

    def _remark(self, entry: Entry) -> str:
        if self.comparators.is_an_ablation(entry):
            return ABLATION
        role = str(entry.first.declarations["role"])
        return {"entry": "", "control": OTHER_CONTROL}.get(role, role)

    def _scores(self, mean: Mean) -> Sample:
        """Return the same sample for the same parts, since it keeps the items that it unpacks."""
        key = tuple(map(id, mean.parts))
        if key not in self._samples:
            self._samples[key] = mean, _sample_of(mean)  # holding the parts keeps their ids unique
        return self._samples[key][1]

    def _part_scores(self, mean: Mean) -> dict[str, Estimate | None]:
        """Return the score on each task of a summary, or at each value of a whole sweep."""
        counted = mean.on_shared_seeds()
        if self._summary_tasks:
            tasks = {task: own for task, own in counted.by_task().items() if task not in mean.lacks}
            scores = {task: _sample_of(own).mean() for task, own in tasks.items()}
            return dict.fromkeys(self._summary_tasks) | scores
        results = self._by_task[mean.first.task]
        if not results.is_whole_sweep:
            return {}
        scores = dict.fromkeys(map(format_value, results.values))
        for part in counted.parts:
            scores[format_value(swept_value(part.first))] = _sample_of(Mean((part,))).mean()
        return scores

    def _extra_columns(self, mean: Mean) -> dict[str, Estimate]:
        if self._summary_tasks:
            return {}
        return dict(load_family(mean.first.family).extra_columns(mean, self._every_setting))

    @cached_property
    def _every_setting(self) -> list[Mean]:
        current = [entry for entry in self.entries if entry.current]
        return [mean for mean in map(self.mean, every_setting(current)) if not mean.lacks]


def _sample_of(mean: Mean) -> Sample:
    """Return the scores of a mean. Each task of a summary may be ranked by another metric."""
    tasks = mean.by_task().values()
    return Sample.mean_over_tasks(
        [Sample.of(task, ranking_of(task).score.metric) for task in tasks]
    )


def _is_control_of_a_task(mean: Mean, control: Mean) -> bool:
    """Return whether the mean is itself the control on one of its tasks, and so has none there."""
    pairs = zip(mean.by_task().values(), control.by_task().values(), strict=True)
    return any(ours.key == theirs.key for ours, theirs in pairs)
