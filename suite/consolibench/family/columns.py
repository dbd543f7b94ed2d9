"""How a family describes its tables: the columns, the ranking, and what a row is compared with.

Each family fills these in, in its own `columns.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:  # they load SciPy and NumPy
    from consolibench.metrics.intervals import Estimate
    from consolibench.records.entries import Entry

NOTHING = "–"  # in a cell with no value


@dataclass(frozen=True)
class Column:
    """How a table shows one of the `metrics` of a record."""

    metric: str
    percent: bool = True  # whether a fraction is shown times 100
    higher_is_better: bool = True
    digits: int = 2  # after the decimal point
    scientific: bool = False
    note: str = ""  # a sentence to print under a table that shows the column
    label: str = ""  # for a figure's axis, if the metric's name and unit will not do

    @classmethod
    def of_cost(cls, metric: str, digits: int = 0, note: str = "") -> Self:
        """Return the column of something that a method spends, such as bytes or seconds."""
        return cls(metric, percent=False, higher_is_better=False, digits=digits, note=note)

    @property
    def sign(self) -> int:
        """What to multiply a value by, so that higher is better."""
        return 1 if self.higher_is_better else -1

    @property
    def axis_label(self) -> str:
        """What a figure writes on the axis of this metric."""
        unit = " (%)" if self.percent else "" if self.higher_is_better else " (lower is better)"
        return self.label or self.metric.replace("_", " ") + unit

    def format(self, estimate: "Estimate | float | None", sign: str = "") -> str:
        """Write a number, or a mean ± its margin, in the column's unit. `sign` may be "+".

        A mean over which nothing varied gets no margin.
        """
        if estimate is None:
            return NOTHING
        mean, margin = estimate if isinstance(estimate, tuple) else (estimate, None)
        scale, form = 100 if self.percent else 1, f".{self.digits}{'e' if self.scientific else 'f'}"
        text = f"{scale * mean:{sign}z{form}}"
        return f"{text} ± {scale * margin:{form}}" if margin else text


@dataclass(frozen=True)
class Ranking:
    """How the entries of a table are ordered, and what is shown beside their score."""

    score: Column
    validation: Column | None  # chooses among a method's settings; without it, each has a row
    beside: tuple[Column, ...] = ()  # shown after a run and on the leaderboard
    further: tuple[Column, ...] = ()  # on the leaderboard only, where the records have them
    unranked: tuple[str, ...] = ("reference",)  # the roles that are shown without a rank
    declared: tuple[str, ...] = ()  # declarations that get a column, and a row for each value
    # If set, later seeds are on no board. The score of seed s + `seeds` is the validation of s.
    seeds: int | None = None
    by_item: bool = True  # whether a record keeps the score of each test item
    division: str = ""  # entries of different divisions are ranked in separate tables
    plain_learners: tuple[str, ...] = ()  # baselines; the best on validation is the control
    notes: tuple[str, ...] = ()  # sentences to print under the table
    # Settings of the harness in which a baseline must match the method whose ablation it is. Each
    # comes with the value that a record has if it does not name one.
    matched_settings: tuple[tuple[str, Any], ...] = ()

    @property
    def columns(self) -> list[Column]:
        """The metrics that every record must have, the score first."""
        validation = [self.validation] if self.validation and self.seeds is None else []
        return [self.score, *validation, *self.beside]

    @property
    def explaining(self) -> list[Column]:
        """The metrics that explain a score. Each can be gamed, so none decides a rank."""
        return [*self.beside, *self.further]

    def validation_of(self, entry: "Entry") -> dict[int, float]:
        """Return the entry's validation score for each seed that has one."""
        metric = self.validation.metric if self.validation else ""
        return {r.seed: r.metrics[metric] for r in entry.records if metric in r.metrics}

    def matched_values(self, entry: "Entry") -> dict[str, Any]:
        """Return the entry's values of the `matched_settings`."""
        return {name: entry.first.params.get(name, usual) for name, usual in self.matched_settings}

    def best_on_validation(self, rivals: Sequence["Entry"]) -> "Entry":
        """Return the best on validation, or the nearest to the defaults if none has such a score.

        From the rival with the most seeds down, each must beat the best so far on the seeds that
        the two share. So one that loses changes nothing, however few its seeds are.
        """
        scored = [rival for rival in rivals if self.validation_of(rival)]
        if not scored:
            return min(rivals, key=lambda rival: len(rival.changed))
        best, *others = sorted(scored, key=lambda rival: -len(self.validation_of(rival)))
        for rival in others:
            if self.beats(rival, best):
                best = rival
        return best

    def beats(self, one: "Entry", other: "Entry") -> bool:
        """Return whether `one` is better on validation, on the seeds that they share if any."""
        scores = self.validation_of(one), self.validation_of(other)
        shared = scores[0].keys() & scores[1].keys()
        ours, theirs = (fmean(each[seed] for seed in shared or each) for each in scores)
        is_higher_better = self.validation is None or self.validation.higher_is_better
        return ours > theirs if is_higher_better else ours < theirs
