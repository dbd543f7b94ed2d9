import math

import pytest
import torch
from torch.special import log_ndtr

from consolibench.episodic import bayes_point


@pytest.mark.parametrize("noise", [1e-4, 1.0])
def test_one_point_gives_the_mean_of_a_half_normal_shrunk_by_the_noise(noise):
    w = bayes_point(torch.tensor([[[0.0, -2.0]]]), noise)
    expected = -math.sqrt(2 / math.pi) * 2 / math.sqrt(4 + noise)
    assert w.flatten().tolist() == pytest.approx([0, expected], abs=1e-4)


@pytest.mark.parametrize("noise", [0.01, 1.0])
def test_ten_points_give_the_boundary_of_the_exact_posterior_mean_to_within_a_degree(noise):
    signed = torch.randn(5, 10, 2, generator=torch.Generator().manual_seed(0))
    signed[..., 0].abs_()
    grid = torch.cartesian_prod(*[torch.linspace(-5, 5, 201)] * 2)
    log_posterior = log_ndtr(signed @ grid.T / noise**0.5).sum(1) - grid.square().sum(1) / 2
    exact, found = log_posterior.softmax(1) @ grid, bayes_point(signed, noise)[..., 0]
    assert torch.cosine_similarity(found, exact).min() > math.cos(math.radians(1))


def test_labels_that_contradict_each_other_cancel():
    signed = torch.tensor([[[1.0, 0.0], [-1.0, 0.0], [0.0, 1.0]]])
    assert bayes_point(signed, 1e-4).flatten().tolist() == pytest.approx([0, 0.798], abs=1e-3)
