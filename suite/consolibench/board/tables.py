"""`Table` and `Row`, which every output format is made from, and their ranks."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple, Self

from consolibench.board.labels import mean_label, part_label, with_plain_name
from consolibench.board.missing import MissingRuns
from consolibench.board.results import TaskResults
from consolibench.family.columns import Ranking
from consolibench.metrics.intervals import Estimate
from consolibench.metrics.ranks import surely_above
from consolibench.metrics.samples import Sample
from consolibench.records.entries import Origin, format_value, least_trusted, sweep_key, swept_value
from consolibench.records.means import Mean
from consolibench.records.record import Cost, Record

ROLES = ABLATION, CONTROL = "ablation", "control"
VERSUS = {role: f"vs_{role}" for role in ROLES}  # the keys of the differences, in columns and JSON
OTHER_CONTROL = "other control"  # it has that role, but is not what the rows are compared with


class Rank(NamedTuple):
    """The best and the worst place that an entry may hold, given the uncertainty of the scores."""

    best: int
    worst: int

    def __str__(self) -> str:
        return str(self.best) if self.best == self.worst else f"{self.best}–{self.worst}"


class Comparator(NamedTuple):
    """A row's ablation or control."""

    name: str  # such as "online", or "dreams=0" for the method itself with that setting
    sample: Sample
    mean: Mean
    provisional: bool = False  # whether it lacks seeds that a rank needs, and that its row has

    @property
    def label(self) -> str:
        """What a display calls it."""
        return f"{self.name} (provisional)" if self.provisional else self.name


@dataclass(frozen=True)
class Row:
    """A method's scores, with those of its ablation and its control."""

    mean: Mean
    sample: Sample | None  # the scores by seed and test item; None if the mean is incomplete
    comparators: Mapping[str, Comparator] = field(default_factory=dict)  # by role
    extra_columns: Mapping[str, Estimate] = field(default_factory=dict)  # the family's own
    parts: Mapping[str, Estimate | None] = field(default_factory=dict)  # by swept value, or task
    remark: str = ""  # shown after the name
    settings_tried: int = 1  # how many settings it was chosen from
    rank: Rank | None = None
    tied_with_previous: bool = False  # no significant difference from the ranked row above
    fits_all_tasks: bool = True  # in a summary, whether the method could run on each task
    chosen: bool = False  # after a sweep, whether validation chose this setting
    test_hidden: bool = False  # after a sweep, whether to show only the validation score

    @property
    def first(self) -> Record:
        """A record to read the row's method and declarations from."""
        return self.mean.first

    @property
    def label(self) -> str:
        """The name with the settings."""
        return mean_label(self.mean)

    @property
    def current(self) -> bool:
        """Whether the row is of the method's present code."""
        return all(entry.current for entry in self.mean.parts)

    @property
    def provisional(self) -> bool:
        """Whether it lacks one of the seeds that a rank needs."""
        return self.mean.provisional

    @property
    def batch_dependent(self) -> bool:
        """Whether the method's answer for a test item depended on the other test items."""
        return any(entry.batch_dependent for entry in self.mean.parts)

    @property
    def caveats(self) -> list[str]:
        """The reasons why the row is listed below the others, with no rank."""
        reasons = {
            "earlier version": not self.current,
            "provisional": self.provisional,
            "depends on its batch": self.batch_dependent,
        }
        return [reason for reason, holds in reasons.items() if holds]

    @property
    def score(self) -> Estimate | None:
        """The mean over seeds, with its 95% interval."""
        return self.sample.mean() if self.sample else None

    def validation(self, ranking: Ranking) -> float | None:
        """Return the mean validation score over seeds and tasks, or None if a task lacks one."""
        by_task = [
            [ranking.validation_of(part).values() for part in task.parts]
            for task in self.mean.on_shared_seeds().by_task().values()
        ]
        if self.mean.lacks or not all(map(all, by_task)):
            return None
        return fmean(fmean(map(fmean, parts)) for parts in by_task)

    @property
    def seeds(self) -> int:
        """The number of seeds that the score rests on."""
        return len(self.mean.seeds)

    @property
    def role(self) -> str:
        """The role that the method declares: "entry", or one such as "control" or "reference"."""
        return str(self.first.declarations["role"]) if self.mean.is_one_method else CONTROL

    @property
    def remarks(self) -> list[str]:
        """The notes to show beside the row's name."""
        best = f"best of {self.settings_tried}" if self.settings_tried > 1 else ""
        texts = (self.remark, "chosen" if self.chosen else "", best, *self.caveats)
        return [text for text in texts if text]

    @property
    def origin(self) -> Origin:
        """The least trusted source among this row's records."""
        return least_trusted(entry.origin for entry in self.mean.parts)

    @property
    def cost(self) -> Cost:
        """The mean time of one seed, summed over the row's parts, and the peak memory of any."""
        costs = [[r.cost for r in part.records] for part in self.mean.on_shared_seeds().parts]
        return Cost(
            cpu_seconds=sum(fmean(cost.cpu_seconds for cost in part) for part in costs),
            wall_seconds=sum(fmean(cost.wall_seconds for cost in part) for part in costs),
            peak_memory_mb=max(cost.peak_memory_mb for part in costs for cost in part),
        )

    def versus(self, role: str) -> Estimate | None:
        """Return the score minus that of the "ablation" or the "control", paired by seed."""
        other = self.comparators.get(role)
        return self.sample.minus(other.sample) if self.sample and other else None

    def means(self, names: Sequence[str]) -> dict[str, float]:
        """Return the mean of each named metric that all the row's runs have."""
        records = [record for part in self.mean.on_shared_seeds().parts for record in part.records]
        shared = (name for name in names if all(name in record.metrics for record in records))
        return {name: fmean(self.mean.values(name)) for name in shared} if self.sample else {}

    @property
    def own_diagnostics(self) -> dict[str, float]:
        """The mean of each diagnostic that the method itself reports in every part, on one task."""
        if not self.sample or len(self.mean.by_task()) > 1:
            return {}
        parts = [[r.diagnostics for r in p.records] for p in self.mean.on_shared_seeds().parts]
        means = {}
        for name in dict.fromkeys(name for seed in parts[0] for name in seed):
            by_part = [[seed[name] for seed in seeds if name in seed] for seeds in parts]
            if all(by_part):
                means[name] = fmean(map(fmean, by_part))
        return means


@dataclass(frozen=True)
class Table:
    """Rows that may be compared, with the runs that are missing among them."""

    title: str
    ranking: Ranking
    rows: list[Row]
    results: TaskResults  # in a family's summary, those on the first task
    missing: list[MissingRuns] = field(default_factory=list)
    summary_tasks: Sequence[str] = ()  # in a family's summary, the tasks that are averaged
    hidden_versions: int = 0  # how many rows of earlier versions `shown` has left out

    @property
    def first(self) -> Record:
        """A record to read the table's family, task and protocol from."""
        return self.results.first

    @property
    def short_title(self) -> str:
        """The title without the protocol, for where all tables have the same."""
        return re.sub(rf"[,;] {re.escape(self.first.protocol)}(?=,|$)", "", self.title, count=1)

    @property
    def outdated(self) -> str | None:
        """The reason, if its task or family has changed since."""
        return self.results.outdated

    @property
    def swept_values(self) -> dict[str, str]:
        """The heading of each swept value that a score averages, by its key in `Row.parts`."""
        results = self.results
        values = results.values if results.is_whole_sweep and not self.summary_tasks else ()
        return {format_value(value): results.heading(value) for value in values}

    def name(self, row: Row) -> str:
        """Return a row's label, without the settings that have a column of their own."""
        return mean_label(row.mean, self.ranking.declared)

    @cached_property
    def name_counts(self) -> Counter[str]:
        """How many rows have each `name`."""
        return Counter(map(self.name, self.rows))

    def cannot_fit(self, row: Row) -> list[Any]:
        """Return the budgets that a row lacks because its method declined them."""
        return [value for value in self.results.declined_by(row.mean) if value in row.mean.lacks]

    def shown(self, *, all_versions: bool = False) -> Self:
        """Return the table as people see it, whereas JSON and CSV have every row.

        A method's plain name is that of its present code. Earlier versions get a hash after theirs,
        and are left out unless `all_versions` is set. A summary leaves out the methods that fit
        only some of its tasks. If that leaves no row, the table stays whole.
        """
        fitting = [row for row in self.rows if row.fits_all_tasks] or self.rows
        rows = [row for row in fitting if row.current or all_versions or self.outdated] or fitting
        hidden = len(fitting) - len(rows)
        rows = [replace(row, mean=row.mean.renamed(with_plain_name)) for row in rows]
        return replace(self, rows=rows, hidden_versions=hidden)

    def as_data(self) -> list[dict[str, Any]]:
        """Return the rows, with the fields of the JSON output."""
        return [self._as_data(row) for row in self.rows]

    def _as_data(self, row: Row) -> dict[str, Any]:
        first, ranking = row.first, self.ranking
        metrics = row.means([column.metric for column in ranking.explaining])
        validation = row.validation(ranking)
        if ranking.validation and validation is not None:
            metrics = {ranking.validation.metric: validation} | metrics
        task = first.model_dump(mode="json", include={"task", "task_version"})
        task["task_params"] = self.results.task_params
        method, params, declarations = first.method, row.mean.shared_params, first.declarations
        if not row.mean.is_one_method:
            method, params = CONTROL, {}
            declarations = declarations | {"ablation": None, "role": CONTROL}
        return {
            "table": self.title,
            "family": first.family,
            **(dict.fromkeys(task) if self.summary_tasks else task),
            "protocol": first.protocol,
            "division": ranking.division or None,
            "data_differs": first.provenance.data_differs,
            "outdated": self.outdated,
            "method": method,
            "label": row.label,
            "current": row.current and not self.outdated,
            "provisional": row.provisional,
            "batch_dependent": row.batch_dependent,
            "rank": _fields(row.rank),
            "seeds": row.seeds,
            "metric": ranking.score.metric,
            "higher_is_better": ranking.score.higher_is_better,
            "score": _fields(row.score),
            **{VERSUS[role]: _fields(row.versus(role)) for role in ROLES},
            **dict.fromkeys(ROLES),
            **{role: comparator.name for role, comparator in row.comparators.items()},
            "origin": row.origin.value,
            "settings_tried": row.settings_tried,
            "params": None if self.summary_tasks else params,
            "declarations": declarations,
            "cost": row.cost.model_dump(),
            "metrics": metrics,
            "diagnostics": row.own_diagnostics,
            "standing": {name: _fields(estimate) for name, estimate in row.extra_columns.items()},
            "parts": {name: _fields(part) for name, part in row.parts.items() if part},
            "lacks": list(row.mean.lacks),
            "cannot_fit": self.cannot_fit(row),
            "mean_over": [*self.summary_tasks, *self.swept_values.values()],
            "at": self._at_each_value(row),
        }

    def _at_each_value(self, row: Row) -> dict[str, dict[str, Any]]:
        """Return a row's score at each swept value, with what was chosen there, by heading."""
        chosen = {
            format_value(swept_value(p.first)): part_label(p, row.mean) for p in row.mean.parts
        }
        return {
            heading: {**score._asdict(), "chosen": chosen[key] or None}
            for key, heading in self.swept_values.items()
            if (score := row.parts[key])
        }


def _fields(pair: Estimate | Rank | None) -> dict[str, Any] | None:
    return pair._asdict() if pair else None


def rank_rows(rows: Sequence[Row], ranking: Ranking) -> list[Row]:
    """Return the rows in order, with ranks: best first, then references, then the rest.

    Among M ranked rows, a rank runs from 1 + the number significantly better, to M − the number
    significantly worse. A row with a caveat, a method's own ablation, and an unranked role get no
    rank, and move no other row's.
    """
    sign = ranking.score.sign

    def sort_key(row: Row) -> tuple[int, bool, bool, bool, float]:
        signed_score = sign * fmean(row.sample.by_seed.values()) if row.sample else 0
        incomplete = len(row.mean.lacks) + (not row.sample)
        return (
            incomplete,
            not row.current,
            bool(row.caveats),
            row.role == "reference",
            -signed_score,
        )

    rows = sorted(rows, key=sort_key)
    samples = {
        index: row.sample
        for index, row in enumerate(rows)
        if row.sample
        and row.seeds > 1
        and row.role not in ranking.unranked
        and not (row.caveats or row.remark == ABLATION)
    }
    above = surely_above(list(samples.values()))
    better = above if sign > 0 else above.T
    for n, index in enumerate(samples):
        rank = Rank(1 + int(better[:, n].sum()), len(samples) - int(better[n].sum()))
        tied = n > 0 and not (better[n - 1, n] or better[n, n - 1])
        rows[index] = replace(rows[index], rank=rank, tied_with_previous=tied)
    return rows


def with_unique_titles(tables: list[Table]) -> list[Table]:
    """Add the version and a hash to titles that are equal, as after an edit of a task file."""
    counts = Counter(table.title for table in tables)
    return [
        replace(t, title=f"{t.title}, version {t.first.task_version} ({sweep_key(t.first)[:6]})")
        if counts[t.title] > 1
        else t
        for t in tables
    ]
