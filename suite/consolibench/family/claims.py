"""How a family states its paper's claims and figures. `board` tests and draws them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from consolibench.family.columns import Ranking
from consolibench.metrics.intervals import Estimate, mean_interval
from consolibench.metrics.samples import Sample
from consolibench.records.entries import Entry, swept_value
from consolibench.records.means import Mean
from consolibench.records.record import Record


@dataclass(frozen=True)
class Paper:
    """A paper whose claims are tested."""

    title: str
    short_title: str
    url: str


FORGETTING = Paper(
    "Why the Brain Consolidates: Predictive Forgetting for Optimal Generalisation",
    "Why the Brain Consolidates",
    "https://arxiv.org/abs/2603.04688",
)
EPISODIC = Paper(
    "Episodic memory supports the acquisition of structured task representations",
    "Episodic memory",
    "https://doi.org/10.1101/2024.05.06.592749",
)

# Takes an `Entry` for each run of an effect, or on a task that sweeps a parameter, a `Mean`.
# That may lack the budgets that its method declines.
Measure = Callable[..., Estimate | None]


class Verdict(StrEnum):
    """The result of a test. A claim gets the first of these that any of its effects has."""

    FAILS = "does not hold"
    NOT_RUN = "not run"
    INCONCLUSIVE = "inconclusive"
    NEGLIGIBLE = "real but negligible"
    HOLDS = "holds"


@dataclass(frozen=True)
class RunSpec:
    """The arguments of one `bench run`: a task, a baseline, and values for `--set`."""

    task: str
    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Scale:
    """The unit of an effect, and the margin δ: the smallest effect that would matter."""

    delta: float
    unit: str = ""
    digits: int = 2
    percent: bool = False


@dataclass(frozen=True)
class Effect:
    """A quantity that a claim says is above zero or, if `level` is set, within ±δ of zero."""

    what: str
    of: Sequence[RunSpec]  # `measure` gets their entries, in order
    measure: Measure
    scale: Scale
    level: bool = False

    def verdict(self, estimate: Estimate | None) -> Verdict:
        """Judge the effect by its interval. With one seed there is none, so it is inconclusive."""
        if estimate is None or estimate.margin is None:
            return Verdict.INCONCLUSIVE
        mean = abs(estimate.mean) if self.level else estimate.mean
        low, high, delta = mean - estimate.margin, mean + estimate.margin, self.scale.delta
        if self.level:
            if high < delta:
                return Verdict.HOLDS
            return Verdict.FAILS if low > delta else Verdict.INCONCLUSIVE
        if low > 0:
            return Verdict.NEGLIGIBLE if high < delta else Verdict.HOLDS
        return Verdict.FAILS if high < delta else Verdict.INCONCLUSIVE


@dataclass(frozen=True)
class Claim:
    """A paper's claim, with the effects that it predicts.

    `controlled` holds the effects of a stricter test against a control, which `control` describes.
    A claim that is `ours` follows from the paper's theory, but the paper does not test or make it.
    """

    text: str
    effects: Sequence[Effect]
    control: str | None = None
    controlled: Sequence[Effect] = ()
    ours: bool = False


@dataclass(frozen=True)
class PaperFigure:
    """A figure of a paper, as one or more of the family's plots."""

    name: str
    paper: Paper
    title: str
    tasks: Sequence[str]
    methods: Sequence[tuple[str, Mapping[str, Any]]]  # each with its settings
    plots: Sequence[str]
    claims: Sequence[int]  # the claims that it illustrates, numbered from 1
    differences: Sequence[str]  # how our set-up differs from the paper's, under every protocol
    reduced: Sequence[str] = ()  # further differences, under every protocol but `paper`
    unpublished: str | None = None  # a file of seed 0 that it needs, which only a local run keeps

    @property
    def runs(self) -> list[RunSpec]:
        """The runs that the figure shows."""
        return [RunSpec(task, *method) for task in self.tasks for method in self.methods]


def higher(metric: str, items: str | None = None) -> Measure:
    """Return a measure of how far a metric is higher in the first of two entries."""

    def measure(a: Entry | Mean, b: Entry | Mean) -> Estimate | None:
        if any(isinstance(side, Mean) and side.lacks for side in (a, b)):
            return None  # the two would be means over different budgets
        return Sample.of(a, metric, items).minus(Sample.of(b, metric, items))

    return measure


def lower(metric: str, items: str | None = None) -> Measure:
    """Return a measure of how far a metric is lower in the first of two entries."""
    return lambda a, b: higher(metric, items)(b, a)


def lead_of_the_best(ranking: Callable[[Record], Ranking], contenders: int = 1) -> Measure:
    """Return a measure of how much better the best of some methods scores than the best of others.

    The first `contenders` runs of the effect are set against the rest. On each side, validation
    chooses the best at each budget, and the lead is the mean over the budgets. A method that
    declines some budgets competes at the others.
    """

    def measure(*means: Mean) -> Estimate | None:
        columns = ranking(means[0].first)

        def best(rivals: Sequence[Mean]) -> Sample | None:
            by_budget = defaultdict(list)
            for rival in rivals:
                for part in rival.parts:
                    by_budget[swept_value(part.first)].append(part)
            if any(budget not in by_budget for budget in rivals[0].lacks):
                return None
            chosen = tuple(map(columns.best_on_validation, by_budget.values()))
            return Sample.of(Mean(chosen), columns.score.metric)

        ours, theirs = best(means[:contenders]), best(means[contenders:])
        if not (ours and theirs):
            return None
        return ours.minus(theirs) if columns.score.higher_is_better else theirs.minus(ours)

    return measure


def within_a_run(effect: Callable[[Record], float]) -> Measure:
    """Return a measure of one entry: the mean of `effect` over its records."""
    return lambda entry: mean_interval([effect(record) for record in entry.records])


def higher_within_a_run(effect: Callable[[Record], float]) -> Measure:
    """Return a measure of how far `effect` is higher in the first of two entries, seed by seed."""

    def measure(a: Entry, b: Entry) -> Estimate | None:
        pairs = zip(a.only(b.seeds).records, b.only(a.seeds).records, strict=True)
        leads = [effect(ours) - effect(theirs) for ours, theirs in pairs]
        return mean_interval(leads) if leads else None

    return measure
