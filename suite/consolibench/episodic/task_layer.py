"""The output layer that a task code gates."""

import torch
from torch import Tensor, nn

from consolibench.episodic.contract import Setting
from consolibench.episodic.inference import Slope
from consolibench.episodic.stacked import Linear


class TaskLayer(nn.Module):
    """y = W (h ∘ tanh c) + b. Trials have the targets ±1, so there y goes through a tanh."""

    def __init__(self, setting: Setting, units: int) -> None:
        super().__init__()
        self.setting, self.readout = setting, Linear(setting.random, units, setting.outputs)

    def forward(self, hs: Tensor, c: Tensor) -> Tensor:
        """Outputs (seeds, steps, outputs), from hs (seeds, steps, units) and c (seeds, units)."""
        y: Tensor = self.readout(hs * c.tanh()[:, None])
        return y if self.setting.sequential else y.tanh()

    def slope(self, hs: Tensor, ys: Tensor) -> Slope:
        """`setting.error` and its gradient as a function of c, for `Inference.descend`.

        On tensors this small, the chain rule written out is several times faster than autograd.
        """
        layer = hs.detach(), self.readout.weight.detach(), self.readout.bias.detach()
        shares = self.setting.shares(hs.shape[1])
        return (_linear_slope if self.setting.sequential else _tanh_slope)(*layer, ys, shares)


def _linear_slope(hs: Tensor, weight: Tensor, bias: Tensor, ys: Tensor, shares: Tensor) -> Slope:
    """The error is g·Ag/2 + b·g + e in the gate g = tanh c, so the steps are summed only once."""
    misses, weighted, one = bias - ys, 2 * shares * hs, torch.ones(())
    a = weighted.mT.bmm(hs).mul_(weight.bmm(weight.mT))
    b = misses.bmm(weight.mT).mul_(weighted).sum(1)
    e = (misses.square() * shares).sum((1, 2))

    def at(c: Tensor) -> tuple[Tensor, Tensor]:
        gate = c.tanh()
        pull = gate.unsqueeze(1).bmm(a).squeeze_(1).add_(b)
        loss = e.add((pull + b).mul_(gate).sum(1), alpha=0.5)
        return loss, pull.mul_(one.addcmul(gate, gate, value=-1))

    return at


def _tanh_slope(hs: Tensor, weight: Tensor, bias: Tensor, ys: Tensor, shares: Tensor) -> Slope:
    back, one = (2 * weight.mT).contiguous(), torch.ones(())

    def at(c: Tensor) -> tuple[Tensor, Tensor]:
        gate = c.tanh()
        y = torch.baddbmm(bias, hs * gate.unsqueeze(1), weight).tanh_()
        errors = y - ys
        pull = errors * shares
        loss = errors.mul_(pull).sum((1, 2))
        pull *= one.addcmul(y, y, value=-1)
        return loss, pull.bmm(back).mul_(hs).sum(1).mul_(one.addcmul(gate, gate, value=-1))

    return at
