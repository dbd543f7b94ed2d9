import pytest
import torch

from consolibench.core.errors import UsageError
from consolibench.execution.runner import execute

on_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "meta"])
def test_a_device_that_cannot_compute_is_refused_before_any_work(ask, workspace, device):
    with pytest.raises(UsageError, match=f"cannot use the device '{device}'.*--device auto"):
        execute(ask("online"), workspace, device=device)
    assert not workspace.out.exists()


@on_a_gpu
@pytest.mark.parametrize(
    ("methods", "task", "metric"),
    [
        (["refiner", "replay", "vib-encoder"], "digits", "test_accuracy"),
        (["em"], "ring", "holdout_accuracy"),
        (["refiner", "lora"], None, "test_loss"),
    ],
)
def test_a_gpu_gives_nearly_what_the_cpu_does(ask, workspace, sums, methods, task, metric):
    requests = ask(*methods, task=task or sums)
    cpu, gpu = (
        execute(requests, workspace, device=device, force=True, track=False)
        for device in ("cpu", "cuda")
    )
    assert {record.provenance.device for record in gpu} == {torch.cuda.get_device_name()}
    expected = [record.metrics[metric] for record in cpu]
    assert [record.metrics[metric] for record in gpu] == pytest.approx(expected, abs=0.1)
