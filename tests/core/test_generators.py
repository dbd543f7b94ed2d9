import random

import numpy as np
import pytest
import torch

from consolibench.core.checkpoints import resume, save_checkpoint
from consolibench.core.generators import generators_kept, seed_generators


class OnTheGpu(torch.Tensor):
    """A tensor of the CPU that says that it is on the first GPU."""

    device = torch.device("cuda", 0)

    def detach(self):
        return super().detach().as_subclass(torch.Tensor)


@pytest.fixture
def gpu(monkeypatch):
    """Gives torch one GPU that has started, and returns its generator."""
    generator = torch.Generator().manual_seed(1)
    for name, stand_in in {
        "is_initialized": lambda: True,
        "device_count": lambda: 1,
        "get_rng_state": lambda device: generator.get_state(),
        "set_rng_state": lambda state, device: generator.set_state(state),
    }.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    return generator


def draw(gpu):
    return torch.rand(()).item(), torch.rand((), generator=gpu).item()


def test_what_a_block_draws_is_undone_on_the_cpu_and_on_the_gpu(gpu):
    with generators_kept():
        inside = draw(gpu), random.random(), np.random.rand()
    assert (draw(gpu), random.random(), np.random.rand()) == inside


def test_keeping_the_generators_leaves_cuda_unstarted_and_with_the_programs_seed(monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda _: pytest.fail("this starts CUDA"))
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    torch.manual_seed(5)
    with generators_kept():
        torch.manual_seed(6)
    assert seeds[-1] == 5


@pytest.mark.parametrize("gpus", [0, 1])
def test_a_seed_reaches_every_generator_that_there_is(monkeypatch, gpus):
    on_the_gpu = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "manual_seed_all", on_the_gpu.append)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    seed_generators(7)
    assert on_the_gpu == [7] * gpus
    assert torch.rand(()) == torch.rand((), generator=torch.Generator().manual_seed(7))
    assert random.random() == random.Random(7).random()
    assert np.random.rand() == np.random.RandomState(7).rand()


def test_a_checkpoint_resumes_the_draws_on_the_cpu_and_on_the_gpu(gpu, tmp_path):
    tensors = {"weight": torch.ones(2).as_subclass(OnTheGpu)}
    save_checkpoint(tmp_path / "saved", tensors, "progress")
    uninterrupted = draw(gpu)
    assert resume(tmp_path / "saved", tensors) == "progress"
    assert draw(gpu) == uninterrupted


def test_a_checkpoint_of_the_cpu_resumes_on_a_gpu(gpu, tmp_path):
    save_checkpoint(tmp_path / "saved", {"weight": torch.ones(2)}, "progress")
    weight = torch.zeros(2).as_subclass(OnTheGpu)
    resume(tmp_path / "saved", {"weight": weight})
    assert weight.tolist() == [1, 1]
