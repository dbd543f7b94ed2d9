from dataclasses import dataclass

import torch
from torch import nn

from consolibench.language import LanguageMethod, Layout, Lesson, Prefix, Update


@dataclass
class Fade(LanguageMethod):
    """Uses every documented part of the language contract."""

    lr: float = 0.01

    def setup(self, cache: Layout):
        self.rate = nn.Parameter(torch.zeros(cache.layers, cache.heads, 1, cache.size))

    def fit(self, lesson: Lesson):
        assert len(lesson.examples) > 0
        assert lesson.backbone.tokenizer.eos_token_id == lesson.backbone.model.config.eos_token_id
        lesson.train(weights=self.weights(), rewrite=self.rewrite, lr=self.lr)

    def rewrite(self, prefix: Prefix):
        assert prefix.keys.shape == prefix.values.shape
        assert prefix.start < len(prefix.tokens) == prefix.attention.shape[1]
        lines = torch.ones(()) if prefix.carry is None else prefix.carry + 1
        _, values = prefix.at(prefix.last_step)
        change = -self.rate * values / lines
        return Update(positions=prefix.last_step, keys=None, values=change, carry=lines)
