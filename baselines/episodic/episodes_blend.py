from dataclasses import dataclass

import torch
from consolibench.baselines.episodic.episodes import Episodes
from pydantic import PositiveFloat
from torch import Tensor
from torch.nn.functional import logsigmoid


@dataclass
class EpisodesBlend(Episodes):
    """Averages the classifiers that `episodes` stores, each by the likelihood of the support."""

    sharpness: PositiveFloat = 1.0  # a large one recalls only the best, which suits trained tasks

    def infer(self, signed: Tensor) -> Tensor:
        if not self.stored:
            return super().infer(signed)
        stored = torch.cat(self.stored, -1)
        log_likelihoods = logsigmoid(self.sharpness * signed @ stored).sum(1)
        return stored @ log_likelihoods.softmax(-1)[..., None]
