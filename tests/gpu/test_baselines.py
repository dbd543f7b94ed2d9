"""Every baseline learns on a GPU as it does on the CPU."""

import pytest
from device_trials import TRIALS, baselines_by_trial, compare
from tabulate import tabulate

from consolibench.core.devices import device_name


@pytest.mark.parametrize("name", TRIALS)
def test_the_gpu_learns_as_the_cpu_does(name, device, workspace, tiny_backbone, capsys):
    trial, (task, methods) = TRIALS[name], baselines_by_trial(tiny_backbone.parent)[name]
    rows = compare(trial, task, methods, workspace, device)

    cells = [(row.method, *row.scores, *row.seconds) for row in rows]
    cells.append(("all", None, None, *map(sum, zip(*(row.seconds for row in rows), strict=True))))
    headings = trial.task, "CPU", "GPU", "CPU, s", "GPU, s"
    with capsys.disabled():
        print(f"\n\n{trial.score}, where the GPU is {device_name(device)}")  # noqa: T201
        print(tabulate(cells, headings, floatfmt=("", ".4f", ".4f", ".1f", ".1f")))  # noqa: T201
    assert {row.method: row.fault for row in rows if row.fault} == {}
