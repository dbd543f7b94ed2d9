from dataclasses import dataclass

import torch
from torch import nn

from consolibench.language import Cache, LanguageMethod, Layout, Lesson, Slots


@dataclass
class Scaled(LanguageMethod):
    """Uses every documented part of the contract under a cache budget."""

    ablation = "keydiff"

    lr: float = 0.01

    def setup(self, cache: Layout):
        self.scale = nn.Parameter(torch.ones(cache.layers, cache.heads, 1, cache.size))

    def fit(self, lesson: Lesson):
        assert 0 < lesson.keep <= 1
        lesson.train(self.weights(), self.compress, lr=self.lr)

    def compress(self, cache: Cache, slots: int) -> Slots:
        assert cache.tokens.shape[1] == cache.queries.shape[4] and cache.start >= 0
        assert cache.moved(cache.keys, -cache.start).shape == cache.keys.shape
        seen = cache.carry + cache.attention.sum(3).detach()[..., None]
        kept = cache.top(seen[..., 0], slots, carry=seen)
        return Slots(kept.keys, kept.values * self.scale, kept.positions, kept.carry)
