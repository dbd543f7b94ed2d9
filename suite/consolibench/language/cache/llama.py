"""A Llama's forward pass over packed tokens, in fewer calls than transformers makes.

The steps of a text are short, so each call of torch costs about as much as its arithmetic. This
gives the numbers of transformers' own pass, up to rounding, which each backbone is checked for.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import rms_norm

# Takes a layer's number, and its scaled queries, its keys and its values, each (tokens, heads,
# size). Returns the attention's output in the shape of the queries.
Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]


def llama_logits(
    model: Any, tokens: Tensor, positions: Tensor, attend: Attend, keep: Tensor
) -> Tensor:
    """Read `tokens` at their `positions`, and return the logits of those that `keep` indexes."""
    body = model.model
    x = body.embed_tokens(tokens)
    cos, sin = (part[0, :, None] for part in body.rotary_emb(x, positions[None]))
    half = cos.shape[2] // 2
    sin = torch.cat([-sin[..., :half], sin[..., half:]], 2)

    def by_head(projected: Tensor) -> Tensor:
        return projected.view(len(tokens), -1, 2 * half)

    def rotated(heads: Tensor) -> Tensor:
        return torch.addcmul(heads * cos, heads.roll(half, 2), sin)

    for number, layer in enumerate(body.layers, 1):
        attention, normed = layer.self_attn, _normed(x, layer.input_layernorm)
        query = rotated(by_head(attention.q_proj(normed))) * attention.scaling
        key, value = rotated(by_head(attention.k_proj(normed))), by_head(attention.v_proj(normed))
        attended = attend(attention.layer_idx, query, key, value).flatten(1)
        if number == len(body.layers):  # the other tokens have left all they need to in the cache
            x, attended = x.index_select(0, keep), attended.index_select(0, keep)
        x = x + attention.o_proj(attended)
        x = x + layer.mlp(_normed(x, layer.post_attention_layernorm))
    logits: Tensor = model.lm_head(_normed(x, body.norm))
    return logits


def _normed(x: Tensor, norm: Any) -> Tensor:
    return rms_norm(x, x.shape[1:], norm.weight, norm.variance_epsilon)
