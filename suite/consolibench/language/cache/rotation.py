"""The rotary position embedding, and which form of it a backbone applies to its keys."""

from typing import Any, Literal

import torch
from torch import Tensor

from consolibench.language.cache.kv_cache import KVCache, Text, advance

# The channels that turn together: each of the first half with its like in the second, as in
# Llama, or each even one with the next, as in Cohere.
Pairing = Literal["halves", "neighbours"]

_DISTANCE = 7  # between the two positions at which keys are compared
_TOLERANCE = 0.05  # of a layer's keys' norm. Rounding to bfloat16 is ten times less.


def rotated(keys: Tensor, angles: Tensor, pairing: Pairing) -> Tensor:
    """Turn a pair of channels of `keys` (…, size) by each angle, and leave any further channels."""
    pairs, cos, sin = angles.shape[-1], angles.cos(), angles.sin()
    turning, rest = keys[..., : 2 * pairs], keys[..., 2 * pairs :]
    if pairing == "halves":
        x, y = turning[..., :pairs], turning[..., pairs:]
        return torch.cat([x * cos - y * sin, y * cos + x * sin, rest], -1)
    x, y = turning[..., 0::2], turning[..., 1::2]
    interleaved = torch.stack([x * cos - y * sin, y * cos + x * sin], -1).flatten(-2)
    return torch.cat([interleaved, rest], -1)


@torch.no_grad()
def find_pairing(model: Any, frequencies: Tensor, token: int) -> Pairing | None:
    """Return the pairing with which `rotated` moves the keys of every layer, if there is one.

    A token that is read alone attends only to itself. So at two positions its keys differ, in every
    layer, by nothing but the rotation.
    """
    if not len(frequencies):
        return "halves"  # there is nothing to turn
    first, later = (_keys_at(model, token, position) for position in (0, _DISTANCE))
    pairings: list[Pairing] = ["halves", "neighbours"]
    for pairing in pairings:
        error = rotated(first, _DISTANCE * frequencies, pairing) - later
        if (error.flatten(1).norm(dim=1) <= _TOLERANCE * later.flatten(1).norm(dim=1)).all():
            return pairing
    return None


def _keys_at(model: Any, token: int, position: int) -> Tensor:
    """Return the keys (layers, heads, 1, size) of a token that is read with an empty cache."""
    cache = KVCache([Text(0, tokens=[token] * position)])
    advance(model, [cache], {0: [token]}, torch.tensor([0]))
    return cache.of_step("keys")[0].float()
