"""Tests the papers' claims on the records. Each family states them in its own `claims.py`."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn, Self

from consolibench.board.choices import choose_in_each
from consolibench.board.results import TaskResults, main_results
from consolibench.board.select import only_current, select_results
from consolibench.catalogue import lookup
from consolibench.catalogue.names import Names
from consolibench.catalogue.requests import combinations, default_settings
from consolibench.core.workspace import Workspace
from consolibench.family.claims import Claim, Effect, RunSpec, Verdict
from consolibench.family.columns import Column
from consolibench.family.registry import FAMILIES, load_family
from consolibench.family.task import Task
from consolibench.metrics.intervals import Estimate
from consolibench.records.entries import Entry, swept_value
from consolibench.records.means import Mean

log = logging.getLogger(__name__)


RULE = (
    "An effect is real if its 95% interval is above zero. A real one holds, unless the interval is "
    "below δ, the least that would matter: then it is negligible. Any other whose interval is "
    "below δ does not hold. One that should stay level needs its interval within ±δ. A claim holds "
    "if all its effects do. One that is marked as ours is what the paper's theory leads one to "
    "expect: the paper itself does not test it."
)


class MissingScoreError(KeyError):
    """A record lacks a metric or a curve. Any other `KeyError` is a mistake in the code."""

    def __str__(self) -> str:
        return f"a record lacks {self.args[0]}"


class _Scores(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        raise MissingScoreError(name)


def _telling_missing_scores(entry: Entry) -> Entry:
    """Return a copy whose records raise `MissingScoreError` for a score that they lack."""
    records = (
        record.model_copy(update={f: _Scores(getattr(record, f)) for f in ("metrics", "curves")})
        for record in entry.records
    )
    return replace(entry, records=tuple(records))


@dataclass(frozen=True)
class Evidence:
    """The results of one protocol, in which claims and paper figures look up their entries.

    Only the exact settings count, so a user's sweep cannot move a verdict.
    """

    protocol: str
    results: Sequence[TaskResults]
    out: Path | None = field(default=None, compare=False)  # the folder that names a user's tasks

    @classmethod
    def gather(cls, protocol: str, workspace: Workspace, *, own_first: bool = False) -> Self:
        """Load the user's runs and the published ones. With `own_first`, the user's win."""
        found = select_results([], protocol, workspace, own_first=own_first)
        return cls(protocol, found, workspace.out)

    @classmethod
    def among(cls, protocol: str, found: Sequence[TaskResults]) -> Self:
        """Return what `gather` would, from the results of a board of all tasks."""
        return cls(protocol, only_current(found))

    def task(self, reference: str) -> Task:
        """Return the task that a name or a path refers to, under the name that its runs have."""
        return Names(self.out).task(reference) if self.out else lookup.find_task(reference)

    def find(self, runs: RunSpec) -> list[Mean] | None:
        """Return a mean for each setting that `runs` stands for, or None if one has not been run.

        On a task with a sweep there is one mean, as validation chooses a setting at each value. It
        lacks the budgets that the method declines.
        """
        task = self.task(runs.task)
        results = main_results(self.results, task.name)
        if results is None:
            return None
        method, tables = lookup.bundled_method(runs.method, task.family), []
        own = [entry for entry in results.entries if entry.first.method == runs.method]
        unfit = [entry.first for entry in results.declined if entry.first.method == runs.method]
        declined = [(swept_value(run), run.params) for run in unfit]
        for value in results.values or [None]:
            swept = dict.fromkeys(results.first.task_sweep, value)
            axes = default_settings(task, self.protocol, method, swept)
            axes |= {name: [setting] for name, setting in runs.settings.items()}
            table: list[Entry] = []
            for setting in combinations(axes):
                wanted = value, method.defaults | setting
                found = [e for e in own if (swept_value(e.first), e.first.params) == wanted]
                if not found and wanted not in declined:
                    return None
                table += map(_telling_missing_scores, found)
            tables.append(table)
        if results.values and any(tables):
            return [results.mean(choose_in_each(tables).parts)]
        return [Mean((entry,)) for entry in tables[0]] or None

    def missing_runs(self, needed: Iterable[RunSpec]) -> list[RunSpec]:
        """Return those of the `needed` runs that are not on record, each once."""
        return list({repr(runs): runs for runs in needed if self.find(runs) is None}.values())


@dataclass(frozen=True)
class MeasuredEffect:
    """One effect of a claim, with its estimate and its verdict."""

    effect: Effect
    estimate: Estimate | None
    verdict: Verdict

    @property
    def task(self) -> str:
        """The task that the effect was measured on."""
        return self.effect.of[0].task

    @property
    def estimate_and_delta(self) -> tuple[str, str]:
        """The estimate with its unit, and the smallest effect that would matter (δ), as text."""
        scale = self.effect.scale
        column = Column("", scale.percent, digits=scale.digits)
        estimate = f"{column.format(self.estimate, '+')} {scale.unit if self.estimate else ''}"
        sign = "±" if self.effect.level else ""
        delta = f"{sign}{scale.delta * (100 if scale.percent else 1):g}"
        return estimate.strip(), delta

    def as_data(self) -> dict[str, Any]:
        """Return the fields of the JSON output."""
        return {
            "task": self.task,
            "effect": self.effect.what,
            "estimate": self.estimate._asdict() if self.estimate else None,
            "delta": self.effect.scale.delta,
            "stays_level": self.effect.level,
            "verdict": self.verdict.value,
        }


@dataclass(frozen=True)
class EffectResults:
    """The effects of one test of a claim: as the paper makes it, or against its control."""

    effects: Sequence[MeasuredEffect]

    @property
    def verdict(self) -> Verdict:
        """The least favourable verdict among the effects."""
        return min((measured.verdict for measured in self.effects), key=list(Verdict).index)

    @property
    def tally(self) -> str:
        """How many effects hold and how many are not run. A count of none or all is left out."""
        counts, total = Counter(measured.verdict for measured in self.effects), len(self.effects)
        held, absent = counts[Verdict.HOLDS], counts[Verdict.NOT_RUN]
        parts = [(held, f"holds in {held} of {total - absent}"), (absent, f"{absent} not run")]
        return ", ".join(text for count, text in parts if 0 < count < total)

    def __str__(self) -> str:
        return f"{self.verdict} ({self.tally})" if self.tally else self.verdict.value

    def as_data(self) -> dict[str, Any]:
        """Return the fields of the JSON output."""
        return {"verdict": self.verdict.value, "effects": [f.as_data() for f in self.effects]}


@dataclass(frozen=True)
class ClaimResult:
    """A claim with the results of its two tests, and the runs that they still need."""

    family: str
    number: int
    claim: Claim
    protocol: str
    as_claimed: EffectResults
    controlled: EffectResults | None
    missing_runs: Sequence[RunSpec]

    @property
    def name(self) -> str:
        """The claim's id, such as `vision-1`."""
        return f"{self.family}-{self.number}"

    def as_data(self) -> dict[str, Any]:
        """Return the fields of the JSON output."""
        control = self.controlled and {"against": self.claim.control} | self.controlled.as_data()
        return {
            "id": self.name,
            "family": self.family,
            "claim": self.claim.text,
            "ours": self.claim.ours,
            "protocol": self.protocol,
            **self.as_claimed.as_data(),
            "control": control,
        }


def evaluate_claims(evidence: Evidence, families: Sequence[str] = FAMILIES) -> list[ClaimResult]:
    """Test every claim of these families, and return the results in the families' order."""
    return [
        ClaimResult(
            family,
            number,
            claim,
            evidence.protocol,
            _measure_all(claim.effects, evidence),
            _measure_all(claim.controlled, evidence) if claim.controlled else None,
            evidence.missing_runs(
                runs for e in (*claim.effects, *claim.controlled) for runs in e.of
            ),
        )
        for family in families
        for number, claim in enumerate(load_family(family).claims(), 1)
    ]


def protocol_caveat(protocol: str) -> str:
    """Return a sentence on how far results under this protocol bear on the papers."""
    if protocol == "paper":
        return "Protocol paper, which has the papers' sizes."
    return (
        f"Protocol {protocol}, which for vision and language is smaller than the papers' setting: "
        "a claim that does not hold here is not refuted at full scale."
    )


def _measure_all(effects: Sequence[Effect], evidence: Evidence) -> EffectResults:
    return EffectResults([_measure(effect, evidence) for effect in effects])


def _measure(effect: Effect, evidence: Evidence) -> MeasuredEffect:
    found = [evidence.find(runs) for runs in effect.of]
    if None in found:
        return MeasuredEffect(effect, None, Verdict.NOT_RUN)
    means = [mean for each in found for mean in each or ()]
    try:
        estimate = effect.measure(*(m if m.first.task_sweep else m.parts[0] for m in means))
    except (MissingScoreError, ZeroDivisionError) as error:  # such as a ratio to no drift at all
        log.warning("The records do not define the effect %r (%s).", effect.what, error)
        estimate = None
    return MeasuredEffect(effect, estimate, effect.verdict(estimate))
