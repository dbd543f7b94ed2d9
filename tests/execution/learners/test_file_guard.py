"""What one night writes, no other night reads."""

import sqlite3
import sys
import tempfile
from pathlib import Path

import pytest
import safetensors.numpy
import safetensors.torch
import torch

from consolibench.execution.learners.file_guard import FileGuard
from consolibench.execution.runner import execute

REFUSED = "was written by an earlier night or run"

# For each way to keep numbers in a file: how to save `x` to `path`, and how to load it.
WAYS = {
    "open": ("with open(path, 'w') as f: f.write('1')", "open(path).close()"),
    "pathlib": ("Path(path).write_bytes(b'1')", "Path(path).read_bytes()"),
    "append": ("with open(path, 'a') as f: f.write('1')", "open(path, 'a+').close()"),
    "torch": ("torch.save(x, path)", "torch.load(path)"),
    "numpy": ("np.save(path, x.numpy())", "np.load(path + '.npy')"),
    "memmap": ("np.memmap(path, mode='w+', shape=2).flush()", "np.memmap(path)"),
    "safetensors": ("st.torch.save_file({'x': x}, path)", "st.torch.load_file(path)"),
    "safe_open": ("st.numpy.save_file({'x': x.numpy()}, path)", "st.safe_open(path, 'np')"),
    "sqlite": (
        "with closing(sqlite3.connect(path)) as db: db.execute('create table t(x)')",
        "sqlite3.connect(f'file:{path}?mode=ro', uri=True).close()",
    ),
    "renamed": ("torch.save(x, 'part'); os.replace('part', path)", "torch.load(path)"),
    "folder": (
        "os.mkdir('new'); torch.save(x, 'new/x'); os.rename('new', path)",
        "torch.load(path + '/x')",
    ),
}
IMPORTS = """\
import os, sqlite3, numpy as np, safetensors as st, torch
from contextlib import closing
from pathlib import Path
x = torch.ones(2)
"""

CHECKPOINTING = """\
import os
from dataclasses import dataclass

import torch
from consolibench.continual import ContinualMethod

{on_import}

@dataclass
class Resumes(ContinualMethod):
    def consolidate(self, memory, day):
        torch.save(day.inputs, {path!r})
        return {{}}

    def recall(self, memory):
        {on_recall}

    def predict(self, inputs):
        return torch.ones(len(inputs), 10) / 10
"""


@pytest.fixture
def night():
    """Runs code as one night of a method."""
    guard = FileGuard()

    def night(code, **names):
        try:
            with guard.watching():
                exec(IMPORTS + code, {"__name__": "mine", **names})
        finally:
            guard.start_night()

    return night


@pytest.mark.parametrize("way", WAYS)
def test_only_the_night_that_wrote_a_file_reads_it(night, way):
    save, load = WAYS[way]
    path = "cache-of-torch-and-numpy"  # a name like a library's cache is no excuse
    night(f"{save}\n{load}", path=path)
    with pytest.raises(PermissionError, match=REFUSED):
        night(load, path=str(Path(path).absolute()))
    assert list(Path().glob(f"{path}*"))


def test_a_link_a_copy_or_a_further_line_does_not_make_it_tonights(night):
    night("Path('kept').write_text('1')")
    Path("link").symlink_to("kept")
    for code in (
        "open('link')",
        "import shutil; shutil.copy('kept', 'copy')",
        "open('kept', 'a').close(); open('kept')",
        "os.rename('kept', 'moved'); open('moved')",
    ):
        with pytest.raises(PermissionError, match=REFUSED):
            night(code)


def test_a_caught_refusal_still_fails_and_so_does_a_later_run(night):
    night("Path('kept').write_text('1')")
    with pytest.raises(PermissionError, match=REFUSED):
        night("try: open('kept')\nexcept OSError: pass")
    with pytest.raises(PermissionError, match=REFUSED), FileGuard().watching():
        Path("kept").read_text()


def test_data_logs_and_scratch_files_work_every_night(night):
    safetensors.torch.save_file({"x": torch.ones(2)}, "data.safetensors")
    (database := sqlite3.connect("data.db")).execute("create table t(x)")
    database.close()
    for _ in range(3):
        night(
            "st.torch.load_file('data.safetensors')\n"
            "with closing(sqlite3.connect('data.db')) as db: db.execute('select * from t')\n"
            "with open('log', 'a') as log: log.write('.')\n"
            "torch.save(x, 'scratch'); torch.load('scratch')\n"
            "open(os.devnull, 'w').close(); open(os.devnull).close()\n"
            "with tempfile.TemporaryFile() as f: f.write(b'1'); f.read()",
            tempfile=tempfile,
        )
    assert Path("log").read_text() == "..."
    assert isinstance(safetensors.safe_open, type)
    assert not hasattr(torch.save, "__wrapped__")


def test_a_file_that_the_user_has_replaced_is_data_again(night):
    night("Path('table').write_text('1')")
    Path("table").write_text("the user's")
    night("assert Path('table').read_text() == \"the user's\"")


def test_a_library_keeps_its_cache_but_no_checkpoint(night, write, monkeypatch):
    text = """
        from pathlib import Path

        def count(path):
            path.write_text(path.read_text() + "." if path.exists() else ".")

        def draw():
            count(Path(".plotter-fonts"))

        def resume():
            count(Path("last.ckpt"))
    """
    monkeypatch.syspath_prepend(write("site-packages/plotter.py", text).parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    night("import plotter; plotter.draw(); plotter.resume()")
    del sys.modules["plotter"]
    night("import plotter; plotter.draw()")
    assert Path(".plotter-fonts").read_text() == ".."
    with pytest.raises(PermissionError, match=REFUSED):
        night("import plotter; plotter.resume()")
    del sys.modules["plotter"]


@pytest.mark.parametrize("when", ["on_import", "on_recall"])
def test_a_run_that_resumes_from_a_checkpoint_fails_with_the_cause(ask, write, workspace, when):
    path = f"{when}.pt"
    load = f"os.path.exists({path!r}) and torch.load({path!r})"
    parts = {"on_import": "", "on_recall": "pass", when: load}
    method = write("resumes.py", CHECKPOINTING.format(path=path, **parts))
    requests = ask(method, task="split-digits", sweep={"task.budget": [4096]})
    (record,) = execute(requests, workspace, track=False)
    assert f"{Path(path).absolute()} {REFUSED}" in record.error

    Path(path).unlink()
    with pytest.raises(PermissionError, match=REFUSED):
        execute(requests, workspace, debug=True)
