from dataclasses import dataclass

import torch
from pydantic import PositiveFloat
from torch import Tensor

from consolibench.episodic import Context, EpisodicMethod, Setting, bayes_point


@dataclass
class Episodes(EpisodicMethod):
    """Stores a linear classifier for each training block, and never merges or revises them.

    For a new block, it regresses the first observations' labels on the stored classifiers' outputs.
    """

    world = "ring"
    role = "control"

    noise: PositiveFloat = 1e-4  # that each regression allows for; see `bayes_point`

    def setup(self, setting: Setting) -> None:
        self.stored: list[Tensor] = []  # each (seeds, inputs, 1)
        self.basis = torch.eye(setting.inputs).repeat(len(setting.seeds), 1, 1)

    def begin(self, context: Context) -> None:
        self.support, self.w = context.support, torch.zeros_like(self.basis[..., :1])
        self.signed: list[Tensor] = []  # y·x, which is all that a fit depends on

    def predict(self, x: Tensor) -> Tensor:
        return (x[:, None] @ self.w).tanh()[:, 0]

    def observe(self, x: Tensor, y: Tensor) -> None:
        self.signed.append(y * x)
        if len(self.signed) == self.support:
            self.w = self.infer(torch.stack(self.signed, 1))

    def end(self) -> None:
        if not self.frozen:
            w = bayes_point(torch.stack(self.signed, 1), self.noise)
            self.store(w / w.norm(dim=1, keepdim=True))

    def infer(self, signed: Tensor) -> Tensor:
        """Fit a classifier (seeds, inputs, 1) to the support, as a mix of the basis's columns."""
        return self.basis @ bayes_point(signed @ self.basis, self.noise)

    def store(self, w: Tensor) -> None:
        """Keep a block's classifier (seeds, inputs, 1), which has unit length."""
        self.stored.append(w)
        self.basis = torch.cat(self.stored, -1) / len(self.stored) ** 0.5

    def weights(self) -> list[Tensor]:
        return [self.basis]

    def representation(self) -> Tensor:
        return self.w[..., 0]
