import json
import shutil

import pytest

import consolibench
from consolibench.board.leaderboard import build_leaderboard
from consolibench.board.tables import Table
from consolibench.core.workspace import bundled
from consolibench.records.store import RunStore

TASKS = ("cifar10", "mnist", "fashion-mnist")


def seeds(*counts):
    return [[1] * count + [0] * (1000 - count) for count in counts]


def ranks(task):
    rows = (row for row in consolibench.leaderboard(task) if task != "vision" or not row["task"])
    return {row["method"]: row["rank"] and tuple(row["rank"].values()) for row in rows}


def test_ranks_are_intervals_and_entries_that_cannot_be_told_apart_say_so(invent, bench):
    invent("refiner", *seeds(900, 902, 899, 901, 898))
    invent("ponder", *seeds(702, 699, 701, 700, 701))
    invent("dropout", *seeds(700, 702, 698, 701, 699))
    invent("online", *seeds(500, 501, 499, 502, 498))
    invent("vib", *seeds(1000))
    expected = {"refiner": (1, 1), "ponder": (2, 3), "dropout": (2, 3), "online": (4, 4)}
    assert ranks("mnist") == {"vib": None, **expected}
    assert consolibench.leaderboard("mnist")[-1]["score"] == {"mean": 1, "margin": None}
    shown = " ".join(bench("leaderboard").stdout.split())
    assert "2–3 ponder" in shown
    assert "cannot be told apart: ponder ≈ dropout." in shown
    assert "svhn is not run: bench run --method all --task svhn" in shown


def test_leaving_out_a_hard_task_earns_no_mean_and_no_rank(invent, bench):
    for task, count in zip(TASKS, (300, 900, 600), strict=True):
        scores = seeds(count, count + 2, count - 2, count, count)
        invent("online", *scores, task=task, params={"labels": "all"})
        invent(
            "refiner", *seeds(count + 90, count + 91, count + 89, count + 90, count + 90), task=task
        )
        if task != "cifar10":
            invent("shirker", *seeds(999, 998, 997), task=task)
    assert ranks("vision") == {"refiner": (1, 1), "online": (2, 2), "shirker": None}
    refiner, _, shirker = consolibench.leaderboard()[:3]
    assert refiner["score"]["mean"] == pytest.approx(0.69)
    assert refiner["vs_ablation"]["mean"] == pytest.approx(0.09)
    assert (shirker["score"], shirker["lacks"]) == (None, ["cifar10"])
    command = "bench run --method shirker.py --task cifar10"
    assert f"shirker lacks cifar10: {command}\n" in bench("leaderboard").stdout


def test_the_command_for_a_missing_task_keeps_the_settings(invent, bench):
    invent("mine", *seeds(1, 2), params={"rate": 0.5})
    command = "--method mine.py --task cifar10,fashion-mnist --set rate=0.5"
    assert command in bench("leaderboard --task vision").stdout


def test_a_summary_counts_only_the_tasks_as_their_files_have_them(invent):
    invent("online", *seeds(1, 2), task="mnist")
    invent("online", *seeds(1, 2), task="cifar10", task_params={"latent": 64})
    invent("online", *seeds(1, 2), task="fashion-mnist", provenance={"data_differs": True})
    assert consolibench.leaderboard("vision")[0]["lacks"] == ["cifar10", "fashion-mnist"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a record"),
        (b"\xff\x00{", "not a record"),
        (b"[1, 2]", "not a record"),
        (b'{"accuracy": 0.9}', "id is missing"),
        ({"format": 2}, "newer format"),
        ({"family": "audio"}, "'audio'"),
        ({"metrics": {}}, "lacks 'test_accuracy'"),
        ({"items": {}}, "test items"),
        ({"items": {"test_accuracy": {"count": 1, "floats": "AADAfw=="}}}, "not all finite"),
        ({"declarations": {"labels": ["A"]}}, "declarations"),
        ({"declarations": {"labels": "A", "role": "entry"}}, "lacks 'ablation'"),
        ({"task_sweep": {"latent": [8]}}, "sweep"),
    ],
)
def test_a_bad_record_is_named_and_the_others_are_shown(invent, workspace, caplog, content, cause):
    invent("refiner", [1, 0], [1, 0], [1, 0])
    path = RunStore(workspace.out).paths()[0]
    if isinstance(content, dict):
        content = json.dumps(json.loads(path.read_bytes()) | content).encode()
    path.write_bytes(content)
    assert [row["seeds"] for row in consolibench.leaderboard()] == [2]
    assert f"Skipped {path.parent}" in caplog.text
    assert cause in caplog.text


def test_a_methods_own_diagnostics_move_neither_its_score_nor_its_cost(invent, workspace):
    invent("refiner", [1, 0], diagnostics={"test_accuracy": 1, "cpu_seconds": 7})
    (row,) = consolibench.leaderboard()
    assert (row["score"]["mean"], row["cost"]["cpu_seconds"]) == (0.5, 0)
    assert row["diagnostics"] == {"test_accuracy": 1, "cpu_seconds": 7}


def test_an_entry_without_the_first_five_seeds_is_provisional_and_moves_no_rank(invent, workspace):
    invent("refiner", *seeds(900, 902, 899, 901, 898))
    invent("online", *seeds(500, 501, 499, 502, 498))
    invent("erratic", *seeds(100, 990, 500))
    declared = {"labels": "A", "role": "entry", "ablation": "online"}
    for record in invent("picked", *seeds(1, 1, 1, 999, 998), declarations=declared)[:3]:
        shutil.rmtree(RunStore(workspace.out).folder(record))
    rows = consolibench.leaderboard("mnist")
    assert [(row["method"], row["provisional"]) for row in rows] == [
        *[("refiner", False), ("online", False), ("picked", True), ("erratic", True)]
    ]
    assert ranks("mnist") == {"refiner": (1, 1), "online": (2, 2), "picked": None, "erratic": None}
    assert rows[2]["vs_ablation"]["mean"] == pytest.approx(0.4985)


def test_a_protocol_of_two_seeds_ranks_with_both(invent):
    invent("online", *seeds(1, 2), protocol="quick")
    (row,) = consolibench.leaderboard(protocol="quick")
    assert (row["provisional"], row["rank"]) == (False, {"best": 1, "worst": 1})


def test_answers_that_depend_on_their_batch_earn_no_rank(invent):
    invent("online", *seeds(500, 501, 499, 502, 498))
    invent("peeker", *seeds(900, 902, 899, 901, 898), batch_dependent=True)
    assert list(ranks("mnist").items()) == [("online", (1, 1)), ("peeker", None)]
    assert consolibench.leaderboard("mnist")[1]["batch_dependent"]


def test_the_episodic_summary_shows_the_real_control_and_only_methods_that_fit(
    monkeypatch, workspace
):
    monkeypatch.setenv("BENCH_RESULTS", str(bundled("results")))
    whole = build_leaderboard(["episodic"], "standard", workspace).tables[0]
    shown = {row.label: row for row in whole.shown().rows}
    assert [label for label, row in shown.items() if row.remark == "control"] == [
        "episodes / gru-tuned"
    ]
    assert all(row.score for row in shown.values())
    gap = shown["em"].score.mean - shown["episodes / gru-tuned"].score.mean
    assert gap == pytest.approx(shown["em"].versus("control").mean)
    assert {"control", "logistic", "ridge"} <= {row["method"] for row in whole.as_data()}


def test_the_work_of_naming_rows_grows_only_with_their_number(invent, bench, monkeypatch):
    named, name = [], Table.name
    monkeypatch.setattr(Table, "name", lambda table, row: named.append(row) or name(table, row))
    for number in range(40):
        invent(f"method-{number}", *[[0, 1, 1, number % 2]] * 5)
    assert "method-39" in bench("leaderboard").stdout
    assert 40 <= len(named) <= 10 * 40
