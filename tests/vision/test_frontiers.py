import pytest

import consolibench


def right(percent):
    return [1] * percent + [0] * (100 - percent)


def row_of(method):
    return next(row for row in consolibench.leaderboard() if row["method"] == method)


def test_each_frontier_is_spanned_by_the_regularisers_with_its_labels(invent):
    invent("refiner", right(91), right(93), gap=0.5)
    for n in range(5):
        assert "beyond_paper_frontier" not in row_of("refiner")["standing"]
        for labels, best in {"A": 90, "all": 95}.items():
            params = {"p": n / 10, "labels": labels}
            invent("dropout", right(best - n), right(best - n), gap=-n / 100, params=params)
    invent("vib", right(100))  # one lucky seed spans nothing
    refiner = row_of("refiner")
    assert refiner["standing"]["beyond_paper_frontier"] == pytest.approx(
        {"mean": 0.02, "margin": 0.127062}
    )
    assert refiner["standing"]["beyond_matched_frontier"]["mean"] == pytest.approx(-0.03)
    assert "beyond_paper_frontier" not in row_of("dropout")["standing"]


def test_a_method_on_pixels_is_ranked_in_a_division_of_its_own(invent):
    declared = {"labels": "A", "needs": "pixels", "role": "entry", "ablation": "online"}
    invent("mine", [1, 1], declarations=declared)
    invent("online", [1, 0])
    closed, opened = consolibench.leaderboard()
    assert (closed["table"], opened["table"]) == (
        "mnist, standard",
        "mnist, standard, open division",
    )
    assert opened["vs_ablation"]["mean"] == 0.5
