"""The front page's cards say what a reader would conclude from the board."""

from dataclasses import replace

import pytest

from consolibench.board.leaderboard import build_leaderboard
from consolibench.board.render.site.leaders import leader, open_boards
from consolibench.family.registry import load_family


def right(percent):
    """Five seeds with that accuracy."""
    return [[1] * percent + [0] * (100 - percent)] * 5


@pytest.fixture
def table(workspace):
    return lambda: build_leaderboard(["mnist"], "standard", workspace).tables[0]


@pytest.fixture
def ranked_with(monkeypatch):
    """Changes how vision's tables are ranked."""

    def ranked_with(change):
        family = type(load_family("vision"))
        usual = load_family("vision").ranking
        monkeypatch.setattr(family, "ranking", lambda _, record: change(usual(record)))

    return ranked_with


def test_a_lead_within_noise_is_told_from_one_beyond_it(invent, table):
    invent("online", *right(50))
    assert leader(table()) is None
    invent("mine", *right(95))
    assert (leader(table()).row.first.method, leader(table()).rivals) == ("mine", 0)
    invent("rival", *[[0] * 6 + [1] * 94] * 5)
    assert (leader(table()).row.first.method, leader(table()).rivals) == ("mine", 1)


def test_neither_a_reference_nor_a_provisional_row_leads(made_up, workspace, invent, table):
    made_up("full", (90, 90), (90, 90))
    made_up("keydiff", (60, 60), (40, 40))
    made_up("merge", (50, 50), (30, 30))
    (budgets,) = build_leaderboard(["own.yaml"], "standard", workspace).tables
    assert leader(budgets).row.first.method == "keydiff"
    invent("online", *right(50))
    invent("dropout", *right(60))
    invent("mine", *right(90)[:2])
    assert leader(table()).row.first.method == "dropout"


def test_a_board_is_open_if_it_is_submitted_to_and_a_reference_is_ahead(
    made_up, workspace, monkeypatch
):
    def found():
        return open_boards(build_leaderboard(["own.yaml"], "standard", workspace).tables)

    made_up("keydiff", (60, 60), (40, 40))
    (record, *_) = made_up("merge", (50, 50), (30, 30))
    family = type(load_family("language"))
    monkeypatch.setattr(family, "submission_tasks", (record.task,))
    made_up("retrained", (45, 45), (45, 45))
    assert found() == []
    made_up("full", (90, 90), (90, 90))
    assert [leader(table).ceiling.first.method for table in found()] == ["full"]
    monkeypatch.setattr(family, "submission_tasks", ())
    assert found() == []


def test_a_card_says_that_it_leaves_out_an_incomplete_row(made_up, bench, words):
    made_up("keydiff", (60, 60), (40, 40))
    made_up("merge", (50, 50), (30, 30))
    bench("leaderboard --format html")
    assert "No consolidating method beats the control" in words("index.html")
    made_up("gist", (90, 90), None)
    bench("leaderboard --format html")
    assert "No consolidating method with a complete row beats the control" in words("index.html")


def test_a_plain_learner_leads_even_where_it_has_no_rank(invent, ranked_with, bench, words):
    ranked_with(lambda ranking: replace(ranking, unranked=("control", "reference")))
    invent("online-tuned", *right(90), val=0.9)
    invent("online", *right(50))
    invent("dropout", *right(51))
    bench("leaderboard --format html")
    front = words("index.html")
    assert "online-tuned, a plain learner, leads: test accuracy 90.00%." in front
    assert "No consolidating method beats its ablation." in front
    assert "beats the control: the nearest is 39.00 ± 9.73 points worse than it." in front
    assert "Controls have no rank here" in front

    bench("leaderboard --format html --method online,dropout")  # which lacks the leader
    assert " leads:" not in words("index.html")


def test_where_lower_is_better_a_card_says_so_in_words(invent, ranked_with, bench, words):
    ranked_with(lambda r: replace(r, score=replace(r.score, percent=False, higher_is_better=False)))
    invent("online-tuned", *right(10), val=0.9)
    invent("online", *right(90))
    invent("dropout", *right(50))
    invent("vib", *right(91))
    bench("leaderboard --format html")
    front = words("index.html")
    assert "leads: test accuracy (lower is better) 0.10." in front
    assert "For 1 of 2 methods: dropout is 0.40 ± 0.10 better than its ablation." in front
    assert "the nearest is 0.40 ± 0.10 worse than it." in front
