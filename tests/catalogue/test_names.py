"""A method or a task is known by its file: namesakes keep their own rows and their own runs."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import consolibench

USER = Path(__file__).parents[1] / "released/0.1.0/user"
CLOUDS = Path(__file__).parents[1] / "released/0.2.0/user"
WORST = "p = 1 - p / 2; p = p / p.sum(-1, keepdim=True)"  # it answers with the unlikeliest class
MEANS = """
from dataclasses import dataclass
import torch
from consolibench.continual import ContinualMethod

@dataclass
class Mine(ContinualMethod):
    def consolidate(self, memory, day):
        return {}
    def recall(self, memory):
        pass
    def predict(self, inputs):
        return torch.full((len(inputs), self.stream.classes), 1 / self.stream.classes)
"""


@pytest.fixture(autouse=True)
def _blobs():
    for name in ("blobs.csv", "blobs.yaml"):
        shutil.copy(USER / name, name)


def run(method, task="blobs.yaml", **options):
    return consolibench.run(method, task, **{"seeds": 1, "track": False} | options)


def board(bench, options=""):
    return json.loads(bench(f"leaderboard --json {options}").stdout)


def stored():
    return sorted(f"{path.parts[1]}/{path.parts[2]}" for path in Path().glob("runs/[!.]*/*/*"))


@pytest.fixture
def namesakes(write_method):
    files = write_method("ideaA/mine"), write_method("ideaB/mine", recall=WORST)
    return [record["metrics"]["test_accuracy"] for file in files for record in run(file)]


def test_two_files_of_one_name_are_two_methods(namesakes, bench):
    a, b = namesakes
    assert a != b
    rows = board(bench)
    assert {row["method"]: row["score"]["mean"] for row in rows} == {"mine": a, "ideab-mine": b}
    assert all(row["current"] for row in rows)
    for file, score in [("ideaA/mine.py", a), ("./ideaB/mine.py", b)]:
        assert [row["score"]["mean"] for row in board(bench, f"--method {file}")] == [score]
    assert "ideab-mine" in bench("compare ideaA/mine.py ideaB/mine.py").stdout
    again = run("ideaB/mine.py,ideaA/mine.py")
    assert [record["method"] for record in again] == ["ideab-mine", "mine"]
    assert stored() == ["blobs/ideab-mine", "blobs/mine"]


def test_namesakes_in_one_command_are_two_methods_even_with_the_same_code(write_method):
    records = run([write_method("ideaA/mine"), write_method("mine")])
    assert [record["method"] for record in records] == ["mine", "mine-2"]


def test_remove_takes_the_runs_of_the_file_named_and_no_others(namesakes, write, bench):
    run(write("other/mine.py", MEANS), "split-digits", protocol="quick", params={"task.budget": 99})
    assert "no such runs" in bench("remove --earlier --yes").stdout
    assert "name the method's file" in bench("remove mine --yes", code=2).stderr
    assert "Removed 1 run" in bench("remove ideaA/mine.py --yes").stdout
    assert stored() == ["blobs/ideab-mine", "split-digits/mine"]
    shutil.rmtree("ideaB")
    bench("remove ideaB/mine.py --yes")
    assert stored() == ["split-digits/mine"]


def test_a_moved_file_keeps_its_runs_but_another_does_not_inherit_them(write_method):
    (first,) = run(write_method("mine"))
    Path("methods").mkdir()
    Path("mine.py").rename("methods/mine.py")
    assert run("methods/mine.py") == [first]
    Path("methods/mine.py").unlink()
    assert run(write_method("new/mine", recall=WORST))[0]["method"] == "new-mine"


def test_a_name_is_free_again_once_its_runs_are_removed(namesakes, write_method, bench):
    bench("remove mine --yes")
    assert run(write_method("ideaC/mine"))[0]["method"] == "mine"


def test_each_method_has_the_ablation_beside_it(write_method, bench):
    write_method("a/off")
    write_method("b/off", recall=WORST)
    for name in ("a/one", "b/two"):
        run(write_method(name, fields='ablation = "off.py"'))
    gains = {row["method"]: row["vs_ablation"] for row in board(bench)}
    assert gains["one"]["mean"] == 0
    assert abs(gains["two"]["mean"]) > 0.1


def test_two_task_files_of_one_name_are_two_tasks(write, bench):
    write("other/blobs.yaml", Path("blobs.yaml").read_text().replace("epochs: 3", "epochs: 4"))
    shutil.copy("blobs.csv", "other")
    records = run("online", "blobs.yaml,other/blobs.yaml")
    assert [record["task"] for record in records] == ["blobs", "other-blobs"]
    assert [row["outdated"] for row in board(bench)] == [None, None]
    assert [row["task"] for row in board(bench, "--task other/blobs.yaml")] == ["other-blobs"]
    assert set(consolibench.records_frame("other/blobs.yaml")["task"]) == {"other-blobs"}
    assert "no such runs" in bench("remove --earlier --yes").stdout
    bench("remove --task other/blobs.yaml --yes")
    assert stored() == ["blobs/online"]


def test_a_file_cannot_pass_for_a_submission(write_method):
    assert run(write_method("daydream"))[0]["method"] == "daydream-2"


def test_a_new_submission_takes_its_name_and_a_namesake_keeps_its_runs(write_method, bench):
    (first,) = run(write_method("mine"))
    bench("new mine --family vision")
    assert run("mine")[0]["method"] == "mine"
    (again,) = run("mine.py")
    assert (again["method"], again["finished"]) == ("mine-2", first["finished"])
    assert all(row["current"] for row in board(bench))


def test_a_file_that_became_a_submission_has_nothing_to_run_again(write_method, bench):
    first = run(write_method("mine"))
    bench("new mine --family vision")
    shutil.copy("mine.py", "submissions/mine/method.py")
    assert run("mine") == first


@pytest.mark.parametrize("is_gone", [False, True])
def test_the_suggested_commands_run_as_printed(write, bench, is_gone):
    Path("my tasks").mkdir()
    for name in ("clouds.csv", "clouds.yaml"):
        shutil.copy(CLOUDS / name, "my tasks")
    method = write("methods/mine.py", MEANS)
    run(method, "my tasks/clouds.yaml", params={"task.budget": 1024}, out="elsewhere")
    if is_gone:
        method.unlink()
    (command,) = re.findall("bench (run .*)", bench("leaderboard --out elsewhere").stdout)[:1]
    bench("", *shlex.split(command), "--no-track")
    assert [(row["label"], row["lacks"]) for row in board(bench, "--out elsewhere")] == [
        ("mine", [])
    ]
    refusal = bench("plot --out elsewhere --task clouds --protocol quick", code=2).stderr
    assert "--task 'my tasks/clouds.yaml' --protocol quick --out elsewhere" in " ".join(
        refusal.split()
    )


def test_runs_cannot_be_written_among_the_published_results(bench):
    assert (
        "read as published"
        in bench("run --method online --task digits --out results", code=2).stderr
    )
    bench("run --method online --task digits --out results", code=2, DVC_STAGE="train")
    assert not Path("results").exists()
