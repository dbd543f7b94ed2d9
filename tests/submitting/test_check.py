"""The conformance suite, on every baseline and example, and on methods that break it."""

import pytest

from consolibench.catalogue import lookup
from consolibench.catalogue.submissions import find_submission
from consolibench.family.registry import FAMILIES
from consolibench.submitting.check import check_methods
from consolibench.submitting.scaffold import scaffold

EXAMPLES = {"vision": "daydream", "continual": "kin", "episodic": "schema", "language": "binding"}
EPISODIC = """
import torch
from consolibench.episodic import EpisodicMethod

class Mine(EpisodicMethod):
    world = "ring"
    def setup(self, setting): pass
    def observe(self, x, y): pass
    def predict(self, x): return x[:, :1] - x[:, :1].mean()
"""
LANGUAGE = """
from consolibench.language import LanguageMethod, Update

class Mine(LanguageMethod):
    last = 0
    def rewrite(self, prefix):
        values, Mine.last = prefix.values.mean() * 0 + Mine.last, prefix.values.std()
        return Update(prefix.last_step, values=values)
"""


def faults(*paths):
    results = check_methods([lookup.read_method_file(str(path)) for path in paths])
    return [{one.subject: one.detail for one in checks if not one.ok} for checks in results]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.slow
def test_every_baseline_example_and_template_conforms(family):
    """Other submissions are strangers' code, which only a container may run."""
    paths = [*lookup.method_files(family).values()]
    paths += [scaffold("mine", family), find_submission(EXAMPLES[family]).folder]
    assert faults(*paths) == [{}] * len(paths)


def test_each_fault_is_found_alone_and_has_its_fix(write_method, write):
    vision = [
        ({"recall": "p = p[:, 1:]"}, "keeps the contract", "the shape"),
        ({"recall": "p = p.squeeze()"}, "keeps the contract", "not (1, 10)"),
        ({"recall": "p = p / 0"}, "keeps the contract", "NaN or infinity"),
        ({"fit": "memory.a.traces.mul_(2)"}, "does not modify its inputs", "memory.a.traces"),
        ({"fit": "self.readout[1].bias += 1"}, "does not modify its inputs", "memory.readout"),
        ({"fit": "torch.seed(); self.readout = memory.new_readout().eval()"}, "repeats", "seeds"),
        ({"recall": "p = (p - p.mean(0)).softmax(-1)"}, "ignores its batch", "in fit"),
    ]
    cases = {write_method(f"v{n}", **lines): rest for n, (lines, *rest) in enumerate(vision)}
    cases[write("e.py", EPISODIC)] = "ignores its batch", "first axis"
    cases[write("l.py", LANGUAGE)] = "ignores its batch", "carry"
    for found, (subject, fix) in zip(faults(*cases), cases.values(), strict=True):
        assert list(found) == [subject]
        assert fix in found[subject]


def test_what_a_container_would_lack_must_be_on_the_card():
    folders = [scaffold(name, "vision") for name in ("silent", "frank")]
    for path in (folder / "method.py" for folder in folders):
        path.write_text(f"import json, yaml, numpy, helper\n{path.read_text()}")
        path.with_name("helper.py").write_text("from packaging import version\n")
    card = folders[1] / "card.yaml"
    card.write_text(card.read_text().replace("[]", "[pyyaml>=6, packaging]"))
    silent, frank = faults(*folders)
    assert "no packaging, PyYAML;" in silent["lists what it imports"]
    assert frank == {}


def test_a_submission_imports_only_the_names_that_will_stay():
    path = scaffold("nosy", "vision") / "method.py"
    path.write_text(f"from consolibench.vision.layers import Flatten\n{path.read_text()}")
    (found,) = faults(path.parent)
    assert found["imports public names"].startswith("consolibench.vision.layers may change")


def test_an_ablation_beside_the_method_is_checked_with_it(write_method):
    write_method("plain", recall="p = p[:, 1:]")
    (found,) = faults(write_method(fields="ablation = 'plain.py'"))
    assert "the shape" in found["keeps the contract"]
