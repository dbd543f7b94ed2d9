from dataclasses import dataclass
from typing import Annotated

import torch
from consolibench.baselines.episodic.em import Em
from pydantic import Field, PositiveFloat
from torch import Tensor

from consolibench.episodic import Setting


@dataclass
class Schema(Em):
    """Consolidates its episodes into one linear map from what it observes to a task code.

    Where `em` retrieves the code of the nearest episode, this fits a ridge regression to all of
    them, and so can propose a code for a task that it has never met.
    """

    ablation = "em"

    ridge: PositiveFloat = 0.01  # the penalty on the size of the map
    retention: Annotated[float, Field(gt=0, le=1)] = 0.9  # of older tasks, as each new one comes

    def setup(self, setting: Setting) -> None:
        super().setup(setting)
        seeds, features = len(self.c), setting.outputs if setting.sequential else setting.inputs
        self.prior = self.c  # the regression is on the change from this
        self.latest = torch.zeros(seeds, 1, features + 1), torch.zeros_like(self.c[:, None])
        self.moments = torch.zeros(seeds, features + 1, features + 1 + self.c.shape[1])

    def gist(self) -> Tensor:
        """(seeds, 1, features + 1): a sequence's cue, or the mean of y·x over the first trials."""
        x, y = self.keys.tensor_split([self.setting.inputs], -1)
        features = (y if self.setting.sequential else y * x).mean(1, keepdim=True)
        return torch.cat([features, torch.ones_like(features[..., :1])], -1)

    def with_latest(self) -> Tensor:
        """ΦᵀΦ beside ΦᵀC."""
        return self.retention * self.moments + self.latest[0].mT @ torch.cat(self.latest, -1)

    def retrieve(self) -> Tensor:
        gist = self.gist()
        gram, cross = self.with_latest().tensor_split([gist.shape[-1]], -1)
        weights: Tensor = torch.linalg.solve(gram + self.ridge * torch.eye(gist.shape[-1]), cross)
        return self.prior + (gist @ weights)[:, 0]

    def store(self) -> None:
        # A run of episodes with one gist counts once, with its last code.
        gist = self.gist()
        is_new = (gist != self.latest[0]).any(-1, keepdim=True)
        self.moments = self.with_latest().where(is_new, self.moments)
        self.latest = gist, (self.c - self.prior)[:, None]
