import pytest

from consolibench.board.leaderboard import build_leaderboard
from consolibench.board.render.site.summaries import direction, interval_plot

GOOD, POOR = [1] * 95 + [0] * 5, [1] * 50 + [0] * 50


@pytest.fixture
def tables(workspace):
    return lambda: build_leaderboard(["mnist"], "standard", workspace).tables


def test_the_axis_of_an_accuracy_stays_within_what_is_possible(invent, tables):
    invent("mine", GOOD, [1] * 5 + [0] * 95)  # its interval is ± 572 points
    ticks, whiskers = interval_plot(*tables())
    assert (ticks[0], ticks[-1]) == ((0, "0"), (100, "100"))
    assert whiskers == [[0, 50, 100]]


def test_only_a_difference_beyond_its_interval_is_marked(invent, tables):
    scores = {"online": POOR, "refiner": GOOD, "vib": [0] * 49 + [1] * 51, "dropout": [0] * 100}
    for name, correct in scores.items():
        invent(name, *[correct] * 5)
    invent("online", *[POOR] * 5, params={"labels": "all"})
    (table,) = tables()
    marks = {row.first.method: direction(table, row, "ablation") for row in table.rows}
    assert marks == {"refiner": "better", "vib": "", "online": "", "dropout": "worse"}
