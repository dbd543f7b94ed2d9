from dataclasses import dataclass

import torch
from pydantic import PositiveFloat
from torch import Tensor

from consolibench.episodic import Context, EpisodicMethod, Setting

CUE_SHARE = 7  # a token has seven units for each bit of the cue, and the cue's come first
SCORED_STEP = 2  # from s1 to s2
REFIT_EVERY = 20  # sequences


@dataclass
class Ridge(EpisodicMethod):
    """Ridge regression of s2 on cue × s1 features: the world solved by one who knows its form."""

    world = "compositional"
    role = "reference"

    penalty: PositiveFloat = 1e-3  # on the squared size of the weights

    def setup(self, setting: Setting) -> None:
        seeds, self.bits = len(setting.seeds), setting.inputs // CUE_SHARE
        size = (1 + self.bits) * setting.inputs
        self.gram = self.penalty * torch.eye(size, dtype=torch.float64).repeat(seeds, 1, 1)
        self.moments = torch.zeros(seeds, size, setting.outputs, dtype=torch.float64)
        self.w, self.seen = self.moments.clone(), 0

    def begin(self, context: Context) -> None:
        self.step, self.cue = 0, torch.zeros(len(self.w), self.bits)

    def features(self, x: Tensor) -> Tensor:
        """Return the products of (1, cue) with x (seeds, inputs), as (seeds, 1, features)."""
        factors = torch.cat([torch.ones(len(x), 1), self.cue], 1)
        return (factors[:, :, None] * x[:, None]).flatten(1)[:, None].double()

    def predict(self, x: Tensor) -> Tensor:
        return (
            (self.features(x) @ self.w)[:, 0] if self.step == SCORED_STEP else torch.zeros_like(x)
        )

    def observe(self, x: Tensor, y: Tensor) -> None:
        if self.step == 0:
            self.cue = y[:, : self.bits]
        if self.step == SCORED_STEP and not self.frozen:
            features, self.seen = self.features(x), self.seen + 1
            self.gram.addcmul_(features.mT, features)
            self.moments.addcmul_(features.mT, y[:, None])
            if self.seen % REFIT_EVERY == 0:
                self.w = torch.linalg.solve(self.gram, self.moments)
        self.step += 1

    def weights(self) -> list[Tensor]:
        return [self.w]
