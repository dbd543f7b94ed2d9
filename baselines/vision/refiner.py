from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from consolibench.vision import Memory, Recall, VisionMethod, train


class Step(nn.Module):
    """z ← z + tanh(γ) f(z). The gate γ starts at 0, so an untrained step changes nothing."""

    def __init__(self, d: int, hidden: int) -> None:
        super().__init__()
        self.f = nn.Sequential(
            nn.LayerNorm(d), nn.Linear(d, hidden), nn.ReLU(), nn.Linear(hidden, d)
        )
        self.gamma = nn.Parameter(torch.zeros(()))

    def forward(self, z: Tensor) -> Tensor:
        return torch.addcmul(z, self.gamma.tanh(), self.f(z))


@dataclass
class Refiner(VisionMethod):
    """Applies a small residual network to a trace several times, before it is classified.

    Each step is z ← z + tanh(γ) f(z). The classifier, which has learned from part A of the training
    data, stays frozen. γ and f learn on part B to lower its cross-entropy after the last step.

    The fixed refiner of "Why the Brain Consolidates", Appendix B.2 and Eq. 15.
    """

    labels = "all"
    ablation = "online"

    steps: Annotated[int, Field(ge=1, le=64)] = 3  # T, the number of steps
    hidden: PositiveInt = 256  # the width of f
    noise: NonNegativeFloat = 0.05  # the SD of the noise on z₀ in training
    contraction: NonNegativeFloat = 0.0  # λ, the penalty on the size of a step
    smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.05  # of the labels in training
    epochs: PositiveInt = 20  # passes over the training data
    lr: PositiveFloat = 5e-4  # the learning rate

    def fit(self, memory: Memory) -> None:
        self.readout = memory.readout
        psi = self.build(memory.latent)
        train(
            psi, memory.b, memory.validation, self.loss, epochs=self.epochs, lr=self.lr, patience=6
        )

    def build(self, d: int) -> nn.Module:
        """Create the networks for traces of size `d`, and return those that are trained."""
        self.step = Step(d, self.hidden)
        return self.step

    def refine(self, z: Tensor) -> Tensor:
        """Refine traces (rows, d), and return z₀ … z_T as (T + 1, rows, d)."""
        zs = [z]
        for _ in range(self.steps):
            zs.append(self.step(zs[-1]))
        return torch.stack(zs)

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        zs = self.refine(z + self.noise * torch.randn_like(z) if self.step.training else z)
        loss = self.task_loss(zs, y)
        if self.contraction:
            loss = loss + self.contraction * zs.diff(dim=0).square().sum(-1).mean()
        return loss

    def task_loss(self, zs: Tensor, y: Tensor) -> Tensor:
        return cross_entropy(self.readout(zs[-1]), y, label_smoothing=self.smoothing)

    def recall(self, traces: Tensor) -> Recall:
        zs = self.refine(traces)
        return Recall(list(zs), list(self.readout(zs).softmax(-1)))
