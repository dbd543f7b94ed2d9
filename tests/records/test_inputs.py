"""A method is known by all that it opens: after such a file has changed, it runs again."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import consolibench

REPORT = "return Recall([traces], [p], {'level': torch.full((len(p),), float(self.level))})"


def write_text(level):
    Path("data/level.txt").write_text(str(level))


def write_module(level):
    Path("data/faraway.py").write_text(f"LEVEL = {level}{' ' * level}\n")


def write_tensor(level):
    save_file({"level": np.array([level])}, "data/level.safetensors")


def add_files(level):
    for number in range(level):
        Path(f"data/{number}.dat").write_text("1")


def run(method, **options):
    options = {"protocol": "quick", "seeds": 1, "track": False} | options
    (record,) = consolibench.run(method, "digits", **options)
    assert record["error"] is None
    return record


def levels():
    rows = consolibench.leaderboard("digits", protocol="quick")
    return {row["diagnostics"]["level"]: row["current"] for row in rows}


@pytest.mark.parametrize(
    ("edit", "fit"),
    [
        (write_text, "self.level = Path('data/level.txt').read_text()"),
        (write_module, "sys.path.append('data'); import faraway; self.level = faraway.LEVEL"),
        (add_files, "self.level = sum(int(p.read_text()) for p in Path('data').glob('*.dat'))"),
        (
            write_tensor,
            "from safetensors.torch import load_file\n"
            "self.level = load_file(Path('data') / 'level.safetensors')['level']",
        ),
    ],
)
def test_it_runs_again_after_an_edit_and_the_earlier_result_stays(write_method, edit, fit):
    Path("data").mkdir()
    method = write_method(fit=fit, recall=REPORT)
    edit(1)
    first = run(method)
    edit(1)
    assert run(method) == first
    edit(2)
    assert levels() == {1: False}
    assert run(method)["diagnostics"]["level"] == 2
    assert levels() == {1: False, 2: True}


def test_undoing_the_edit_or_moving_the_project_repeats_nothing(write_method, tmp_path_factory):
    Path("data").mkdir()
    write_method(fit="self.level = Path('data/level.txt').read_text()", recall=REPORT)
    write_text(1)
    first = run("mine.py")
    write_text(2)
    run("mine.py")
    write_text(1)
    copy = shutil.copytree(Path.cwd(), tmp_path_factory.mktemp("copy"), dirs_exist_ok=True)
    write_text(3)
    os.chdir(copy)
    assert run("mine.py") == first


def test_what_a_method_writes_itself_is_no_input(write_method):
    fit = """torch.save(torch.rand(1) + time.time(), 'best.pt'); torch.load('best.pt')
with open('log.txt', 'a') as log: log.write('fit')"""
    method = write_method(fit=fit)
    first = run(method)
    run(method, seeds=None, seed=1)
    assert run(method) == first
    assert not [*Path("runs").rglob(".inputs.json")]


def test_a_file_that_any_night_reads_is_an_input(write):
    method = write(
        "mine.py",
        """
        import torch
        from consolibench.continual import ContinualMethod

        class Mine(ContinualMethod):
            def consolidate(self, memory, day):
                return memory or {"kept": torch.zeros(int(open("si" + "ze").read()))}
            def recall(self, memory):
                pass
            def predict(self, inputs):
                return torch.full((len(inputs), self.stream.classes), 1 / self.stream.classes)
        """,
    )
    sizes = []
    for size in ("1", "11"):
        write("size", size)
        options = {"protocol": "quick", "seeds": 1, "params": {"task.budget": 999}, "track": False}
        (record,) = consolibench.run(method, "split-digits", **options)
        sizes.append(record["curves"]["memory_bytes"][-1])
    assert sizes[1] >= sizes[0] + 40


def test_cached_training_is_not_taken_for_that_with_another_file(write, sums):
    method = write(
        "mine.py",
        """
        import torch
        from consolibench.language import LanguageMethod, Update

        class Mine(LanguageMethod):
            def setup(self, cache):
                self.scale = torch.nn.Parameter(torch.zeros(()))
            def fit(self, lesson):
                self.scale.data.fill_(float(open("scale.txt").read()))
            def rewrite(self, prefix):
                _, values = prefix.at(prefix.last_step)
                return Update(prefix.last_step, None, self.scale * values)
        """,
    )
    losses = []
    for scale in ("0", "50"):
        write("scale.txt", scale)
        options = {"protocol": "quick", "seeds": 1, "out": f"runs-{scale}", "track": False}
        (record,) = consolibench.run(method, sums, **options)
        losses.append(record["metrics"]["test_loss"])
    assert losses[0] != losses[1]
