import runpy
import shutil
from pathlib import Path

import pytest

import consolibench

SCRIPT = Path(__file__).parents[1] / "scripts/pack_results.py"


@pytest.fixture
def pack():
    return runpy.run_path(str(SCRIPT))["pack"]


def test_packing_keeps_the_board_and_drops_earlier_tasks_and_changed_code(invent, pack):
    invent("online", [1, 0], [1, 1])
    invent("online", [0, 0], task_version=0)
    invent("refiner", [1, 1], provenance={"method_source": "earlier"})
    shutil.move("runs", "results")
    before = [row for row in consolibench.leaderboard("mnist") if row["method"] == "online"]
    for _ in range(2):
        pack()
        assert list(Path("results").rglob("*.*")) == [Path("results/mnist/online.jsonl.gz")]
        assert consolibench.leaderboard("mnist") == before[:1]
    assert [(row["seeds"], bool(row["outdated"])) for row in before] == [(2, False), (1, True)]


def test_runs_that_are_packed_are_finished(pack):
    records = consolibench.run("logistic", "ring", protocol="quick", track=False)
    shutil.move("runs", "results")
    pack("ring")
    shutil.move("results", "runs")
    assert consolibench.run("logistic", "ring", protocol="quick", track=False) == records
    assert list(Path("runs/ring").iterdir()) == [Path("runs/ring/logistic.jsonl.gz")]


def test_a_method_that_cannot_be_read_loses_nothing(invent, pack):
    invent("mistyped", [1])
    shutil.move("runs", "results")
    with pytest.raises(consolibench.UsageError, match="mistyped"):
        pack()
    assert len(list(Path("results").rglob("record.json"))) == 1
