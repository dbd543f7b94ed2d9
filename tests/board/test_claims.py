import json

import pytest

from consolibench.board.claims import Evidence, evaluate_claims
from consolibench.family.claims import Effect, Scale
from consolibench.family.registry import FAMILIES
from consolibench.metrics.intervals import Estimate

TASKS = ("cifar10", "mnist", "fashion-mnist", "emnist-letters")


def seeds(*counts):
    return [[1] * count + [0] * (1000 - count) for count in counts]


@pytest.mark.parametrize(
    ("mean", "margin", "above_zero", "level"),
    [
        (3, 1, "holds", "does not hold"),
        (0.5, 0.4, "real but negligible", "holds"),
        (0.8, 0.4, "holds", "inconclusive"),
        (0.2, 0.7, "does not hold", "holds"),
        (0.5, 0.6, "inconclusive", "inconclusive"),
        (-3, 1, "does not hold", "does not hold"),
        (-1.2, 0.5, "does not hold", "inconclusive"),
        (9, None, "inconclusive", "inconclusive"),
    ],
)
def test_a_verdict_follows_from_the_interval_and_delta(mean, margin, above_zero, level):
    effects = (Effect("", [], print, Scale(delta=1), level=kind) for kind in (False, True))
    assert [effect.verdict(Estimate(mean, margin)) for effect in effects] == [above_zero, level]


def test_a_claim_can_hold_and_yet_fail_against_its_control(invent, workspace):
    def first():
        return evaluate_claims(Evidence.gather("standard", workspace), ["vision"])[0]

    for task in TASKS:
        assert first().as_claimed.verdict == "not run"
        invent("online", *seeds(500, 501, 499), task=task)
        invent("refiner", *seeds(600, 602, 599), task=task)
        invent("refiner", *seeds(1, 2, 3), task=task, params={"steps": 9}, val=1)
    assert (first().as_claimed.verdict, first().controlled.verdict) == ("holds", "not run")
    invent("online-tuned", *seeds(700, 701, 699), params={"labels": "all"})
    assert first().controlled.tally == "3 not run"
    assert first().controlled.verdict == "does not hold"
    missing = [runs.task for runs in first().missing_runs]
    assert missing == ["cifar10", "fashion-mnist", "emnist-letters"]


def test_a_real_effect_below_delta_makes_its_claim_negligible(invent, bench):
    for task, right in zip(TASKS, (6000, 6000, 6000, 5020), strict=True):
        invent("online", *[[1] * 5000 + [0] * 5000] * 2, task=task)
        invent("refiner", *[[1] * right + [0] * (10_000 - right)] * 2, task=task)
    shown = bench("claims --family vision").stdout
    assert "As claimed: real but negligible (holds in 3 of 4)" in shown


def test_with_no_records_every_claim_is_listed_with_its_protocol_and_commands(bench):
    claims = json.loads(bench("claims --json").stdout)
    assert [sum(c["id"].startswith(name) for c in claims) for name in FAMILIES] == [8, 2, 7, 10]
    assert {(claim["verdict"], claim["protocol"]) for claim in claims} == {("not run", "standard")}
    ours = [claim["id"] for claim in claims if claim["ours"] and claim["family"] != "language"]
    assert ours == ["continual-1", "continual-2", "episodic-7"]
    shown = bench("claims --family language").stdout
    assert ("language-1 Refining" in shown, "language-9 (ours) At" in shown) == (True, True)
    assert "not refuted at full scale" in " ".join(shown.split())
    methods = "refiner,online,finetune,lora,refiner-untrained"
    assert f"bench run --method {methods} --task gsm8k,chains\n" in shown
