from dataclasses import dataclass

import torch
from consolibench.baselines.continual._training import batches, minimise
from consolibench.baselines.continual.er import ER
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from consolibench.continual import Day, generators_kept


class Refiner(nn.Module):
    """Takes T steps of z ← z + tanh(γ) f(z). The gate γ starts at 0, and so changes nothing."""

    def __init__(self, d: int, hidden: int, steps: int) -> None:
        super().__init__()
        self.f = nn.Sequential(
            nn.LayerNorm(d), nn.Linear(d, hidden), nn.ReLU(), nn.Linear(hidden, d)
        )
        self.gamma = nn.Parameter(torch.zeros(()))
        self.steps = steps

    def forward(self, inputs: Tensor) -> Tensor:
        z = inputs.flatten(1)
        for _ in range(self.steps):
            z = z + self.gamma.tanh() * self.f(z)
        return z.view_as(inputs)


@dataclass
class RefinedReplay(ER):
    """Experience replay of examples that were refined before they were stored.

    The refiner is that of "Why the Brain Consolidates", Eq. 15. Each night a new one is trained
    through the frozen network, on the day's validation split, which the network has not seen. It is
    then thrown away, so it costs no bytes.
    """

    keeps = "mix"
    ablation = {"refinements": 0}

    refinements: NonNegativeInt = 1  # T, how many times an example is refined
    refiner_hidden: PositiveInt = 128  # the refiner's hidden units
    refiner_steps: PositiveInt = 50  # the refiner's training steps each night
    refiner_lr: PositiveFloat = 1e-3  # the refiner's learning rate
    contraction: NonNegativeFloat = 10.0  # λ, the penalty on a change, in units of the variance

    def to_store(self, day: Day) -> Tensor:
        inputs = self.store.at_resolution(day.inputs)
        z, y = self.store.at_resolution(day.validation[0]), day.validation[1]
        has_variance = bool((inputs != inputs[0]).any())  # which is the unit of the penalty
        if not (self.refinements and len(y) and has_variance):
            return inputs
        with generators_kept():  # so the store draws the same rows as in the ablation
            psi = Refiner(inputs[0].numel(), self.refiner_hidden, self.refinements)
            order, variance = batches(len(y), self.batch), inputs.var(0).mean()
            self.net.requires_grad_(False)

            def loss() -> Tensor:
                rows = next(order)
                refined = psi(z[rows])
                logits = self.competing(self.net(refined), day)
                change: Tensor = (refined - z[rows]).square().mean() / variance
                return cross_entropy(logits, y[rows]) + self.contraction * change

            minimise(psi, loss, self.refiner_steps, self.refiner_lr)
        stored: Tensor = psi.requires_grad_(False)(inputs)
        return stored.clamp(0, 1) if stored.ndim == 4 else stored
