from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from consolibench.vision import Memory, Recall, VisionMethod


@dataclass
class Vib(VisionMethod):
    """Trains the classifier behind a variational information bottleneck, with no consolidation.

    A trace z gives a Gaussian q(u|z). In training the classifier reads a sample u, and the loss
    adds β KL(q(u|z) ‖ N(0, I)). At test it reads the mean.

    From "Deep Variational Information Bottleneck". Extended Data Figure 1 of "Why the Brain
    Consolidates" sweeps beta from 1e-4 to 4.
    """

    ablation: ClassVar[str | None] = "online"

    beta: NonNegativeFloat = 1e-3  # the weight of KL(q(u|z) ‖ N(0, I))
    labels: Literal["A", "all"] = "A"  # train on part A of the data, or on all of it

    def fit(self, memory: Memory) -> None:
        d = memory.latent
        self.posterior = nn.Sequential(nn.LayerNorm(d), nn.Linear(d, 2 * d))
        self.readout = memory.new_readout()
        networks = nn.ModuleList([self.posterior, self.readout])
        memory.train_readout(networks, memory.labelled, self.loss)

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        mean, log_variance = self.posterior(z).chunk(2, dim=-1)
        u = mean + (log_variance / 2).exp() * torch.randn_like(mean) * self.posterior.training
        kl: Tensor = (mean**2 + log_variance.exp() - log_variance - 1).sum(-1).mean() / 2
        return cross_entropy(self.readout(u), y) + self.beta * kl

    def recall(self, traces: Tensor) -> Recall:
        mean, _ = self.posterior(traces).chunk(2, dim=-1)
        return Recall([traces], [self.readout(mean).softmax(-1)])
