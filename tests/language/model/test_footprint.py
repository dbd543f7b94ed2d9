from dataclasses import replace

import pytest

from consolibench.catalogue import lookup
from consolibench.core.workspace import bundled
from consolibench.language.model.footprint import peak_ram
from consolibench.records.store import RunStore


@pytest.mark.parametrize(
    ("task", "parameters", "name", "trains_it", "learns"),
    [
        ("chains", 286_368, "refiner", False, True),
        ("gsm8k-budget", 134_515_008, "h2o", False, False),
        ("math", 134_515_008, "refiner", False, True),
        ("math", 134_515_008, "finetune", True, True),
    ],
)
def test_the_expected_ram_is_near_the_published_peak(
    plan, task, parameters, name, trains_it, learns
):
    records = RunStore(bundled("results")).results(task)
    peak = max(record.cost.peak_memory_mb for record, _ in records if record.method == name)
    model = replace(plan("online").setup.pretrained, parameters=parameters)
    protocol = lookup.bundled_task(task).protocols["standard"]
    expected = peak_ram(model, protocol, trains_it=trains_it, learns=learns) / 2**20
    assert expected == pytest.approx(peak, rel=0.2)


def test_a_job_and_its_phase_one_tell_the_scheduler_what_they_take(plan):
    online, refiner, finetune = map(plan, ["online", "refiner", "finetune"])
    assert 2 << 30 < online.memory < refiner.memory < finetune.memory == finetune.needs[0].memory
