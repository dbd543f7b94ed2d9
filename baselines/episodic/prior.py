from dataclasses import dataclass
from typing import ClassVar

import torch
from consolibench.baselines.episodic.episodes import Episodes
from pydantic import NonNegativeInt
from torch import Tensor

from consolibench.episodic import Setting


@dataclass
class Prior(Episodes):
    """Consolidates the blocks' classifiers into a Gaussian prior on their principal axes.

    It keeps no episode, only the classifiers' second moments. The lesser axes hold the errors of
    single episodes, and are dropped: with all of them, it would answer as `episodes` does.
    """

    role = "entry"
    ablation: ClassVar[dict[str, int]] = {"axes": 0}

    axes: NonNegativeInt = 2  # with 0, the prior stays the same in all directions

    def setup(self, setting: Setting) -> None:
        super().setup(setting)
        self.moments, self.blocks = torch.zeros_like(self.basis), 0

    def store(self, w: Tensor) -> None:
        self.blocks += 1
        self.moments = self.moments.lerp(w @ w.mT, 1 / self.blocks)
        if self.axes:
            directions, variances, _ = torch.linalg.svd(self.moments)
            self.basis = (directions * variances.sqrt()[:, None])[..., : self.axes]
