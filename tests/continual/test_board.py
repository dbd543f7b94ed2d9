"""Budgets on the board: the control at each, those that a method declines, and the figures."""

import csv
import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
import yaml

import consolibench
from consolibench.board.load import StoredRun
from consolibench.catalogue import lookup
from consolibench.execution.planning import make_plan
from consolibench.records.entries import format_value
from consolibench.records.record import Items, Record
from consolibench.records.store import RunStore
from consolibench.submitting.discrepancies import compare_with_submitted


@pytest.fixture
def made_up(ask, workspace):
    """Stores five seeds on split-digits, with a (validation, test) or None for each budget."""

    def made_up(method, *by_budget, **sweep):
        requests = ask(method, task="split-digits", protocol="standard", seeds=5, sweep=sweep)
        for request, scores in zip(requests, by_budget, strict=True):
            for run in make_plan([request], workspace).runs.values():
                fields = {"status": "declined", "error": "too small"}
                if scores:
                    val, test = scores
                    days = {f"day_{day}_accuracy": [test] * (5 - day) for day in range(5)}
                    fields = {
                        "status": "ok",
                        "metrics": {"test_accuracy": test, "val_accuracy": val, "forgetting": 0},
                        "items": {"test_accuracy": Items.pack(np.arange(100) < round(100 * test))},
                        "curves": {"test_accuracy": [test] * 5, **days},
                    }
                record = Record(**dict(run), **fields, cost={}, finished=datetime.now(UTC))
                RunStore(workspace.out).save(record, {}, replace=False)

    return made_up


@pytest.fixture
def board(made_up):
    made_up("slda", (0.6, 0.5), (0.6, 0.9), (0.6, 0.6))  # at 4,096 the test would choose it
    made_up("gdumb", None, (0.7, 0.7), (0.8, 0.8))
    made_up("ncm", *[(0.4, 0.4)] * 3)
    made_up("gist", *[(0.9, 0.9)] * 3)


def rows():
    return {row["label"]: row for row in consolibench.leaderboard("split-digits")}


def test_validation_chooses_the_control_at_each_budget(board, bench):
    gist, control = rows()["gist"], rows()["slda / gdumb"]
    assert gist["control"] == "slda / gdumb"
    assert gist["vs_control"]["mean"] == pytest.approx(0.9 - (0.5 + 0.7 + 0.8) / 3)
    assert [part["mean"] for part in control["parts"].values()] == pytest.approx([0.5, 0.7, 0.8])
    assert control["method"] == "control"
    text = " ".join(bench("leaderboard --task split-digits").stdout.split())
    assert "at each budget: slda at 2 KiB; gdumb at 4 KiB, 8 KiB." in text


def test_one_learner_that_wins_every_budget_is_the_control_itself(made_up):
    made_up("gdumb", *[(0.7, 0.7)] * 3)
    made_up("ncm", *[(0.4, 0.8)] * 3)
    assert {label: row["control"] for label, row in rows().items()} == {
        "gdumb": None,
        "ncm": "gdumb",
    }


def test_a_declined_budget_is_lacked_and_not_asked_for(board, bench):
    gdumb = rows()["gdumb"]
    assert (gdumb["lacks"], gdumb["cannot_fit"], gdumb["rank"]) == ([2048], [2048], None)
    text = " ".join(bench("leaderboard --task split-digits").stdout.split())
    assert "gdumb cannot fit budget 2 KiB." in text
    assert "--method gdumb" not in text


def test_a_method_that_declines_is_no_failure_and_is_not_run_again(bench, write_means):
    keep = "if day.budget < 5000: raise CannotFitError('it needs 5,000')\nreturn {'m': means}"
    line = f"run --method {write_means(keep=keep)} --task split-digits --protocol quick --seeds 1"
    assert (
        "mine cannot fit split-digits budget=4096: it needs 5,000."
        in bench(line, "--no-track").stdout
    )
    assert "2 of 2 runs were finished" in bench(line, "--no-track").stderr


@pytest.mark.parametrize("figure", ["bytes", "by-budget"])
def test_a_setting_that_is_the_control_at_one_budget_is_drawn(made_up, bench, figure):
    made_up("gdumb", *[(0.6, 0.6)] * 3)
    made_up("gdumb", (0.1, 0.1), (0.1, 0.1), (0.9, 0.9), bits=[8])
    made_up("gdumb", *[(0.2, 0.2)] * 3, bits=[7])
    made_up("gist", *[(0.8, 0.8)] * 3)

    def drawn(*options):
        bench(f"plot --task split-digits --figure {figure} --output f.png", *options)
        return {row["method"] for row in csv.DictReader(Path("f.csv").read_text().splitlines())}

    usual = format_value(lookup.bundled_method("gdumb", "continual").defaults["bits"])
    assert drawn() == {"gist", "gdumb", f"gdumb bits={usual}/{usual}/8"}
    assert drawn("--method", "gist") == {"gist"}


def test_the_figures_draw_the_records_numbers(board, bench):
    written = bench("plot --task split-digits --method gist,gdumb").stdout.split()
    assert [Path(path).stem for path in written[::2]] == [
        *("bytes", "nights", "matrix", "scores"),
        "by-budget",
    ]
    points = csv.DictReader(Path("figures/bytes.csv").read_text().splitlines())
    gdumb = [(row["budget"], float(row["mean"])) for row in points if row["method"] == "gdumb"]
    assert gdumb == [("4096", pytest.approx(0.7)), ("8192", pytest.approx(0.8))]
    points = csv.DictReader(Path("figures/by-budget.csv").read_text().splitlines())
    assert [(r["budget"], float(r["mean"])) for r in points if r["method"] == "gdumb"] == gdumb
    assert len(Path("figures/matrix.csv").read_text().splitlines()) == 1 + 5 * 15


@pytest.mark.slow
def test_a_new_method_is_submitted_verified_and_on_the_site(bench, engine, write):
    task = yaml.safe_load(lookup.task_files()["split-digits"].read_text())
    one = {"seeds": 1, "params": {"days": 2}, "sweep": {"budget": [64, 4096]}}
    write("few.yaml", yaml.safe_dump(task | {"name": "few", "protocols": {"standard": one}}))
    bench("new sleepy --family continual")
    bench("submit sleepy --task few.yaml")
    bench("verify sleepy --task few.yaml")
    rows = json.loads(bench("leaderboard --task few.yaml --format json").stdout)
    assert [row["label"] for row in rows] == ["sleepy", "sleepy rate=0.0"]
    assert [(row["origin"], row["cannot_fit"]) for row in rows] == [("reproduced", [64])] * 2
    bench("leaderboard --task few.yaml --format html")
    assert "sleepy cannot fit budget 64 B." in Path("site/continual.html").read_text()


def test_a_method_that_declines_every_budget_is_named_and_can_be_removed(board, made_up, bench):
    made_up("ewc", None, None, None)
    text = " ".join(bench("leaderboard --task split-digits").stdout.split())
    assert "Cannot fit any budget here: ewc." in text
    assert "ewc" not in text.partition("Not run")[2]
    assert "Removed 30 runs" in bench("remove ewc gdumb --yes").stdout


def test_verification_finds_a_score_at_a_budget_that_the_method_declines(made_up, workspace):
    made_up("ncm", *[(0.4, 0.4)] * 3)
    submitted = [StoredRun(*run) for run in RunStore(workspace.out).results()]
    records = [
        r.model_copy(update={"status": "declined"}) if r.task_params["budget"] == 2048 else r
        for r, *_ in submitted
    ]
    found = {m for each in compare_with_submitted(records, submitted) for m in each.mismatches}
    assert found == {"it has submitted scores at a budget that it declines"}


def test_an_entry_that_lacks_a_budget_adds_no_second_control(board, made_up):
    made_up("er", (0.5, 0.5), (0.5, 0.5), None)
    assert [
        row["seeds"]
        for row in consolibench.leaderboard("split-digits")
        if row["method"] == "control"
    ] == [5]
    assert rows()["slda / gdumb"]["lacks"] == []
