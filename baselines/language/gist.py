from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm

from consolibench.language import Cache, LanguageMethod, Layout, Lesson, Slots

KINDS = 4  # of slot, each with weights of its own; a step's slots take them in turn
PLACES = 32  # the most tokens in a step
PLACE_GAIN = 30  # a single weight moves its logit far more slowly than a whole row does


@dataclass
class Gist(LanguageMethod):
    """Learns to write each step into the slots that it adds to the budget. Earlier slots stay.

    A slot's key and its value are each a learned mix of the step's tokens, which a small MLP then
    corrects.
    """

    ablation = {"trained": False}

    width: PositiveInt = 128  # of each layer's MLP
    sinks: NonNegativeInt = 1  # first tokens, left as they are: idle heads attend to them
    start: Literal["last", "mean"] = "last"  # what a slot is, untrained, of its part of the step
    trained: bool = True  # otherwise it keeps its first weights
    lr: PositiveFloat = 3e-3  # the learning rate

    def setup(self, cache: Layout) -> None:
        layers, mixes, pair = cache.layers, 2 * cache.heads, 2 * cache.heads * cache.size
        self.by_place = nn.Parameter(torch.zeros(layers, mixes, KINDS, PLACES))
        self.by_content = nn.Parameter(torch.zeros(layers, pair, mixes * KINDS))
        self.up = nn.Parameter(torch.randn(layers, pair, self.width) / pair**0.5)
        self.kind = nn.Parameter(torch.zeros(layers, KINDS, self.width))
        self.down = nn.Parameter(torch.zeros(layers, self.width, pair))

    def fit(self, lesson: Lesson) -> None:
        if self.trained:
            lesson.train(self.weights(), self.compress, lr=self.lr)

    def compress(self, cache: Cache, slots: int) -> Slots:
        length = cache.keys.shape[3]
        old = length - cache.tokens.shape[1] if cache.start else min(self.sinks, slots)
        n = length - old
        if (new := slots - old) in (0, n):  # room for none of the step's tokens, or for all
            return cache.top(-cache.positions.float(), slots)
        # With the rotation undone, a line looks the same wherever in the text it stands.
        keys = cache.moved(cache.keys[..., old:, :], -cache.start)
        step = torch.cat([keys, cache.values[..., old:, :]], 2).detach()
        centres = (torch.arange(new) + 0.5) * n / new - 0.5
        if self.start == "last":
            centres = (torch.arange(1, new + 1) * n // new - 1).float()
        keys, values = self.write(step, centres).chunk(2, 2)
        positions = cache.positions[..., [*range(old), *(old + centres.round().long()).tolist()]]
        return Slots(
            torch.cat([cache.keys[..., :old, :], cache.moved(keys, cache.start)], 3),
            torch.cat([cache.values[..., :old, :], values], 3),
            positions,
        )

    def write(self, step: Tensor, centres: Tensor) -> Tensor:
        """Turn (batch, layers, 2 × heads, n, size) into that shape with a slot for each centre."""
        n, kinds = step.shape[3], torch.arange(len(centres)) % KINDS
        sharpness = 2.5 if self.start == "last" else len(centres) / n
        nearness = -(((torch.arange(n) - centres[:, None]) * sharpness) ** 2)
        by_content = torch.unflatten(linear(features(step), self.by_content), 3, (-1, KINDS))
        learned = by_content.permute(0, 1, 3, 4, 2) + PLACE_GAIN * self.by_place[..., -n:]
        mixed = (nearness.to(step) + learned[..., kinds, :]).softmax(-1) @ step
        hidden = gelu(linear(features(mixed), self.up) + self.kind[:, kinds])
        change = torch.unflatten(linear(hidden, self.down), 3, (step.shape[2], -1))
        return mixed + change.transpose(2, 3)


def features(x: Tensor) -> Tensor:
    """Normalise each head of (batch, layers, heads, n, size), and join them on the last axis."""
    return layer_norm(x, x.shape[-1:]).transpose(2, 3).flatten(3)


def linear(x: Tensor, weight: Tensor) -> Tensor:
    """Map (batch, layers, n, inputs) with each layer's own weight (layers, inputs, outputs)."""
    return torch.einsum("blni,lio->blno", x, weight)
