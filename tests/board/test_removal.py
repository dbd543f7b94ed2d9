"""`bench remove` deletes just what was named, and counts it truly."""

import shutil
from pathlib import Path

import pytest

import consolibench


@pytest.mark.parametrize("nothing", ["", " ", ","])
def test_an_empty_name_does_not_stand_for_every_task(invent, bench, nothing):
    invent("mine", [1, 0])
    assert "names nothing" in bench("remove mine --yes --task", nothing, code=2).stderr
    assert len(consolibench.leaderboard()) == 1


def test_a_method_with_only_failed_runs_is_removed(write_method, bench):
    method = write_method(fit="1 / 0")
    consolibench.run(method, "digits", protocol="quick", seeds=2, track=False)
    assert "Removed 2 runs" in bench("remove mine --yes").stdout
    assert not [*Path("runs/digits").iterdir()]


def test_a_copy_of_a_folder_of_runs_is_neither_counted_nor_deleted(invent, bench):
    invent("mine", [1, 0], [0, 1])
    copies = [shutil.copytree("runs/mnist", "runs/mnist copy"), Path("runs/mnist/mine-backup")]
    shutil.copytree("runs/mnist/mine", copies[1])
    done = bench("remove mine --yes")
    assert "Removed 2 runs" in done.stdout
    assert "left alone" in done.stderr
    assert not Path("runs/mnist/mine").exists()
    assert [len([*Path(copy).rglob("record.json")]) for copy in copies] == [2, 2]


def test_an_empty_version_does_not_stand_for_every_version(invent, bench):
    invent("mine", [1, 0])
    assert "names no version" in bench("remove mine@ --yes", code=2).stderr
    assert len(consolibench.leaderboard()) == 1
