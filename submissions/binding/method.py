from dataclasses import dataclass

import torch
from pydantic import PositiveFloat
from torch import nn

from consolibench.language import LanguageMethod, Layout, Lesson, Prefix, Update


@dataclass
class Binding(LanguageMethod):
    """Binds into each line's values the gist of what that line recalled.

    The gist is the mean of the earlier values, weighted by the attention that the line paid them.
    It learns two numbers for each channel: how much of the gist to add, and of the line to let go.
    """

    ablation = "online"

    lr: PositiveFloat = 0.02  # the learning rate

    def setup(self, cache: Layout) -> None:
        self.bind = nn.Parameter(torch.zeros(cache.layers, cache.heads, 1, cache.size))
        self.fade = nn.Parameter(torch.zeros_like(self.bind))

    def fit(self, lesson: Lesson) -> None:
        lesson.train(self.weights(), self.rewrite, lr=self.lr)

    def rewrite(self, prefix: Prefix) -> Update:
        # Position 0 draws much of the attention, and holds none of the text.
        earlier = slice(1, max(1, prefix.start))
        paid = prefix.attention[:, None, None, earlier]
        gist = paid @ prefix.values[:, :, earlier] / paid.sum(-1, keepdim=True).clamp(1e-6)
        _, values = prefix.at(prefix.last_step)
        return Update(prefix.last_step, values=self.bind * gist - self.fade * values)
