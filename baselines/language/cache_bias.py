from dataclasses import dataclass

import torch
from pydantic import PositiveFloat
from torch import nn

from consolibench.language import LanguageMethod, Layout, Lesson, Prefix, Update


@dataclass
class CacheBias(LanguageMethod):
    """Adds one learned vector for each layer to the values: all that a global update can do."""

    ablation = "online"

    lr: PositiveFloat = 3e-3  # the learning rate

    def setup(self, cache: Layout) -> None:
        self.bias = nn.Parameter(torch.zeros(cache.layers, cache.heads, 1, cache.size))

    def fit(self, lesson: Lesson) -> None:
        lesson.train(self.weights(), self.rewrite, lr=self.lr)

    def rewrite(self, prefix: Prefix) -> Update:
        return Update(prefix.last_step, values=self.bias)
