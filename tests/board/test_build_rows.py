from itertools import product

import pytest

import consolibench
from consolibench.catalogue import lookup
from consolibench.catalogue.requests import declarations
from consolibench.family.registry import FAMILIES, load_family

# The 97.5th percentiles of Student's t with 1 and 3 degrees of freedom.
T_1, T_3 = 12.706205, 3.182446


def test_a_difference_is_paired_by_seed_and_item_with_the_control_of_the_same_labels(invent):
    invent("refiner", [1, 1, 1, 0], [1, 1, 1, 1], [0, 0, 0, 0])
    invent("online", [0, 0, 0, 0], [0, 0, 0, 0])
    invent("online", [1, 0, 0, 0], [1, 0, 0, 0], val=0.4, params={"labels": "all"})
    invent("online-tuned", [0, 0, 0, 0])
    invent("online-tuned", [1, 1, 1, 1], params={"labels": "all"})
    row = next(row for row in consolibench.leaderboard("mnist") if row["method"] == "refiner")
    # Seed means 1/2 and 3/4; item means 0, 1, 1 and 1/2.
    margin = (T_1**2 * (1 / 32) / 2 + T_3**2 * (11 / 48) / 4) ** 0.5
    assert row["vs_ablation"] == pytest.approx({"mean": 5 / 8, "margin": margin})
    assert row["vs_control"] == {"mean": -1 / 4, "margin": None}


def test_validation_chooses_among_settings_and_not_the_test_or_one_lucky_seed(invent):
    invent("dropout", [1, 1], [1, 1], val=0.5, params={"p": 0.2})
    invent("dropout", [1, 0], [1, 0], val=0.6, params={"p": 0.8})
    invent("dropout", [1, 1], val=0.9, params={"p": 0.4})
    invent("dropout", [0, 0], [0, 0], params={"labels": "all"})
    rows = [(row["label"], row["settings_tried"]) for row in consolibench.leaderboard()]
    assert rows == [("dropout p=0.8", 3), ("dropout labels=all", 1)]


@pytest.mark.parametrize(
    ("val", "rows"), [(0.9, [("refiner", 1), ("refiner steps=9", 2)]), (0.1, [("refiner", 2)])]
)
def test_a_baselines_defaults_keep_their_ranked_row_whatever_else_is_run(invent, val, rows):
    invent("refiner", *[[1, 1, 0]] * 5)
    invent("refiner", *[[1, 0, 0]] * 5, val=val, params={"steps": 9})
    board = consolibench.leaderboard("mnist")
    assert [(row["label"], row["settings_tried"]) for row in board] == rows
    assert all(row["rank"] for row in board)


def test_a_summary_has_a_baselines_defaults_beside_its_tuned_settings(invent, bench):
    for task in ("cifar10", "mnist", "fashion-mnist"):
        invent("refiner", [1, 0], task=task)
    invent("refiner", [1, 1], val=0.8, params={"steps": 9})
    summary = [row for row in consolibench.leaderboard("vision") if not row["task"]]
    assert [(r["label"], r["score"]["mean"], r["metrics"]["val_accuracy"]) for r in summary] == [
        ("refiner steps=3/9/3", pytest.approx(2 / 3), pytest.approx(0.6)),
        ("refiner", 0.5, 0.5),
    ]


@pytest.mark.parametrize("family", FAMILIES)
def test_no_family_gives_an_ablation_to_a_method_that_declares_none_or_to_a_control(family):
    assert load_family(family).declarations_type().ablation is None
    methods = (lookup.bundled_method(name, family) for name in lookup.method_files(family))
    declared = {method.name: declarations(method, method.defaults) for method in methods}
    assert [name for name, d in declared.items() if d["role"] == "control" and d["ablation"]] == []


def test_a_plain_learner_has_no_ablation_though_its_old_records_name_one(invent):
    declared = {"labels": "A", "needs": "traces", "role": "control", "ablation": "online"}
    invent("online", [1, 0])
    invent("online-tuned", [1, 1], declarations=declared)
    invent("online-tuned", [1, 1], declarations=declared, provenance={"method_source": "older"})
    assert [row["vs_ablation"] for row in consolibench.leaderboard()] == [None] * 3


def test_in_a_summary_the_defaults_and_the_tuned_setting_each_have_their_ablation(invent):
    declared = {"labels": "all", "needs": "traces", "role": "entry", "ablation": {"noise": 0}}
    older = {"declarations": declared, "provenance": {"method_source": "older"}}
    for task in ("cifar10", "mnist", "fashion-mnist"):
        for steps, noise in product([3, 9], [0.05, 0]):
            params = {"steps": steps, "noise": noise}
            invent("refiner", [1, noise > 0], task=task, val=steps / 10, params=params, **older)
    summary = [row for row in consolibench.leaderboard("vision") if not row["task"]]
    assert sorted(row["vs_ablation"]["mean"] for row in summary) == [0, 0, 0.5, 0.5]
