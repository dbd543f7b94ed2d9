"""Which entry is a row's ablation, and which its control. The records are made up."""

import json
import shutil

import pytest

import consolibench
from consolibench.catalogue import lookup

GOOD, FAIR, POOR = ([[1] * right + [0] * (10 - right)] * 5 for right in (9, 7, 3))
SWITCHED = {"labels": "A", "needs": "traces", "role": "entry", "ablation": {"dreams": 0}}


def row(label="mine"):
    (found,) = (row for row in consolibench.leaderboard() if row["label"] == label)
    return found


def control():
    return row()["control"], row()["vs_control"] and round(row()["vs_control"]["mean"], 2)


@pytest.fixture
def mine(invent):
    invent("mine", *FAIR)


def test_a_setting_of_the_control_competes_only_beside_its_defaults(invent, mine):
    invent("online-tuned", *POOR, val=0.3, params={"epochs": 1})
    assert control() == (None, None)
    invent("online-tuned", *GOOD, val=0.8)
    assert control() == ("online-tuned", -0.2)
    invent("online-tuned", *FAIR, val=0.9, params={"epochs": 40})
    assert control() == ("online-tuned epochs=40", 0)


def test_a_setting_of_a_baseline_cannot_weaken_it_as_an_ablation_either(invent):
    invent("replay", *FAIR)
    invent("noise", *POOR, params={"sd": 9.0})
    assert row("replay")["vs_ablation"] is None


def test_validation_chooses_among_the_plain_learners_with_the_same_labels(invent, mine):
    invent("online", *GOOD, val=0.7)
    assert control() == (None, None)  # an untuned learner alone proves nothing
    invent("online-tuned", *POOR, val=0.3)
    invent("linear", *GOOD, val=1, params={"labels": "all"})
    assert control() == ("online", -0.2)
    invent("linear", *FAIR, val=0.8)
    assert control() == ("linear", 0)
    assert (row("linear")["vs_control"], row("online-tuned")["control"]) == (None, "linear")


def test_a_lucky_seed_makes_no_control(invent, mine):
    invent("online-tuned", *GOOD, val=0.8)
    invent("online-tuned", POOR[0], val=1, params={"epochs": 1})
    invent("linear", POOR[0], val=1)
    assert control() == ("online-tuned", -0.2)


def test_an_ablation_that_cannot_have_the_same_labels_says_so(invent):
    invent("mine", *GOOD, declarations=SWITCHED | {"labels": "all", "ablation": "noise"})
    invent("noise", *FAIR)
    assert row()["ablation"] == "noise labels=A"


def test_the_own_ablation_has_the_chosen_setting_and_competes_for_nothing(invent):
    for lr, val, scores, ablated in ((1, 0.6, GOOD, FAIR), (2, 0.5, GOOD, POOR)):
        invent("mine", *scores, val=val, params={"lr": lr, "dreams": 9}, declarations=SWITCHED)
        invent("mine", *ablated, val=1, params={"lr": lr, "dreams": 0}, declarations=SWITCHED)
    chosen, ablation = consolibench.leaderboard()
    assert (chosen["label"], chosen["settings_tried"]) == ("mine lr=1", 2)
    assert (chosen["ablation"], chosen["vs_ablation"]["mean"]) == ("dreams=0", pytest.approx(0.2))
    assert (ablation["label"], ablation["rank"]) == ("mine lr=1 dreams=0", None)
    assert ablation["vs_ablation"] == {"mean": 0, "margin": 0}


def test_more_seeds_of_a_weak_learner_displace_no_better_one(invent):
    invent("mine", *FAIR[:3])
    invent("online", *GOOD[:3], val=0.9)
    invent("online-tuned", *POOR, val=0.3)
    assert control() == ("online", -0.2)


def test_a_setting_that_loses_does_not_change_which_learner_is_the_control(invent, mine):
    invent("online-tuned", *GOOD, val=0.6)  # behind on the first five seeds, and ahead on all ten
    invent("online-tuned", *GOOD, *GOOD, val=0.9)
    invent("linear", *POOR, *POOR, val=0.7)
    assert control() == ("online-tuned", -0.2)
    invent("online-tuned", *POOR, val=0.1, params={"epochs": 1})
    assert control() == ("online-tuned", -0.2)


def test_a_control_with_too_few_seeds_is_marked_in_displays(invent, mine, bench):
    invent("online-tuned", POOR[0])
    assert control() == ("online-tuned", 0.4)
    assert "Control: online-tuned (provisional)." in " ".join(bench("leaderboard").stdout.split())


def test_an_ablation_beside_it_counts_only_with_its_defaults_and_has_no_rank(invent, write_method):
    code = lookup.read_method_file(str(write_method("plain", "z: int = 10"))).code.source.code_hash
    invent("mine", *GOOD, declarations=SWITCHED | {"ablation": "plain"})
    invent("plain", *POOR, val=0.1, params={"z": 1}, provenance={"method_source": code})
    assert row()["vs_ablation"] is None
    invent("plain", *FAIR, params={"z": 10}, provenance={"method_source": code})
    assert row()["vs_ablation"]["mean"] == pytest.approx(0.2)
    assert row("plain z=10")["rank"] is None


def test_an_ablation_beside_it_has_the_row_of_the_setting_that_is_subtracted(invent, write_method):
    code = lookup.read_method_file(str(write_method("plain", "lr: int = 1"))).code.source.code_hash
    for lr, val, ablated in ((1, 0.6, POOR), (2, 0.5, FAIR)):
        declared = SWITCHED | {"ablation": "plain"}
        invent("mine", *GOOD, val=val, params={"lr": lr}, declarations=declared)
        invent("plain", *ablated, val=lr / 4, params={"lr": lr}, provenance={"method_source": code})
    mine, plain = consolibench.leaderboard()
    assert (mine["ablation"], mine["vs_ablation"]["mean"]) == ("plain lr=1", pytest.approx(0.6))
    assert (plain["label"], plain["score"]["mean"]) == ("plain lr=1", pytest.approx(0.3))


def test_compare_never_takes_a_settings_ablation_for_the_setting(invent, bench):
    invent("dropout", *FAIR)
    for lr, dreams, val in ((1, 9, 0.6), (2, 9, 0.5), (2, 0, 0.9)):
        invent("mine", *GOOD, val=val, params={"lr": lr, "dreams": dreams}, declarations=SWITCHED)
    (found,) = json.loads(bench("compare --json", "mine lr=2", "dropout").stdout)
    assert found["a"]["params"] == {"lr": 2, "dreams": 9}


PLAIN = {"labels": "A", "needs": "traces", "role": "control", "ablation": None}


def test_a_users_plain_learner_becomes_the_control_if_it_wins_on_validation(invent, mine):
    invent("probe", *GOOD, val=0.7, declarations=PLAIN)
    assert control() == (None, None)  # alone, it could be as weak as its author likes
    invent("online-tuned", *POOR, val=0.6)
    assert control() == ("probe", -0.2)


@pytest.mark.parametrize(
    "fields",
    [
        {"val": 0.6},
        {"seeds": 4},
        {"batch_dependent": True},
        {"declarations": PLAIN | {"labels": "all"}},
        {"declarations": PLAIN | {"needs": "pixels"}},
        {"is_self_reported": True},
    ],
    ids=str,
)
def test_a_users_plain_learner_cannot_weaken_the_control(invent, workspace, fields):
    fields = {"val": 0.9, "declarations": PLAIN, **fields}
    is_self_reported = fields.pop("is_self_reported", False)
    invent("probe", *[POOR[0]] * fields.pop("seeds", 10), **fields)
    if is_self_reported:
        shutil.move(workspace.out, "results")
    invent("mine", *FAIR)
    invent("online-tuned", *GOOD, val=0.6)
    assert control() == ("online-tuned", -0.2)
