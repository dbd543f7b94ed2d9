"""Catches numbers that move without a new task version or family revision.

After raising one, record the new values with `RECORD_GOLDEN=1 pytest tests/golden`. Recording
never overwrites the values of a version, so it cannot hide a change.
"""

import json
import os
from pathlib import Path

import pytest

from consolibench.catalogue import lookup
from consolibench.core.hashing import digest, file_digest
from consolibench.core.workspace import bundled
from consolibench.execution.runner import execute
from consolibench.family.registry import load_family

GOLDEN = Path(__file__).with_name("golden.json")

# Methods whose results barely depend on the processor's rounding, unlike long training.
PROBES = {
    "digits": (Path(__file__).with_name("centroids.py"), "digits", "standard"),
    "sleep": (Path(__file__).with_name("sleeper.py"), "digits", "standard"),
    "split-digits": ("ncm", "split-digits", "standard"),
    "stored": (load_family("continual").template, "split-digits", "standard"),
    "ring": ("em", "ring", "quick"),
    "ring-hard": ("logistic", "ring-hard", "quick"),
    "ring-wide": ("prior", "ring-wide", "quick"),
    "compositional": ("em", "compositional", "quick"),
    "sums": ("refiner", None, "quick"),  # a language task on the tiny backbone
    "sums-budget": ("merge", None, "quick"),
    "notes": ("full", None, "quick"),
}


def golden(name, version, found):
    """The values recorded for this version of `name`."""
    recorded = json.loads(GOLDEN.read_text())
    if os.environ.get("RECORD_GOLDEN") and recorded.get(name, {}).get("version") != version:
        recorded[name] = {"version": version, "values": found}
        GOLDEN.write_text(json.dumps(recorded, indent=1, sort_keys=True) + "\n")
    assert recorded[name]["version"] == version, "record the values of the new version"
    return recorded[name]["values"]


@pytest.mark.parametrize("name", lookup.task_files())
def test_a_changed_task_has_a_new_version(name):
    task = lookup.bundled_task(name)
    found = {protocol: digest(task.definition(protocol)) for protocol in task.protocols}
    data = task.data.name if task.family in ("vision", "continual") else name
    for encoder in bundled("tasks").glob(f"encoders/{data}-*.safetensors"):
        found[encoder.name] = file_digest(encoder)
    for file in bundled("tasks").glob(f"backbones/{name.removesuffix('-budget')}/*"):
        found[file.name] = file_digest(file)
    assert golden(f"task {name}", task.version, found).items() <= found.items()


@pytest.mark.parametrize("name", PROBES)
def test_changed_numbers_have_a_new_revision(name, ask, workspace, tiny_backbone):
    method, task, protocol = PROBES[name]
    task = task or tiny_backbone.with_name(f"{name}.yaml")
    first, *_ = ask(method, task=task, protocol=protocol)  # of a sweep
    (record,) = execute([first], workspace, track=False)
    assert record.error is None
    found = {f"{k}[{t}]": v for k, curve in record.curves.items() for t, v in enumerate(curve[:3])}
    found |= record.without_times().metrics | record.diagnostics
    version = [load_family(record.family).revision, record.task_version]
    assert found == pytest.approx(golden(f"scores {name}", version, found), rel=1e-3, abs=1e-6)
