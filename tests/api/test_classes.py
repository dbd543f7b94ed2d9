"""A class runs from a notebook, a script or a module, as the text that defines it."""

import importlib
import inspect
import re
import runpy
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from consolibench.baselines.vision.refiner import Refiner

import consolibench
from consolibench import UsageError
from consolibench.api.classes import method_of_class
from consolibench.catalogue import lookup
from consolibench.parsing.excerpts import compile_in_place
from consolibench.parsing.sources import ENTRY
from consolibench.vision import VisionMethod

QUICK = {"protocol": "quick", "seeds": 1, "track": False}
IMPORTS = """
from dataclasses import dataclass
import torch
import consolibench
from consolibench.vision import Recall, VisionMethod
"""
HELPER = """
def report(traces):
    return {"level": torch.full((len(traces),), LEVEL)}
"""
CLASS = '''
@dataclass
class MyMethod(VisionMethod):
    """The reference readout."""

    ablation = {"rate": 0}

    rate: float = 0.5  # how far

    def fit(self, memory):
        self.readout = memory.readout

    def recall(self, traces):
        return Recall([traces], [self.readout(traces).softmax(-1)], report(traces))
'''
FILE = f"{IMPORTS}LEVEL = 2.0\n{HELPER}{CLASS}"
PROBE = """
class Probe(VisionMethod):
    def answer(self):
        return {}
"""


def version(cls):
    return method_of_class(cls).code.source.code_hash


def rebuilt(cls):
    """Return the class that a worker gets from the source which is written for `cls`."""
    file = method_of_class(cls).code.source.files[ENTRY]
    namespace = {"__name__": __name__}
    for part in compile_in_place(file.text, file.path, file.excerpts):
        exec(part, namespace)
    return namespace[cls.__name__]


@pytest.mark.slow
def test_a_notebook_runs_its_class_beside_names_and_each_edit_is_a_version(notebook):
    cls = notebook(IMPORTS, "LEVEL = 2.0\nunused = torch.ones(3)", HELPER, CLASS, "MyMethod")
    mine, online = notebook(f"consolibench.run([MyMethod, 'online'], 'digits', **{QUICK})")
    assert (mine["method"], mine["params"]) == ("my-method", {"rate": 0.5})
    assert mine["diagnostics"]["level"] == 2
    assert mine["metrics"]["test_accuracy"] == online["metrics"]["test_accuracy"]
    assert mine["declarations"]["ablation"] == {"rate": 0}
    assert method_of_class(cls).parameters["rate"].help == "how far"

    copy = Path("runs/digits/my-method", mine["id"], "source/my-method.py")
    assert consolibench.run(copy, "digits", **QUICK) == [mine]

    versions = [version(cls)]
    assert version(notebook(HELPER, CLASS, "unused = 1", "MyMethod")) == versions[0]
    for edit in ("LEVEL = 3.0", HELPER.replace("LEVEL", "-LEVEL"), CLASS.replace("-1", "1")):
        versions.append(version(notebook(edit, "MyMethod")))
    assert len(set(versions)) == 4
    assert version(cls) == versions[2]  # the earlier class, with the present helper


@pytest.mark.slow
def test_a_traceback_names_the_cell_and_its_line(notebook):
    cls = notebook(IMPORTS, f"LEVEL = 'high'\n\n{HELPER}", CLASS, "MyMethod")
    (record,) = consolibench.run(cls, "digits", params={"rate": 0}, **QUICK)
    assert record["error"].endswith("(Cell In[2], line 5)")
    traceback = next(Path("runs").rglob("traceback.txt")).read_text()
    assert re.search(r'"Cell In\[3\]", line 13, in recall\n +return Recall', traceback)


@pytest.mark.slow
def test_debugging_stops_in_the_cell_and_raises_the_methods_exception(notebook, monkeypatch):
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(inspect.stack(0)[1]))
    helper = HELPER.replace("    return", "    breakpoint()\n    return")
    cls = notebook(IMPORTS, f"LEVEL = 'high'\n{helper}", CLASS, "MyMethod")
    with pytest.raises(TypeError, match="full"):
        consolibench.run(cls, "digits", debug=True, **QUICK)
    assert [(stop.filename, stop.lineno) for stop in stops] == [("Cell In[2]", 4)]
    assert not list(Path().rglob("record.json"))


def test_a_wrong_field_is_named_by_its_cell(notebook):
    with pytest.raises(UsageError, match=r"rate \(Cell In\[2\], line 7\)"):
        method_of_class(notebook(IMPORTS, CLASS.replace("float", "list"), "MyMethod"))


@pytest.mark.parametrize(
    ("cell", "expression"),
    [
        ("import math\nX = {'a': (1,), 'b': [math.inf, None, {2, 1}], 3: range(2)}", "X"),
        ("import numpy as np\nX = np.linspace(0, 1, 4)[1]", "type(X), X"),
        ("from pathlib import Path\nX = [torch.device('cpu'), torch.half, Path('a')]", "X"),
        ("import torch.nn.functional as F\nfrom torch import nn as layers", "F.relu, layers.ReLU"),
        ("from math import *\nroot = torch.sqrt", "floor(tau), root"),
        ("def a(n): return n and b(n - 1)\ndef b(n): return a(n) + 1", "a(3)"),
        ("def one(): return 1\nX = {'mine': one, 'its': torch.relu}", "X['mine'](), X['its']"),
        ("def one(): return 1\nalias = one\ntwice = lambda x: 2 * x", "twice(alias())"),
        ("K = 1\ndef f(k=K): return k\nK = 2", "f()"),
        ("K = 1\ndef f(*, k=K): return k\nK = 2", "f()"),
        ("@torch.no_grad()\ndef f(): return torch.is_grad_enabled()", "f()"),
        ("def neg(f):\n def g(): return -f()\n return g\n@neg\ndef one(): return 1", "one()"),
        ("def times(k):\n def f(x): return k * x\n return f\nsix = times(6)", "six(2)"),
        ("if True:\n    def f():\n        return '''a\n    b\n c'''", "f()"),
        ("import enum\nclass E(enum.Enum):\n A = 1", "E.A.value"),
        ("from typing import NamedTuple\nclass P(NamedTuple):\n a: int = 1", "P().a"),
        ("@dataclass(slots=True)\nclass C:\n a: int = 1\n b: int = a + 1", "C().b"),
        ("class A:\n def z(self): return B.n\nclass B(A):\n n = 4", "A().z()"),
        ("from __future__ import annotations\ndef f(x: Missing): return 1", "f(0)"),
        ("%precision 3\nimport asyncio\nawait asyncio.sleep(0)\ndef f(): return 1", "f()"),
        ("class N(torch.nn.Module):\n def __init__(self): super().__init__()", "N().training"),
    ],
)
def test_the_source_gives_what_the_live_globals_do(notebook, cell, expression):
    cls = notebook(IMPORTS, cell, PROBE.format(expression), "Probe")
    assert rebuilt(cls).answer(None) == cls.answer(None)


def test_a_submodule_is_imported_by_its_full_name(notebook):
    cls = notebook(IMPORTS, "import xml.dom.minidom", PROBE.format("xml.dom.minidom"), "Probe")
    assert "import xml.dom.minidom\n" in method_of_class(cls).code.source.files[ENTRY].text


def test_a_class_without_functions_is_found_among_its_earlier_cells(notebook):
    cell = "@dataclass\nclass Long(Refiner):\n    steps: int = {}"
    notebook(IMPORTS, "from consolibench.baselines.vision.refiner import Refiner")
    classes = [notebook(cell.format(steps), "Long") for steps in (7, 9)]
    assert [method_of_class(cls).defaults["steps"] for cls in classes] == [7, 9]


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (
            "X = torch.ones(2)",
            "",
            "uses X, which is an object of the type Tensor.*inside the class",
        ),
        ("X = {'a': [torch.nn.ReLU()]}", "", "X, which holds an object of the type ReLU"),
        ("X = []\nX.append(X)", "", "uses X"),
        ("exec('def X(): pass')", "", "no source for X"),
        ("X = [lambda: 1, lambda: 2]", "", "write it with def"),
        ("def X(): pass\nX = torch.no_grad()(X)", "", "as a decorator"),
        ("X = 1", "Probe.labels = 'all'", "Probe.labels is no longer"),
        ("X = 1", "Probe.answer = lambda self: 2", "Probe.answer is no longer"),
        ("X = 1", "Probe = type('Probe', (Probe,), {})", "no source for Probe|is no longer"),
        ("X = 1", "class Child(Probe): pass\nclass Probe: pass\nProbe = Child", "earlier Probe"),
        ("X = 1", "class Probe(Probe): pass", "earlier Probe"),
    ],
)
def test_what_cannot_be_sent_is_refused_with_its_cause(notebook, before, after, message):
    cls = notebook(IMPORTS, before, PROBE.format("X"), after or "pass", "Probe")
    with pytest.raises(UsageError, match=message):
        consolibench.run(cls, "digits")


def test_an_instance_or_another_class_is_refused():
    with pytest.raises(UsageError, match=r"instance of Refiner.*`params`"):
        consolibench.run(Refiner(), "digits")
    with pytest.raises(UsageError, match="Path is no method"):
        consolibench.run(["online", Path], "digits")


def test_modules_that_only_the_notebook_can_import_travel_with_it(notebook, write, monkeypatch):
    monkeypatch.syspath_prepend(write("src/levels.py", "def level(): return 1").parent)
    cls = notebook(IMPORTS, "import levels", PROBE.format("levels.level()"), "Probe")
    first = version(cls)
    write("src/levels.py", "def level(): return 2")
    with pytest.raises(UsageError, match=r"levels.level is no longer.*reload\(levels\)"):
        method_of_class(cls)
    importlib.reload(sys.modules["levels"])
    assert version(cls) != first


def test_the_one_method_of_a_file_is_that_file(write, load):
    path = write("sleeper.py", f"{FILE}torch.set_printoptions(precision=4)\nSEEN = []\n")
    assert method_of_class(load("sleeper").MyMethod) == lookup.read_method_file(str(path))
    assert method_of_class(Refiner) == lookup.bundled_method("refiner", "vision")


@pytest.mark.slow
@pytest.mark.parametrize("family", ["vision", "continual", "episodic", "language"])
def test_every_baselines_class_is_that_baseline(family):
    for name, path in lookup.method_files(family).items():
        baseline = lookup.bundled_method(name, family)
        module = importlib.import_module(f"consolibench.baselines.{family}.{path.stem}")
        assert method_of_class(getattr(module, baseline.code.class_name)) == baseline


def test_a_module_that_differs_from_its_file_is_never_taken_for_it(write, load):
    write("sleeper.py", FILE)
    module = load("sleeper")
    module.LEVEL = 5.0
    assert "LEVEL = 5.0" in method_of_class(module.MyMethod).code.source.files[ENTRY].text
    module.LEVEL = 2.0
    for old, new in (("softmax(-1)", "softmax(1)"), ("= 0.5", "= 0.7"), ('"level"', '"other"')):
        write("sleeper.py", FILE.replace(old, new))
        with pytest.raises(UsageError, match="no longer as its source says"):
            method_of_class(module.MyMethod)


def test_a_module_may_hold_several_methods(write, load):
    write("two.py", FILE + CLASS.replace("MyMethod", "Online"))
    module = load("two")
    methods = [method_of_class(cls) for cls in (module.MyMethod, module.Online)]
    assert [method.name for method in methods] == ["my-method", "online-local"]


@pytest.mark.parametrize(
    ("ending", "name"),
    [
        ("if __name__ == '__main__':\n    found = read(MyMethod)", "script"),
        ("if __name__ == '__main__':\n    LEVEL = 3.0\n    found = read(MyMethod)", "my-method"),
        ("found = read(MyMethod)", "my-method"),
        ("def main():\n    return read(MyMethod)\nfound = main()", "my-method"),
    ],
)
def test_a_script_is_a_method_file_only_if_importing_it_gives_the_class(write, ending, name):
    path = write("script.py", f"{FILE}{ending}\n")
    done = runpy.run_path(str(path), {"read": method_of_class}, "__main__")
    assert done["found"].name == name


def test_a_script_that_has_ended_is_still_not_imported_again(write, load):
    write("script.py", f"{FILE}if LEVEL > 5:\n    consolibench.run(MyMethod, 'digits')\n")
    assert method_of_class(load("script").MyMethod).name == "my-method"


def test_a_class_in_a_function_takes_its_closure():
    level = 4

    @dataclass
    class Inner(VisionMethod):
        def answer(self):
            return level

    class Unknowable(VisionMethod):
        twice = 2 * level

    assert rebuilt(Inner).answer(None) == 4
    with pytest.raises(UsageError, match=r"level of the function.*top level"):
        method_of_class(Unknowable)


@pytest.mark.slow
def test_a_script_without_a_guard_runs_once_and_is_named_in_tracebacks(write):
    ending = f"""
print("top level", file=open("count.txt", "a"))
for LEVEL in (2.0, "high"):
    (record,) = consolibench.run(MyMethod, "digits", params={{"rate": 0}}, **{QUICK})
    print(record["status"], record["error"])
"""
    text = write("script.py", FILE + ending).read_text()
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    good, bad = done.stdout.splitlines()
    line = text[: text.index("torch.full")].count("\n") + 1
    assert good == "ok None"
    assert bad.endswith(f"(script.py, line {line})")
    assert Path("count.txt").read_text() == "top level\n"


SETTINGS = """
from dataclasses import dataclass
import random

@dataclass
class Config:
    level: float = 2.0

config = Config()
OPTIONS = dict(level=2.0)
DRAWN, CACHE = random.random(), dict()

def level():
    CACHE["asked"] = True
    return min(config.level, OPTIONS["level"])
"""


@pytest.mark.parametrize("change", ["config.level = 0.5", "OPTIONS['level'] = 0.5"])
def test_an_object_of_an_imported_module_that_was_changed_is_refused(notebook, write, change):
    write("settings.py", SETTINGS)
    imports = f"{IMPORTS}import settings\nfrom settings import config, OPTIONS\nsettings.level()"
    probe = notebook(imports, PROBE.format("settings.level()"), "Probe")
    assert method_of_class(probe).name == "probe"
    notebook(change)
    with pytest.raises(UsageError, match=rf"settings\.{change[:6]}S? is no longer"):
        method_of_class(probe)


def test_a_subclass_of_a_patched_baseline_is_refused(notebook, monkeypatch):
    cell = "from consolibench.baselines.vision.refiner import Refiner\nclass Sub(Refiner): pass"
    subclass = notebook(cell, "Sub")
    assert method_of_class(subclass).name == "sub"
    monkeypatch.setattr(Refiner, "fit", lambda self, memory: None)
    with pytest.raises(UsageError, match="Refiner is no longer"):
        method_of_class(subclass)
