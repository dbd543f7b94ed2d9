"""Searches for the most slots that fit into a number of bytes."""

from bisect import bisect_right

import torch
from torch import Tensor

from consolibench.language.cache.rewrites import Layout
from consolibench.language.documents.encoding import head_bytes
from consolibench.language.documents.task import Spread


def even_bytes(slots: int, layout: Layout, bits: int | Tensor, *, bias: bool = False) -> int:
    """Return the length of an encoding in which every head has so many slots."""
    counts = torch.full((layout.layers, layout.heads), slots, device="cpu")
    depths = bits.cpu() if isinstance(bits, Tensor) else bits
    return int(head_bytes(counts, depths, layout.size, bias=bias).sum())


def even_slots(
    budget: int, layout: Layout, length: int, bits: int | Tensor, *, bias: bool = False
) -> int:
    """Return the most slots, up to `length`, that every head can have within the budget."""
    counts = range(1, length + 1)
    return bisect_right(counts, budget, key=lambda n: even_bytes(n, layout, bits, bias=bias))


def best_that_fit(
    scores: Tensor, budget: int, size: int, bits: int | Tensor, spread: Spread, *, bias: bool
) -> Tensor:
    """Return which slots (layers, heads, slots) to keep: the best by `scores` that fit.

    Each head's first slot comes before all others. Of two that tie, the later one stays.
    """
    layers, heads, _ = scores.shape
    scores = scores.float().clone()
    scores[..., 0] = torch.inf
    by_place = scores.mT  # in this order, ties go to all heads in turn
    if spread == "layer":
        by_place = _ranks(by_place.reshape(layers, -1)).view(layers, -1, heads)
    by_place = by_place.transpose(0, 1)
    turn = by_place.numel() - 1 - _ranks(by_place.flatten())
    turn = turn.view(-1, layers, heads).permute(1, 2, 0).clone()
    turn[..., 0] = -1
    # What a slot costs depends on how many its head has by then: each 64th brings new scales.
    depths = bits.to(turn.device)[..., None] if isinstance(bits, Tensor) else bits
    before = _ranks(turn)
    sizes = [head_bytes(count, depths, size, bias=bias) for count in (before, before + 1)]
    order = turn.flatten().argsort(stable=True)
    spent = sizes[0][..., 0].sum() + (sizes[1] - sizes[0]).flatten()[order].cumsum(0)
    return (spent <= budget)[order.argsort()].view(scores.shape)


def _ranks(scores: Tensor) -> Tensor:
    """Return the place of each score on the last axis, from the least. Ties keep their order."""
    return scores.argsort(stable=True).argsort()
