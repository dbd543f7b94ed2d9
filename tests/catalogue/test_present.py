"""A name means the present source: what the board says after an edit, and `bench remove`."""

import shutil
from pathlib import Path

import pytest

import consolibench

USER = Path(__file__).parents[1] / "released/0.1.0/user"


@pytest.fixture
def run(write_method):
    """Writes a version of a method in a folder where no search would find it, and runs it."""
    for name in ("blobs.csv", "blobs.yaml"):
        shutil.copy(USER / name, name)

    def run(version, task="blobs.yaml"):
        method = write_method("far/away/mine", fields=f"version: int = {version}")
        if task:
            consolibench.run([method, "online"], task, track=False)

    return run


def versions(**options):
    rows = (row for row in consolibench.leaderboard(**options) if row["method"] == "mine")
    return {row["params"]["version"]: (row["current"], bool(row["rank"])) for row in rows}


def test_the_file_decides_which_version_is_current(run, bench, tmp_path_factory):
    run(1)
    run(2)
    assert versions() == {2: (True, True), 1: (False, False)}
    run(1, task=None)
    assert versions() == {1: (True, True), 2: (False, False)}
    assert "mine@" not in bench("compare mine online").stdout
    copy = shutil.copytree(Path.cwd(), tmp_path_factory.mktemp("copy"), dirs_exist_ok=True)

    run(3, task=None)
    assert versions() == {1: (False, False), 2: (False, False)}
    assert versions(out=copy / "runs")[1] == (True, True)
    refusal = bench("compare mine online", code=2).stderr
    assert "has changed since it was run" in refusal
    assert "is an earlier version" in bench("compare online", refusal.split()[-1][:-1]).stdout


def test_a_table_of_replaced_data_or_of_an_edited_task_is_marked(run):
    def reasons():
        return [row["outdated"] for row in consolibench.leaderboard() if row["method"] == "online"]

    run(1)
    data, task = Path("blobs.csv"), Path("blobs.yaml")
    original = data.read_text()
    data.write_text(original + "0,0,0,0,1\n")
    assert reasons() == ["the task's data has changed"]
    run(1)
    assert reasons() == [None, "the task's data has changed"]
    task.write_text(task.read_text().replace("epochs: 3", "epochs: 4"))
    assert reasons() == ["the task's file has changed"] * 2


def test_remove_lists_first_and_deletes_only_what_was_named(run, bench):
    run(1)
    run(2)
    assert "add --yes" in bench("remove --earlier", code=2).stderr
    assert "nothing was removed" in bench("remove mine nobody --yes", code=2).stderr
    assert "Say what" in bench("remove --yes", code=2).stderr
    assert versions().keys() == {1, 2}
    assert "Removed 2 runs" in bench("remove --earlier --yes").stdout
    assert versions().keys() == {2}
    bench("remove mine --task blobs --yes")
    assert [row["method"] for row in consolibench.leaderboard()] == ["online"]
