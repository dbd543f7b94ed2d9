"""Each seed of a stacked part behaves as the plain torch one does alone."""

from types import SimpleNamespace

import pytest
import torch
from torch import nn

from consolibench.episodic import (
    Adam,
    EpisodicMethod,
    GRUCell,
    Inference,
    Linear,
    Setting,
    Streams,
    TaskLayer,
)


def as_plain(cell, readout, seed):
    plain = nn.GRUCell(4, 5), nn.Linear(5, 2)
    stacked = [cell.from_input, cell.from_hidden, readout]
    weights = [plain[0].weight_ih, plain[0].weight_hh, plain[1].weight]
    biases = [plain[0].bias_ih, plain[0].bias_hh, plain[1].bias]
    for layer, weight, bias in zip(stacked, weights, biases, strict=True):
        weight.data, bias.data = (
            layer.weight[seed].detach().T.clone(),
            layer.bias[seed, 0].detach().clone(),
        )
    return plain


def predict(cell, readout, x):
    return readout(cell(x[..., 1, :], cell(x[..., 0, :])))


def test_a_stacked_gru_trains_as_torch_nn_and_torch_optim_do():
    random = Streams([1, 2, 3])
    cell, readout = GRUCell(random, 4, 5), Linear(random, 5, 2)
    plains = [as_plain(cell, readout, seed) for seed in range(3)]
    xs, ys = random.normal(30, 2, 4), random.normal(30, 2)
    optimiser = Adam([*cell.parameters(), *readout.parameters()], 0.01)
    for x, y in zip(xs.unbind(1), ys.unbind(1), strict=True):
        optimiser.minimise((predict(cell, readout, x) - y).square().mean(1))

    for seed, plain in enumerate(plains):
        reference = torch.optim.Adam(nn.ModuleList(plain).parameters(), 0.01)
        for x, y in zip(xs[seed], ys[seed], strict=True):
            reference.zero_grad()
            (predict(*plain, x) - y).square().mean().backward()
            reference.step()
        trained = nn.ModuleList(as_plain(cell, readout, seed))
        torch.testing.assert_close(trained.state_dict(), nn.ModuleList(plain).state_dict())


def test_a_layer_starts_orthogonal_and_by_its_own_seed_alone():
    layer = Linear(Streams([1, 2]), 3, 6)
    torch.testing.assert_close(layer.weight @ layer.weight.mT, torch.eye(3).expand(2, 3, 3))
    assert torch.equal(layer.weight[1], Linear(Streams([2]), 3, 6).weight[0])
    x = torch.randn(2, 7, 3)
    torch.testing.assert_close(layer(x), x @ layer.weight + 0.1)


def test_each_seed_infers_and_stops_as_it_would_alone():
    targets = torch.tensor([[0.0], [0.15], [0.4], [50.0], [float("nan")]])
    found, steps = Inference(max_steps=600).minimise(
        lambda c: 20 * (c - targets).square().sum(1), torch.zeros(5, 1)
    )
    for seed in range(4):
        code, losses = torch.zeros(1, requires_grad=True), []
        optimiser = torch.optim.Adam([code], 1e-3)
        while len(losses) < 10 or (
            max(losses[-10:]) - min(losses[-10:]) > 0.01 and len(losses) < 600
        ):
            optimiser.zero_grad()
            (loss := 20 * (code - targets[seed]).square().sum()).backward()
            optimiser.step()
            losses.append(loss.item())
        assert (steps[seed], found[seed].item()) == (
            len(losses),
            pytest.approx(code.item(), abs=1e-5),
        )
    assert steps[0] == steps[4] == 10 < steps[1] < steps[2] < steps[3] == 600


@pytest.mark.parametrize("sequential", [True, False])
def test_the_task_layers_written_out_gradient_is_autograds(sequential):
    setting = Setting((1, 2), 3, 5, sequential, unpredictable=(1,) if sequential else ())
    layer, random = TaskLayer(setting, 6), setting.random
    hs, ys, c = random.normal(4, 6), random.normal(4, 5), random.normal(6).requires_grad_()
    loss = setting.error(layer(hs, c), ys)
    expected = loss, *torch.autograd.grad(loss.sum(), c)
    torch.testing.assert_close(layer.slope(hs, ys)(c.detach()), expected)


def test_the_error_by_hand():
    misses = torch.tensor([[[1.0, 3], [9, 9], [2, 0]]])
    assert Setting((0,), 2, 2, True, (1,)).error(misses, 0 * misses) == 5 + 2
    assert Setting((0,), 2, 2, False).error(misses, 0 * misses) == pytest.approx(176 / 6)


def test_weights_are_found_in_lists_and_dicts():
    method = SimpleNamespace(a=[torch.nn.Linear(1, 1)], b={"c": torch.nn.Linear(1, 1, bias=False)})
    assert len(EpisodicMethod.weights(method)) == 3
