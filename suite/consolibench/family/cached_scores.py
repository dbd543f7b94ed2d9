"""Caches work that several runs share, together with its cost, which counts for each of them."""

import math
from collections.abc import Callable
from pathlib import Path

from consolibench.core.cache import build_once
from consolibench.family.contract import Learner
from consolibench.family.plan import Outcome
from consolibench.records.cost import Meter
from consolibench.records.record import Cost, Scores

_COST = "cost.json"
_NOT_SHARED = "not-shared"
_SCORES = "scores.json"
_ARTEFACTS = "artefacts"


def build_with_cost(
    entry: Path, build: Callable[[Path], None], learner: Learner, since: float
) -> Cost:
    """Build a cache entry as `build_once` does, and store what it cost.

    Return that cost if an earlier job built the entry. If this job did, return zero, since its own
    meter has counted the work. The entry's key covers none of the user's files that the method
    reads, so the work of such a method is done anew each time.
    """
    built_here = False

    def metered(folder: Path) -> None:
        nonlocal built_here
        meter, before = Meter(), learner.spent()
        build(folder)
        spent = learner.spent()
        spent = spent.model_copy(update={"cpu_seconds": spent.cpu_seconds - before.cpu_seconds})
        (folder / _COST).write_text(meter.read(spent).model_dump_json())
        if learner.opened_files():
            (folder / _NOT_SHARED).touch()
        built_here = True

    if (entry / _NOT_SHARED).exists():
        since = math.inf
    build_once(entry, metered, since=since)
    return Cost() if built_here else Cost.model_validate_json((entry / _COST).read_bytes())


def measure_once(
    entry: Path, measure: Callable[[], Outcome], learner: Learner, since: float
) -> Outcome:
    """Return the outcome that is cached in `entry`, calling `measure` if there is none yet."""

    def build(folder: Path) -> None:
        outcome = measure()
        (folder / _SCORES).write_text(outcome.scores.model_dump_json())
        (folder / _ARTEFACTS).mkdir()
        for name, content in outcome.artefacts.items():
            (folder / _ARTEFACTS / name).write_bytes(content)

    carried = build_with_cost(entry, build, learner, since)
    scores = Scores.model_validate_json((entry / _SCORES).read_bytes())
    artefacts = {path.name: path.read_bytes() for path in (entry / _ARTEFACTS).iterdir()}
    return Outcome(scores, artefacts, carried=carried)
