import pytest
from safetensors.torch import load_file

import consolibench
from consolibench import UsageError
from consolibench.records.store import RunStore


@pytest.mark.slow
def test_a_records_frame_is_flat_and_leads_to_the_runs_files():
    options = {"protocol": "quick", "seeds": 1, "track": False, "save_traces": True}
    (record,) = consolibench.run("online", "digits", **options)
    (row,) = consolibench.records_frame("digits", protocol="quick").to_dict("records")
    assert row["metrics.test_accuracy"] == record["metrics"]["test_accuracy"]
    assert (row["id"], row["origin"]) == (record["id"], "local")
    assert not any(isinstance(value, dict) for value in row.values())
    assert load_file(row["folder"] / "traces.safetensors")["test"].ndim == 3


def test_a_records_frame_has_the_tasks_and_the_protocol_asked_for(invent, tmp_path, monkeypatch):
    monkeypatch.setattr("consolibench.board.load.all_submissions", list)  # they are slow to read
    invent("refiner", [1, 0], [1, 1], params={"steps": 2})
    invent("refiner", [1, 0], protocol="quick")
    RunStore(tmp_path / "results").pack([(r, {}) for r in invent("online", [0, 0])])
    RunStore(tmp_path / "runs").remove("mnist", "online", lambda _: True)
    for task in ((), "vision", "mnist,ring", ["mnist", "vision"]):
        frame = consolibench.records_frame(task).set_index("method")
        assert frame.loc["refiner", "metrics.test_accuracy"].tolist() == [0.5, 1]
        assert frame.loc["refiner", "params.steps"].tolist() == [2, 2]
        assert frame["folder"].isna().to_dict() == {"refiner": False, "online": True}
    assert consolibench.records_frame("episodic").empty
    for wrong in ({"task": "mnits"}, {"protocol": "quik"}):
        with pytest.raises(UsageError, match="did you mean"):
            consolibench.records_frame(**wrong)


def test_a_boards_frame_has_its_rows(invent):
    invent("online", [1, 0], [0, 0])
    invent("dropout", [1, 1], [1, 0])
    frame = consolibench.leaderboard_frame("mnist")
    assert frame["label"].tolist() == [row["label"] for row in consolibench.leaderboard("mnist")]
    assert frame["score.mean"].tolist() == [0.75, 0.25]
    assert frame["vs_ablation.mean"][0] == 0.5
    assert "vs_ablation" not in frame  # which is None for online
