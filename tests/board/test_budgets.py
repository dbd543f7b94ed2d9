"""A column for each budget, a ranking at one budget, and settings that differ by budget.

The records are made up, on a copy of `chains-budget` that sweeps 1/2 and 1/8.
"""

import csv
import json
import re
from pathlib import Path

import pytest

import consolibench
from consolibench.board.run_summary import summarise_run

pytestmark = pytest.mark.usefixtures("budget_task")


@pytest.fixture
def board(made_up):
    made_up("keydiff", (80, 80), (20, 20))
    made_up("streaming", (60, 60), (30, 30))
    made_up("merge", (40, 45), **{"task.budget": ["1/8"]})


def rows(**options):
    return {row["label"]: row for row in consolibench.leaderboard("own.yaml", **options)}


@pytest.mark.parametrize("form", ["table", "markdown", "latex", "html"])
def test_a_display_has_a_column_with_an_interval_for_each_budget(board, bench, form):
    text = bench(f"leaderboard --task own.yaml --format {form}").stdout
    if form == "html":
        text = Path("site/language.html").read_text()
    text = " ".join(re.sub(r"<[^>]*>|\\textbf|[{}]", "", text).replace(r"$\pm$", "±").split())
    assert re.search(r"1/2 .*1/8 .*80\.0 ± 12\.7 [&| ]*20\.0 ± 12\.7", text)
    assert "The accuracy is the mean over 2 budgets." in text


def test_the_data_have_those_columns_too(board, bench):
    keydiff = rows()["keydiff"]
    assert keydiff["mean_over"] == [*keydiff["at"]] == ["1/2", "1/8"]
    assert keydiff["parts"]["0.125"]["mean"] == keydiff["at"]["1/8"]["mean"] == 0.2
    table = csv.DictReader(bench("leaderboard --task own.yaml --format csv").stdout.splitlines())
    (merge,) = (row for row in table if row["label"] == "merge")
    assert (merge["at.1/2.mean"], merge["at.1/8.mean"]) == ("", "0.45")
    assert float(merge["at.1/8.margin"]) == pytest.approx(0.127, abs=1e-3)


def test_a_method_that_has_run_one_budget_is_ranked_and_compared_there(board, bench):
    assert (rows()["merge"]["rank"], rows()["merge"]["lacks"]) == (None, [0.5])
    merge = rows(params={"task.budget": "1/8"})["merge"]
    assert (merge["table"], merge["rank"]["best"]) == ("own at 1/8, standard", 1)
    assert (merge["control"], merge["vs_control"]["mean"]) == ("streaming", pytest.approx(0.15))

    assert "--set task.budget" in bench("compare merge keydiff --task own.yaml", code=2).stderr
    (found,) = json.loads(bench("compare merge keydiff --set task.keep=0.125 --json").stdout)
    assert found["sentence"].startswith("On own at 1/8 under")
    assert found["difference"]["mean"] == pytest.approx(0.25)

    bench("plot --task own.yaml --set task.budget=1/8 --output f.png")
    drawn = csv.DictReader(Path("f.csv").read_text().splitlines())
    assert [(row["method"], row["role"]) for row in drawn][:2] == [
        ("merge", ""),
        ("streaming", "control"),
    ]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("task.budget=1/4", "only on own at 1/2, own at 1/8"),
        ("task.budget=8KiB", "is a share"),
        ("budget=1/8", "did you mean task.budget"),
        ("window=2", "only a task's parameters"),
    ],
)
def test_a_value_without_results_is_refused_with_those_that_have_some(board, bench, setting, cause):
    assert cause in bench("leaderboard --set", setting, code=2).stderr


def test_the_settings_that_a_task_gives_at_each_budget_make_one_row(made_up, workspace, bench):
    records = made_up("snapkv", (50, 50), (10, 90), (20, 30))  # the test would choose window=3
    (row,) = rows().values()
    assert (row["label"], row["score"]["mean"], row["lacks"]) == ("snapkv", 0.4, [])
    assert [at["chosen"] for at in row["at"].values()] == ["window=2", "window=4"]

    (table,) = summarise_run(records, workspace, ["own.yaml"])
    assert [(row.label, row.chosen, row.score.mean) for row in table.rows] == [
        ("snapkv", True, 0.4)
    ]

    bench("plot --task own.yaml --figure budgets --output f.png")
    drawn = csv.DictReader(Path("f.csv").read_text().splitlines())
    assert [(row["method"], row["mean"]) for row in drawn] == [("snapkv", "0.3"), ("snapkv", "0.5")]

    bench("leaderboard --task own.yaml --format html")
    page = re.sub(r"<[^>]*>", "", Path("site/language-snapkv.html").read_text())
    assert "--set task.keep=0.125 --set window=4" in page


def test_a_listed_setting_that_has_not_run_is_asked_for(made_up, bench):
    made_up("snapkv", (50, 50), (10, 90), window=[3])
    assert "snapkv lacks 1 of its 2 settings" in bench("leaderboard --task own.yaml").stdout


def test_an_ablation_never_stands_in_where_its_method_declines(made_up, caplog, bench):
    made_up("gist", (50, 50), None)
    made_up("gist", (40, 40), (90, 90), trained=[False])
    gist = rows()["gist"]
    assert (gist["score"], gist["cannot_fit"], caplog.messages) == (None, [0.125], [])
    assert "Removed 8 runs" in bench("remove gist --yes").stdout


def notes(bench, options=""):
    return " ".join(bench(f"leaderboard --task own.yaml {options}").stdout.split())


def test_an_ablation_that_fits_is_not_said_to_decline_with_its_method(made_up, bench):
    made_up("gist", (50, 50), None)
    made_up("gist", (40, 40), (90, 90), trained=[False])
    assert rows()["gist trained=false"]["cannot_fit"] == []
    assert "lacks budget" not in notes(bench)
    assert "Cannot fit any budget here: gist." in notes(bench, "--set task.budget=1/8")


def test_a_budget_that_only_another_setting_declined_is_asked_for(made_up, bench):
    made_up("keydiff", (80, 80), **{"task.budget": ["1/2"]})
    made_up("snapkv", (50, 50), **{"task.budget": ["1/2"]})
    made_up("snapkv", None, window=[99], **{"task.budget": ["1/8"]})
    assert (rows()["snapkv"]["lacks"], rows()["snapkv"]["cannot_fit"]) == ([0.125], [])
    assert "snapkv lacks budget 1/8" in notes(bench)


def test_an_ablation_that_declines_is_not_asked_for_again(made_up, workspace):
    records = made_up("gist", (50, 50), (30, 30))
    made_up("gist", (40, 40), None, trained=[False])
    (table,) = summarise_run(records, workspace, ["own.yaml"])
    captions = [missing.caption for missing in table.missing]
    assert "To run the control" in captions
    assert "To run the ablation" not in captions


def test_a_board_with_only_some_plain_learners_asks_for_the_others(made_up, bench):
    made_up("merge", (40, 45), (40, 45))
    made_up("random", (10, 10), (10, 10))
    made_up("keydiff", None, None)
    made_up("streaming", None, None, sinks=[99])  # which says nothing of its defaults
    asked = re.search(r"To run the control: bench run --method (\S+)", notes(bench))[1].split(",")
    assert {"streaming", "tova"} <= {*asked}
    assert {"random", "keydiff"}.isdisjoint(asked)


def test_a_frame_of_records_has_no_declined_runs(made_up):
    made_up("gist", (50, 50), None)
    assert list(consolibench.records_frame("own.yaml")["task_params.keep"]) == [0.5, 0.5]
