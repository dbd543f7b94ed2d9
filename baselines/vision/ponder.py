from dataclasses import dataclass
from typing import Annotated

import torch
from consolibench.baselines.vision.refiner import Refiner
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from consolibench.vision import Recall

TINY = 1e-8


def halting(p: Tensor) -> Tensor:
    """Turn halting probabilities p (steps, …) into q(t) = p_t ∏_{i<t} (1 − p_i), of the same shape.

    The last step takes the probability that is left.
    """
    one = torch.ones_like(p[:1])
    return torch.cat([p[:-1], one]) * torch.cat([one, (1 - p[:-1]).cumprod(0)])


@dataclass
class Ponder(Refiner):
    """The refiner, with a learned probability of stopping after each step.

    It predicts Σ_t q(t) softmax(readout(z_t)), where q(t) is the chance of stopping at step t. The
    loss adds β KL(q ‖ a geometric prior). At step t it answers as if t were the last step allowed.

    The adaptive refiner of "Why the Brain Consolidates", Appendix B.2, after "PonderNet: Learning
    to Ponder".
    """

    prior: Annotated[float, Field(gt=0, lt=1)] = 0.3  # λ, the geometric prior's rate of halting
    beta: NonNegativeFloat = 0.01  # the weight of KL(q ‖ prior)

    def build(self, d: int) -> nn.Module:
        self.halt = nn.Sequential(nn.LayerNorm(d), nn.Linear(d, 1), nn.Sigmoid())
        return nn.ModuleList([super().build(d), self.halt])

    def mixture(self, zs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the q-weighted prediction (rows, classes) of z₁ … z_T, and q (T, rows, 1)."""
        q = halting(self.halt(zs[1:]))
        return (q * self.readout(zs[1:]).softmax(-1)).sum(0), q

    def task_loss(self, zs: Tensor, y: Tensor) -> Tensor:
        mixture, q = self.mixture(zs)
        prior = halting(torch.full_like(q, self.prior))
        kl = (q * (q.clamp(TINY).log() - prior.clamp(TINY).log())).sum(0).mean()
        error = cross_entropy(mixture.clamp(TINY).log(), y, label_smoothing=self.smoothing)
        return error + self.beta * kl

    def recall(self, traces: Tensor) -> Recall:
        zs, steps = self.refine(traces), torch.arange(1, self.steps + 1)
        mixtures, qs = zip(*(self.mixture(zs[: t + 1]) for t in steps), strict=True)
        probabilities = [self.readout(traces).softmax(-1), *mixtures]
        return Recall(list(zs), probabilities, {"halting_step": qs[-1][..., 0].T @ steps.float()})
