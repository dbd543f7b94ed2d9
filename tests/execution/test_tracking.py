import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

from consolibench.cli.commands import ui
from consolibench.execution import mlflow_store
from consolibench.execution.runner import execute
from consolibench.execution.tracking import Mirror, sqlite_uri
from consolibench.records.store import RunStore

QUICK = "--task digits --protocol quick --json"


def tracked(database="runs/mlflow.db", task="digits"):
    client = MlflowClient(sqlite_uri(Path(database).resolve()))
    experiment = client.get_experiment_by_name(f"consolibench/{task}")
    return client, client.search_runs([experiment.experiment_id])


def test_a_run_is_mirrored_whole_and_a_forced_one_replaces_it(bench):
    bench(f"run --method refiner --seed 0 {QUICK} --out", "my runs")
    (record,) = json.loads(
        bench(f"run --method refiner --seed 0 {QUICK} --force --out", "my runs").stdout
    )
    client, (run,) = tracked("my runs/mlflow.db")
    assert run.data.params["method.steps"] == "3"
    assert run.data.metrics["cost/wall_seconds"] == record["cost"]["wall_seconds"]
    assert record["metrics"].items() <= run.data.metrics.items()
    curve = client.get_metric_history(run.info.run_id, "gap")
    assert [point.value for point in sorted(curve, key=lambda p: p.step)] == record["curves"]["gap"]
    assert len(client.get_metric_history(run.info.run_id, "method/val_loss")) > 1
    artefacts = {file.path for file in client.list_artifacts(run.info.run_id)}
    assert artefacts == {"record.json", "history.json", "norms.json", "source"}
    assert [path.name for path in Path().iterdir()] == ["my runs"]


@pytest.mark.slow
def test_no_worker_opens_the_store(ask, write_method, workspace, real_pool):
    method = write_method(recall="assert not {'sqlite3', 'mlflow'} & sys.modules.keys()")
    assert [record.status for record in execute(ask(method, seeds=2), workspace)] == ["ok"] * 2
    assert len(tracked()[1]) == 2


@pytest.mark.slow
def test_a_broken_tracker_costs_a_warning_and_is_made_up_for_next_time(bench, bench_process):
    line, uri = f"run --method online {QUICK}", f"sqlite:///{Path('own.db').resolve()}"
    Path("own.db").write_text("This is no database. " * 100)
    first = bench_process(line, MLFLOW_TRACKING_URI=uri)  # MLflow would keep the broken file open
    assert "Could not track in MLflow" in first.stderr
    assert "Traceback" not in first.stderr
    Path("own.db").unlink()
    assert bench(line, MLFLOW_TRACKING_URI=uri).stdout == first.stdout
    assert len(tracked("own.db")[1]) == 2
    assert not Path("runs/mlflow.db").exists()


@pytest.mark.slow
def test_a_lost_ledger_tracks_nothing_twice_and_a_lost_store_is_refilled(invent, workspace):
    invent("online", [1], [0])
    mirror = Mirror(RunStore(workspace.out))
    mirror.add_all()
    assert mirror.try_sync()
    shutil.rmtree("runs/.mlflow")
    mirror.add_all()
    assert mirror.try_sync()
    assert len(tracked(task="mnist")[1]) == 2
    assert not mirror.unsent()
    Path("runs/mlflow.db").unlink()
    assert len(mirror.unsent()) == 2


@pytest.fixture
def mirror(invent, workspace):
    """A folder of runs whose two records are in its store."""
    invent("online", [1], [0])
    mirror = Mirror(RunStore(workspace.out))
    mirror.add_all()
    assert mirror.try_sync()
    return mirror


def files_of_runs(database="runs/mlflow.db"):
    client, runs = tracked(database, "mnist")
    return [[file.path for file in client.list_artifacts(run.info.run_id)] for run in runs]


def test_the_store_follows_its_folder_and_drops_runs_that_are_removed(
    bench, mirror, invent, tmp_path
):
    invent("refiner", [1])
    mirror.add_all()
    moved = Mirror(RunStore(Path("runs").rename(tmp_path / "my %41 runs")))
    assert moved.try_sync()
    assert files_of_runs(moved.database) == [["record.json"]] * 3
    assert not Path("runs").exists()

    shutil.copytree(online := moved.store.root / "mnist/online", "backup")
    bench("remove online --yes --out", moved.store.root)
    assert moved.try_sync()
    assert [run.data.params["method"] for run in tracked(moved.database, "mnist")[1]] == ["refiner"]
    assert len(list(moved.store.root.glob(".mlflow/**/record.json"))) == 1
    shutil.copytree("backup", online)
    assert moved.try_sync()
    assert len(files_of_runs(moved.database)) == 3


def cut_short(database):
    os.truncate(database, database.stat().st_size // 2)


def emptied(database):
    os.truncate(database, 0)


def with_a_page_overwritten(database):
    with closing(sqlite3.connect(database)) as connection:
        ((page,),) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'tags'")
        ((size,),) = connection.execute("PRAGMA page_size")
    with database.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


@pytest.mark.slow
@pytest.mark.parametrize("damage", [cut_short, emptied, with_a_page_overwritten])
def test_a_damaged_store_is_set_aside_and_made_again(mirror, damage, caplog):
    damage(mirror.database)
    damaged = mirror.database.read_bytes()
    assert mirror.try_sync()
    assert mirror.try_sync()
    (warning,) = (r.getMessage() for r in caplog.records if r.name.startswith("consolibench"))
    assert "is made again" in warning
    assert Path("runs/mlflow.db.damaged").read_bytes() == damaged
    assert files_of_runs() == [["record.json"]] * 2


@pytest.mark.parametrize("folder", ["my runs", "100%20", "é+#"])
def test_the_uri_names_the_file_under_whichever_sqlalchemy_is_installed(folder, tmp_path):
    from sqlalchemy import create_engine

    (tmp_path / folder).mkdir()
    create_engine(Mirror(RunStore(tmp_path / folder)).uri).connect().close()
    assert (tmp_path / folder / "mlflow.db").exists()


@pytest.mark.slow
def test_what_a_user_added_to_the_store_survives_a_move(mirror, write, tmp_path):
    client, (run, _) = tracked(task="mnist")
    ours, experiment = run.info.run_id, run.info.experiment_id
    client.set_experiment_tag(experiment, "purpose", "thesis")
    client.set_tag(ours, "mlflow.note.content", "the good one")
    client.log_artifact(ours, str(write("plot.txt", "a plot")))
    own = client.create_run(experiment, tags={"mlflow.parentRunId": ours}, run_name="by hand")
    for step in range(2):
        client.log_metric(own.info.run_id, "loss", 1 / (step + 1), step=step)
    other = client.create_run(client.create_experiment("other work", str(tmp_path / "other")))

    moved = Mirror(RunStore(Path("runs").rename(tmp_path / "moved")))
    assert moved.try_sync()
    client, runs = tracked(moved.database, "mnist")
    assert len(runs) == 3
    (noted,) = (r.info for r in runs if r.data.tags.get("mlflow.note.content") == "the good one")
    assert Path(client.download_artifacts(noted.run_id, "plot.txt")).read_text() == "a plot"
    (own,) = (run for run in runs if run.info.run_name == "by hand")
    assert own.data.tags["mlflow.parentRunId"] == noted.run_id
    assert [point.value for point in client.get_metric_history(own.info.run_id, "loss")] == [1, 0.5]
    assert client.get_experiment(noted.experiment_id).tags["purpose"] == "thesis"
    assert client.get_run(other.info.run_id).info.lifecycle_stage == "active"
    names = {experiment.name for experiment in client.search_experiments()}
    assert names == {"Default", "consolibench/mnist", "other work"}


def seeds_in(database="runs/mlflow.db"):
    return sorted(int(run.data.params["seed"]) for run in tracked(database)[1])


@pytest.fixture
def elsewhere(empty_store):
    """The variable that names a store other than the folder's own."""
    return {"MLFLOW_TRACKING_URI": sqlite_uri(shutil.copy(empty_store, Path("own.db").resolve()))}


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    database = tmp_path_factory.mktemp("empty") / "mlflow.db"
    MlflowClient(sqlite_uri(database)).search_experiments()
    return database


@pytest.mark.slow
def test_a_run_goes_only_to_the_store_that_it_was_made_for(bench, elsewhere, monkeypatch):
    line = f"run --method online {QUICK}"
    bench(line, "--seed=0", "--no-track")
    bench(line, "--seed=1")
    bench(line, "--seeds=3", **elsewhere)
    bench(line, "--seed=3", "--no-track", **elsewhere)
    bench(line, "--seeds=4")
    bench(line, "--seeds=4", **elsewhere)
    assert (seeds_in(), seeds_in("own.db")) == ([1], [2])

    monkeypatch.setattr(os, "execve", lambda *_: None)
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", elsewhere["MLFLOW_TRACKING_URI"])
        ui.ui()
        assert seeds_in("own.db") == [2]
        ui.ui(add_all=True)
    assert seeds_in("own.db") == [0, 1, 2, 3]
    assert len(Mirror(RunStore(Path("runs"))).left_out()) == 3


def test_a_tracked_command_that_is_interrupted_releases_no_untracked_run(invent, workspace):
    mirror = Mirror(RunStore(workspace.out))
    repeated, planned = invent("online", [1], [0])
    shutil.rmtree(mirror.store.folder(planned))
    mirror.expect([repeated, planned], tracked=True)  # as with --force; neither run is done
    mirror.expect([planned], tracked=False)
    mirror.store.save(planned, {}, replace=False)
    assert mirror.unsent() == {}

    mirror.store.save(repeated.model_copy(update={"metrics": {}}), {}, replace=True)
    assert [path.parent.name for path in mirror.unsent().values()] == [repeated.id]


def test_of_runs_without_a_destination_only_those_in_the_ledger_refill_a_store(invent, workspace):
    sent, _ = invent("online", [1], [0])
    Path("runs/.mlflow").mkdir()
    Path("runs/.mlflow/local.txt").write_text(f"{sent.id} 1\n")
    assert [path.parent.name for path in Mirror(RunStore(workspace.out)).unsent().values()] == [
        sent.id
    ]


@pytest.mark.slow
@pytest.mark.parametrize("asked", ["", "1"])
def test_another_store_gets_code_and_data_only_if_asked(bench, write_method, elsewhere, asked):
    write_method(fit="raise ValueError('row 7 is Mrs Smith')")
    line = f"run --method mine.py,online --seed 0 {QUICK}"
    bench(line, code=1, BENCH_TRACK_FILES=asked, **elsewhere)
    client, runs = tracked("own.db")
    files = {file.path for run in runs for file in client.list_artifacts(run.info.run_id)}
    assert files >= {"source", "traceback.txt"} if asked else not files
    assert ("Mrs Smith" in str([run.data.tags for run in runs])) == bool(asked)
    assert any("test_accuracy" in run.data.metrics for run in runs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("uri", "named", "folder"),
    [
        ("databricks", "", "/Users/usual@example.com"),
        ("databricks://lab", "", "/Users/lab@example.com"),
        ("databricks", "/Teams/ours/", "/Teams/ours"),
    ],
)
def test_on_databricks_an_experiment_is_in_the_users_own_folder(
    bench, invent, elsewhere, monkeypatch, uri, named, folder
):
    def workspace_client(profile):
        user = SimpleNamespace(user_name=f"{profile or 'usual'}@example.com")
        return SimpleNamespace(current_user=SimpleNamespace(me=lambda: user))

    invent("online", [1], [0])
    client = MlflowClient(elsewhere["MLFLOW_TRACKING_URI"])
    monkeypatch.setattr(mlflow_store, "MlflowClient", lambda _: client)
    monkeypatch.setattr("databricks.sdk.WorkspaceClient", workspace_client)
    said = bench("ui --add-all", MLFLOW_TRACKING_URI=uri, BENCH_DATABRICKS_FOLDER=named).stderr
    assert "its own page" in said
    experiment = client.get_experiment_by_name(f"{folder}/consolibench-mnist")
    assert len(client.search_runs([experiment.experiment_id])) == 2


def test_ui_takes_a_free_port_if_the_usual_one_is_held(invent, monkeypatch, capsys):
    invent("online", [1])
    monkeypatch.setattr(Mirror, "try_sync", lambda _: True)
    started = []
    monkeypatch.setattr(os, "execve", lambda _, words, __: started.append(words))
    with socket.create_server(("127.0.0.1", 0)) as held:
        monkeypatch.setattr(ui, "USUAL_PORT", held.getsockname()[1])
        ui.ui()
    ui.ui()
    other, usual = (int(words[words.index("--port") + 1]) for words in started)
    assert other != usual == ui.USUAL_PORT
    assert capsys.readouterr().out.split() == [f"http://127.0.0.1:{n}" for n in (other, usual)]


@pytest.mark.slow
def test_eight_commands_on_one_new_folder_track_each_run_once(monkeypatch, tmp_path):
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    command = [
        sys.executable,
        "-m",
        "consolibench",
        *f"run --method online --jobs 1 {QUICK}".split(),
    ]
    processes = [
        subprocess.Popen(
            [*command, "--seed", str(n % 4)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        for n in range(8)
    ]
    messages = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * 8, messages
    assert not any(b"Warning" in message for message in messages)
    assert sorted(run.data.params["seed"] for run in tracked()[1]) == ["0", "1", "2", "3"]
