"""How a family states its paper's claims and figures. `board` tests and draws them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from consolibench.core.estimate import Estimate

FORGETTING = "Why the Brain Consolidates: Predictive Forgetting for Optimal Generalisation"
EPISODIC = "Episodic memory supports the acquisition of structured task representations"

Measure = Callable[..., Estimate | None]  # of entries


class Verdict(StrEnum):
    """A claim gets the first of these that any of its effects has."""

    FAILS = "does not hold"
    NOT_RUN = "not run"
    INCONCLUSIVE = "inconclusive"
    HOLDS = "holds"


@dataclass(frozen=True)
class Runs:
    """What `bench run` does with a baseline, a task, and these values for `--set`."""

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
    """A quantity that a claim says is above zero, or, if it is `level`, stays near zero."""

    what: str
    of: Sequence[Runs]  # `measure` gets their entries, in order
    measure: Measure
    scale: Scale
    level: bool = False

    def verdict(self, estimate: Estimate | None) -> Verdict:
        """On runs that exist. One seed settles nothing."""
        if estimate is None or estimate.margin is None:
            return Verdict.INCONCLUSIVE
        mean = abs(estimate.mean) if self.level else estimate.mean
        low, high, delta = mean - estimate.margin, mean + estimate.margin, self.scale.delta
        holds, fails = (high < delta, low > delta) if self.level else (low > 0, high < delta)
        return Verdict.HOLDS if holds else Verdict.FAILS if fails else Verdict.INCONCLUSIVE


@dataclass(frozen=True)
class Claim:
    """A statement of a paper's, and the sterner test of it that a control gives."""

    text: str
    effects: Sequence[Effect]
    control: str | None = None
    controlled: Sequence[Effect] = ()


@dataclass(frozen=True)
class PaperFigure:
    """A figure of a paper, as one or more of the family's plots."""

    name: str
    paper: str
    title: str
    tasks: Sequence[str]
    methods: Sequence[tuple[str, Mapping[str, Any]]]  # each with its settings
    plots: Sequence[str]
    claims: Sequence[int]  # numbered from 1
    differences: Sequence[str]  # of our set-up from the paper's, under any protocol
    reduced: Sequence[str] = ()  # and under any but `paper`
    unpublished: str | None = None  # a file that it needs of seed 0, which only one's own run has

    @property
    def runs(self) -> list[Runs]:
        """All that it shows."""
        return [Runs(task, *method) for task in self.tasks for method in self.methods]
