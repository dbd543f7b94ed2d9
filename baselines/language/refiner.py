from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm, scaled_dot_product_attention

from consolibench.language import LanguageMethod, Layout, Lesson, Prefix, Update


class Linear(nn.Module):
    """A linear map of (layers, n, inputs), with separate weights for each layer of the backbone."""

    def __init__(self, layers: int, inputs: int, outputs: int, scale: float = 1) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(layers, inputs, outputs) * scale / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(layers, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


@dataclass
class Refiner(LanguageMethod):
    """Rewrites the last step and the positions that it recalled, with a block for each layer.

    The cache refiner of "Why the Brain Consolidates", section 3.4: a reimplementation of
    "Bottlenecked Transformers: Periodic KV Cache Consolidation for Generalised Reasoning".
    """

    ablation = "online"

    width: PositiveInt = 64  # the size of a position's vector within a block
    mlp: PositiveInt = 256  # the hidden units of a block's MLP
    heads: PositiveInt = 4  # a block's attention heads
    k: NonNegativeInt = 32  # how many earlier positions are rewritten
    positions: Literal["attended", "random"] = "attended"  # how those k are chosen
    trained: bool = True  # otherwise its output starts at random and stays so: the null for drift
    lr: PositiveFloat = 3e-3  # the learning rate

    def setup(self, cache: Layout) -> None:
        if self.width % self.heads:
            raise ValueError("width should be a multiple of heads")
        layers, pair = cache.layers, 2 * cache.heads * cache.size
        self.read = Linear(layers, pair, self.width)
        self.qkv = Linear(layers, self.width, 3 * self.width)
        self.mix = Linear(layers, self.width, self.width)
        self.up = Linear(layers, self.width, self.mlp)
        self.down = Linear(layers, self.mlp, self.width)
        self.write = Linear(layers, self.width, pair, scale=0 if self.trained else 1)
        self.gate = nn.Parameter(torch.full((layers, 1, 1), -3.0))

    def fit(self, lesson: Lesson) -> None:
        if self.trained:
            lesson.train(self.weights(), self.rewrite, lr=self.lr)

    def rewrite(self, prefix: Prefix) -> Update:
        paid = prefix.attention[:, : prefix.start]
        merit = paid if self.positions == "attended" else torch.rand_like(paid)
        recalled = merit.topk(min(self.k, prefix.start)).indices
        positions = torch.cat([recalled, prefix.last_step], 1)

        pair = torch.cat([norm(join(cache)) for cache in prefix.at(positions)], -1)
        change = self.gate.sigmoid() * self.write(norm(self.block(self.read(pair))))
        keys, values = (split(half, prefix.keys.shape[1]) for half in change.chunk(2, -1))
        return Update(positions, keys, values)

    def block(self, x: Tensor) -> Tensor:
        """Apply a Transformer block, with no causal mask, to x (layers, n, width)."""
        q, k, v = (split(part, self.heads) for part in self.qkv(norm(x)).chunk(3, -1))
        x = x + self.mix(join(scaled_dot_product_attention(q, k, v)))
        out: Tensor = x + self.down(gelu(self.up(norm(x))))
        return out


def norm(x: Tensor) -> Tensor:
    """Apply layer normalisation with no weights. The linear map after it does the scaling."""
    return layer_norm(x, x.shape[-1:])


def split(x: Tensor, heads: int) -> Tensor:
    """Reshape (layers, n, heads × size) to (layers, heads, n, size)."""
    return x.reshape(*x.shape[:2], heads, -1).transpose(1, 2)


def join(x: Tensor) -> Tensor:
    """Reshape (layers, heads, n, size) to (layers, n, heads × size)."""
    return x.transpose(1, 2).flatten(2)
