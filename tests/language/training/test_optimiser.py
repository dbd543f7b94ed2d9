import pytest
import torch

from consolibench.language.training.optimiser import Adam


def test_in_float32_the_optimiser_is_torchs():
    torch.manual_seed(0)
    ours, theirs = (torch.ones(5, requires_grad=True) for _ in range(2))
    optimiser, reference = Adam([ours]), torch.optim.Adam([theirs], 0.1)
    for number in range(1, 20):
        theirs.grad = torch.randn(5)
        ours.grad = theirs.grad.clone()
        optimiser.step(number, 0.1)
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_in_bfloat16_steps_too_small_to_show_still_add_up():
    torch.manual_seed(0)
    weights = torch.ones(2000, dtype=torch.bfloat16, requires_grad=True)
    optimiser = Adam([weights])
    for number in range(1, 201):
        weights.grad = torch.ones_like(weights)
        optimiser.step(number, 1e-4)
    assert weights.float().mean().item() == pytest.approx(1 - 200e-4, abs=1e-3)
