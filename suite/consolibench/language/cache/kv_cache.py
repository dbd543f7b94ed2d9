"""The cache of keys and values, and the attention function that works on such caches.

Texts whose caches have one shape share a `KVCache`, and are computed as dense tensors. A forward
pass packs the next tokens of many such batches into one row. So they share the large matrix
products, and nothing is padded. Each text attends only to its own cache.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

from consolibench.language.cache.products import fast_products

ATTENTION = "consolibench"


class Step(NamedTuple):
    """What the n tokens of the present step have added to one layer so far."""

    keys: Tensor  # (batch, heads, n, size)
    values: Tensor
    queries: Tensor  # (batch, query heads, n, size), scaled
    attention: Tensor  # (batch, slots + n): received, summed over heads and queries
    share: Tensor  # (batch, query heads, n): of each query's attention, what went to the held slots


@dataclass(frozen=True)
class Held:
    """What the cache held when the present step began. The step never copies it."""

    keys: Tensor  # (layers, batch, heads, slots, size)
    values: Tensor
    # (layers, batch, heads, slots): added to each slot's logit. It is −∞ for an empty slot.
    bias: Tensor | None = None
    is_shared: bool = False  # whether it is a batch of one, which any number of texts attend to

    @cached_property
    def layers(self) -> list[tuple[Tensor, Tensor, Tensor | None]]:
        """Each layer's keys, values and bias, up to the last slot that one of its heads fills.

        Indexing would make a whole gradient for each.
        """
        pairs = zip(self.keys.unbind(), self.values.unbind(), strict=True)
        if self.bias is None:
            return [(keys, values, None) for keys, values in pairs]
        is_filled = self.bias.isfinite().flatten(1, 2).any(1)
        ends = (is_filled.flip(1).cumsum(1) > 0).sum(1).tolist()
        return [
            (keys[:, :, :end], values[:, :, :end], bias[:, :, None, :end])
            for (keys, values), bias, end in zip(pairs, self.bias.unbind(), ends, strict=True)
        ]


@dataclass
class Text:
    """One of the texts of a pass."""

    index: int  # among the texts of the pass
    tokens: list[int] = field(default_factory=list)  # those that have been read
    carry: Tensor | None = None  # of its last `Update`


@dataclass
class KVCache:
    """The caches of texts that have read as many tokens, and hold as many slots."""

    texts: list[Text]
    start: int = 0  # the position at which the present step began
    held: Held | None = None
    step: dict[int, Step] = field(default_factory=dict)  # by layer
    # Under a budget, the positions and the carry of the last `Slots`.
    beside_slots: tuple[Tensor, ...] = ()

    @property
    def read(self) -> int:
        """How many tokens each text has read."""
        return len(self.texts[0].tokens)

    @property
    def shape(self) -> Hashable:
        """What caches must have in common to be joined."""
        if self.held and self.held.is_shared:
            return self.read, self.start, "shared", id(self.held)
        return self.read, self.start, self.held and self.held.keys.shape[3]

    def fork(self, index: int) -> Self:
        """Return a copy of one text's cache, for the text `index` to go on from by itself."""
        (text,) = self.texts
        copy = replace(text, index=index, tokens=[*text.tokens])
        return replace(self, texts=[copy], step=dict(self.step))

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Append n tokens to a layer, and return their attention's output.

        That and the scaled `query` are (batch, heads, n, size). `key` and `value` may have fewer
        heads, which groups of queries share.
        """
        (batch, heads, n, size), queries = query.shape, query
        if before := self.step.get(layer):
            key, value = torch.cat([before.keys, key], 2), torch.cat([before.values, value], 2)
            queries = torch.cat([before.queries, query], 2)
        query, own = query.reshape(batch, key.shape[1], -1, size), key.shape[2]
        scores = query @ key.mT
        if n > 1:
            future = torch.ones(n, n, dtype=torch.bool, device=key.device).triu(1)
            scores[..., -n:].masked_fill_(future.repeat(heads // key.shape[1], 1), -torch.inf)
        if self.held:
            held_keys, held_values, bias = self.held.layers[layer]
            of_held = query @ held_keys.mT
            scores = torch.cat([of_held if bias is None else of_held.add_(bias), scores], 3)
        weights = scores.softmax(-1, dtype=torch.float32)
        share = weights.detach()[..., :-own].sum(3).view(batch, heads, n)
        attention, weights = weights.detach().sum((1, 2)), weights.to(value.dtype)
        if before:
            attention[:, :-n] += before.attention
            share = torch.cat([before.share, share], 2)
        self.step[layer] = Step(key, value, queries, attention, share)
        output = weights[..., -own:] @ value
        if self.held:
            output = output + weights[..., :-own] @ held_values
        return output.view(batch, heads, n, -1)

    def of_step(self, name: str) -> Tensor:
        """Return a copy of one field of `Step`, as (batch, layers, …)."""
        return torch.stack([getattr(layer, name) for layer in self.step.values()], 1)

    def whole(self) -> tuple[Tensor, Tensor]:
        """Return a copy of all keys and values, each (batch, layers, heads, slots + n, size)."""
        keys, values = self.of_step("keys"), self.of_step("values")
        if not self.held:
            return keys, values
        old_keys, old_values = (x.transpose(0, 1) for x in (self.held.keys, self.held.values))
        return torch.cat([old_keys, keys], 3), torch.cat([old_values, values], 3)

    def begin_step(self, keys: Tensor, values: Tensor) -> None:
        """Start the next step from these keys and values (batch, layers, heads, slots, size)."""
        self.held = Held(keys.transpose(0, 1).contiguous(), values.transpose(0, 1).contiguous())
        self.start, self.step = self.read, {}

    @classmethod
    def gathered(cls, parts: Sequence[tuple[Self, list[int]]]) -> Self:
        """Join the given rows of some caches of one shape."""
        first, rows = parts[0]
        if len(parts) == 1 and len(rows) == len(first.texts):
            return first
        caches = [cache for cache, _ in parts]

        def joined(*tensors: Tensor, axis: int = 0) -> Tensor:
            chosen = [
                x
                if len(rows) == x.shape[axis]
                else x.index_select(axis, x.new_tensor(rows, dtype=torch.int64))
                for x, (_, rows) in zip(tensors, parts, strict=True)
            ]
            return torch.cat(chosen, axis) if len(chosen) > 1 else chosen[0]

        held = first.held
        if held and not held.is_shared:
            pairs = [(cache.held.keys, cache.held.values) for cache in caches if cache.held]
            keys, values = map(partial(joined, axis=1), *pairs)
            held = Held(keys, values)
        return cls(
            [cache.texts[row] for cache, rows in parts for row in rows],
            first.start,
            held,
            {layer: Step(*map(joined, *(c.step[layer] for c in caches))) for layer in first.step},
            tuple(map(joined, *(cache.beside_slots for cache in caches))),
        )


def regroup(caches: Sequence[KVCache], kinds: Mapping[int, Hashable]) -> list[KVCache]:
    """Return a cache for each set of texts that have the same shape of cache and the same kind.

    `kinds` is by the text's index. A text that has none is dropped.
    """
    groups: dict[Hashable, list[tuple[KVCache, list[int]]]] = defaultdict(list)
    for cache in caches:
        rows = defaultdict(list)
        for row, text in enumerate(cache.texts):
            if text.index in kinds:
                rows[kinds[text.index]].append(row)
        for kind, chosen in rows.items():
            groups[cache.shape, kind].append((cache, chosen))
    return list(map(KVCache.gathered, groups.values()))


def advance(
    model: Any, caches: Sequence[KVCache], chunks: Mapping[int, Sequence[int]], keep: Tensor
) -> Tensor:
    """Read a chunk of tokens into the cache of each text, in one forward pass.

    `chunks` is by the text's index, and those of one cache have one length. Return the logits
    (kept, vocabulary) of the tokens that `keep` indexes, with the chunks in the order of `caches`.
    """
    tokens, positions = list[int](), list[int]()
    for text in (text for cache in caches for text in cache.texts):
        chunk = chunks[text.index]
        tokens += chunk
        positions += range(len(text.tokens), len(text.tokens) + len(chunk))
        text.tokens += chunk
    with fast_products(model):
        logits: Tensor = model(
            input_ids=torch.tensor([tokens], device=model.device),
            position_ids=torch.tensor([positions], device=model.device),
            # Without a mask, transformers builds one.
            attention_mask=torch.zeros(1, 1, 1, 1, device=model.device),
            use_cache=False,
            logits_to_keep=keep.to(model.device),
            packed=(caches, [len(c.texts) * len(chunks[c.texts[0].index]) for c in caches]),
        ).logits[0]
    return logits.float()


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *arguments: Any,
    packed: tuple[Sequence[KVCache], list[int]] | None = None,
    **options: Any,
) -> Any:
    """Attend to each text's cache if the pass is `packed`, and otherwise as transformers does."""
    if packed is None:
        return AttentionInterface()["sdpa"](module, query, key, value, *arguments, **options)
    caches, lengths = packed
    query = query * (options.get("scaling") or query.shape[-1] ** -0.5)
    outputs, by_cache = [], (torch.split(x[0], lengths, 1) for x in (query, key, value))
    for cache, *given in zip(caches, *by_cache, strict=True):
        by_text = (x.unflatten(1, (len(cache.texts), -1)).transpose(0, 1) for x in given)
        outputs.append(cache.attend(module.layer_idx, *by_text).transpose(1, 2).flatten(0, 1))
    return torch.cat(outputs)[None], None


AttentionInterface.register(ATTENTION, _attention)
# Without this, an ordinary pass would silently run with no mask.
AttentionMaskInterface.register(ATTENTION, AttentionMaskInterface()["sdpa"])
