from dataclasses import dataclass

import torch
from consolibench.baselines.continual.finetune import Finetune
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector

from consolibench.continual import Day, pack, unpack

_FISHER_FLOOR = 1e-4  # the least F that is stored, as a share of its mean


@dataclass
class EWC(Finetune):
    """Keeps weights θ* and their diagonal Fisher information F, and pays λ/2 Σ F (θ − θ*)².

    "Overcoming catastrophic forgetting in neural networks", in the online form of "Progress &
    Compress", which sums F over the days. It has finetune's labels trick.
    """

    keeps = "weights"
    ablation = {"strength": 0}

    lr: PositiveFloat = 3e-3
    strength: NonNegativeFloat = 10.0  # λ, how firmly the weights are held to the earlier ones
    samples: PositiveInt = 200  # examples that F is estimated from

    spare_bits_per_weight = 4  # for log F

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        self.anchor = parameters_to_vector(self.network(memory).parameters()).detach()  # θ*
        self.fisher = unpack(memory["F"]).exp() if memory else torch.zeros_like(self.anchor)
        self.net = self.network(memory, day.inputs)
        self.learn(day.inputs, day)

        fisher = self.fisher + self.fisher_of(day)
        log_fisher = fisher.maximum(_FISHER_FLOOR * fisher.mean() + 1e-30).log()
        return self.weights() | {"F": pack(log_fisher, self.spare_bits_per_weight)}

    def loss(self, x: Tensor, y: Tensor, day: Day) -> Tensor:
        moved = parameters_to_vector(self.net.parameters()) - self.anchor
        today = cross_entropy(self.competing(self.net(x), day), y)
        return today + self.strength / 2 * self.fisher @ moved.square()

    def fisher_of(self, day: Day) -> Tensor:
        """Return F = Σ_y p(y|x) (∂ log p(y|x) / ∂θ)², as a mean over a sample of today's x.

        For a linear layer z = W a + b, an example's gradient in W is the outer product of its
        gradient in z with a. So one backward pass for each y gives those of all examples.
        """
        x = day.inputs[torch.randperm(len(day.inputs))[: self.samples]]
        layer_inputs, layer_outputs = [], []
        for layer in self.net:
            a, x = x, layer(x)
            if isinstance(layer, nn.Linear):
                layer_inputs.append(a.detach())
                layer_outputs.append(x)
        log_p = self.competing(x, day).log_softmax(-1)

        fisher = torch.zeros_like(self.anchor)
        for y in self.competitors(day):
            p = log_p[:, y, None].detach().exp()
            gradients = torch.autograd.grad(log_p[:, y].sum(), layer_outputs, retain_graph=True)
            parts = []
            for a, gradient in zip(layer_inputs, gradients, strict=True):
                squares = p * gradient.square()
                parts += [(squares.T @ a.square()).flatten(), squares.sum(0)]  # of W, and of b
            fisher += torch.cat(parts)
        return fisher / len(log_p)
