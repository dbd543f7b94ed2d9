from types import SimpleNamespace

import numpy as np
import pytest

from consolibench.language.claims import CLAIMS
from consolibench.records.entries import Entry
from consolibench.records.means import Mean
from consolibench.records.record import Items


def entry(keep, right, val=0.0):
    """Two seeds that each answer the first `right` of 100 problems."""
    items = {"accuracy": Items.pack(np.arange(100) < right)}
    metrics = {"accuracy": right / 100, "val_accuracy": val, "reference_tokens": 40}
    metrics |= {"test_too_long": 0, "train_too_long": 0, "learned_parameters": 0}
    fields = {"metrics": metrics, "items": items, "diagnostics": {}}
    fields |= {"task_params": {"keep": keep}, "task_sweep": {"keep": [0.5, 0.25]}}
    records = tuple(SimpleNamespace(seed=seed, **fields) for seed in (0, 1))
    return Entry("a method", {}, records, ())


def test_gist_is_held_against_the_eviction_that_validation_chooses_at_each_budget():
    (effect,) = next(c for c in CLAIMS if "chains-budget" in c.text).effects
    gist = Mean((entry(0.5, 70), entry(0.25, 50)))
    early = Mean((entry(0.5, 40, val=0.5), entry(0.25, 90, val=0.1)))
    late = Mean((entry(0.5, 80, val=0.4), entry(0.25, 10, val=0.2)))
    lead = effect.measure(gist, early, late)
    assert lead.mean == pytest.approx(0.60 - (0.40 + 0.10) / 2)
    assert (effect.scale.delta, len(effect.of)) == (0.02, 10)
