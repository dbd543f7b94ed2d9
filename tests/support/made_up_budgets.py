"""Made-up records on `own.yaml`, a copy of `chains-budget` that sweeps 1/2 and 1/8."""

from datetime import UTC, datetime

import numpy as np
import pytest
import yaml

from consolibench.catalogue import lookup
from consolibench.family.registry import load_family
from consolibench.records.record import Items, Record, SharedInputs
from consolibench.records.store import RunStore


@pytest.fixture
def budget_task(write):
    content = yaml.safe_load(lookup.task_files()["chains-budget"].read_text())
    settings_at = {"1/2": {"snapkv": {"window": 2}}, "1/8": {"snapkv": {"window": [3, 4]}}}
    protocol = {"seeds": 2, "sweep": {"keep": ["1/2", "1/8"]}, "settings_at": settings_at}
    content |= {"name": "own", "params": {}, "protocols": {"standard": protocol}}
    return write("own.yaml", yaml.safe_dump(content))


@pytest.fixture
def made_up(budget_task, ask, workspace):
    """Stores two seeds for each request, given its (validation, test) in percent, or None."""
    inputs = SharedInputs(data="data", family_revision=load_family("language").revision)

    def fields(scores, seed):
        if scores is None:
            return {"status": "declined", "error": "too small"}
        right = np.arange(100) < scores[1] + 2 * seed - 1
        metrics = {"accuracy": right.mean(), "val_accuracy": scores[0] / 100, "test_loss": 1}
        metrics |= {"reference_tokens": 40, "learned_parameters": 0}
        metrics |= {"test_too_long": 0, "train_too_long": 0}
        return {"status": "ok", "metrics": metrics, "items": {"accuracy": Items.pack(right)}}

    def made_up(method, *by_request, **sweep):
        requests = ask(method, task="own.yaml", protocol="standard", seeds=2, sweep=sweep)
        records = [
            Record(
                **dict(request.run(seed, inputs)),
                **fields(scores, seed),
                cost={},
                finished=datetime.now(UTC),
            )
            for request, scores in zip(requests, by_request, strict=True)
            for seed in request.seeds
        ]
        for record in records:
            RunStore(workspace.out).save(record, {}, replace=False)
        return records

    return made_up
