import os

import pytest
import torch

from consolibench.core.devices import best_device, mixed_precision, require_device
from consolibench.core.errors import UsageError
from consolibench.execution.doctor import examine
from consolibench.execution.runner import execute

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"

# As torch behaves where it sees a GPU: making a tensor works, and launching a kernel may not.
TORCH = f"""
import os, types
__version__, gpu = "2", os.environ["GPU"]
cuda = types.SimpleNamespace(is_available=lambda: gpu != "hidden", get_device_name=lambda: gpu)

class ones:
    def __init__(self, *_, device): pass
    def item(self): return 2
    def add(self, _):
        if gpu == "old":
            raise RuntimeError("{NO_KERNEL}\\nFor debugging consider passing a variable.")
        return self
"""


@pytest.fixture
def machine_with(write, tmp_path, monkeypatch):
    """Gives new processes an NVIDIA driver, and a torch that sees the named GPU."""
    write("machine/nvidia-smi", "").chmod(0o755)
    write("machine/torch.py", TORCH)
    write("machine/torchvision.py", "__version__ = '0'")
    for name in ("PATH", "PYTHONPATH"):
        monkeypatch.setenv(name, str(tmp_path / "machine"), prepend=os.pathsep)
    best_device.cache_clear()
    yield lambda gpu: monkeypatch.setenv("GPU", gpu)
    best_device.cache_clear()


@pytest.mark.parametrize(
    ("gpu", "device", "ok", "said"),
    [
        ("H100", "cuda", True, "H100"),
        ("hidden", "cpu", True, "no CUDA GPU"),
        ("old", "cpu", False, f"({NO_KERNEL})"),
    ],
)
def test_auto_takes_only_a_gpu_that_computes_and_doctor_says_which(
    machine_with, workspace, caplog, gpu, device, ok, said
):
    machine_with(gpu)
    assert best_device() == device
    assert (said in caplog.text) != ok
    found = next(check for check in examine(workspace) if check.subject == "gpu")
    assert (found.ok, said in found.detail) == (ok, True)


def test_a_named_gpu_without_kernels_is_refused_with_the_cause(monkeypatch):
    def add(*_):
        raise RuntimeError(f"{NO_KERNEL}\nFor debugging consider passing a variable.")

    monkeypatch.setattr(torch.Tensor, "add", add)
    with pytest.raises(UsageError, match=rf"\({NO_KERNEL}\); give --device"):
        require_device("cpu:0")


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "meta"])
def test_a_device_that_cannot_compute_is_refused_before_any_work(ask, workspace, device):
    with pytest.raises(UsageError, match=f"cannot use the device '{device}'.*--device auto"):
        execute(ask("online"), workspace, device=device)
    assert not workspace.out.exists()


def test_work_on_the_cpu_sees_no_gpu(ask, workspace, write_method, monkeypatch):
    """Where torch's optimisers see one they start CUDA, which fails beside an old driver."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    method = write_method(fit="assert os.environ['CUDA_VISIBLE_DEVICES'] == ''")
    (record,) = execute(ask(method), workspace, device="cpu", track=False)
    assert record.error is None


def test_mixed_precision_keeps_no_cast_that_was_made_without_gradients(monkeypatch):
    """With torch 2.9, such a cast would leave the weight untrained."""
    autocast = torch.autocast
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    monkeypatch.setattr(torch, "autocast", lambda _, *rest, **more: autocast("cpu", *rest, **more))
    layer, inputs = torch.nn.Linear(2, 1), torch.ones(1, 2)
    with mixed_precision(torch.device("cuda")):
        assert not torch.is_autocast_cache_enabled()
        with torch.no_grad():
            layer(inputs)
        layer(inputs).backward()
    assert layer.weight.grad.tolist() == [[1, 1]]
