"""The cache of keys and values, and the attention function that works on such caches.

Texts whose caches have one shape share a `KVCache`, and are computed as dense tensors. A forward
pass packs the next tokens of many such batches into one row. So they share the large matrix
products. Each text attends only to its own cache.
"""

from collections import defaultdict
from collections.abc import Container, Hashable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, Self, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers import AttentionInterface, AttentionMaskInterface, LlamaForCausalLM

from consolibench.language.cache.llama import Attend, llama_logits

ATTENTION = "consolibench"


class Step(NamedTuple):
    """What the n tokens of the present step have added to one layer so far.

    The fields after the first two are there only if the pass has `noted` them.
    """

    keys: Tensor  # (batch, heads, n, size)
    values: Tensor
    queries: Tensor | None = None  # (batch, query heads, n, size), scaled
    attention: Tensor | None = None  # (batch, slots + n): received, summed over heads and queries
    share: Tensor | None = None  # (batch, query heads, n): of each query's attention, to held slots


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

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, noted: Container[str]
    ) -> Tensor:
        """Append n tokens to a layer, and return their attention's output.

        That and the scaled `query` are (batch, heads, n, size). `key` and `value` may have fewer
        heads, which groups of queries share. `noted` are the further fields of `Step` to fill.
        """
        (batch, heads, n, size), before = query.shape, self.step.get(layer)

        def appended(name: str, new: Tensor) -> Tensor:
            return torch.cat([getattr(before, name), new], 2) if before else new.contiguous()

        key, value = appended("keys", key), appended("values", value)
        grouped, own = query.reshape(batch, key.shape[1], -1, size), key.shape[2]
        scores = grouped @ key.mT
        if n > 1:
            future = _future(heads // key.shape[1], n, scores.device)
            scores += pad(future, (own - n, 0)) if before else future
        if self.held:
            held_keys, held_values, bias = self.held.layers[layer]
            of_held = _product(grouped, held_keys.mT)
            scores = torch.cat([of_held if bias is None else of_held.add_(bias), scores], 3)
        weights = scores.softmax(-1, dtype=torch.float32)

        notes = {}
        if "queries" in noted:
            notes["queries"] = appended("queries", query)
        if "attention" in noted:
            notes["attention"] = weights.detach().sum((1, 2))
            if before and before.attention is not None:
                notes["attention"][:, :-n] += before.attention
        if "share" in noted:
            share = weights.detach()[..., :-own].sum(3)
            notes["share"] = appended("share", share.view(batch, heads, n))
        self.step[layer] = Step(key, value, **notes)

        on_held, on_own = weights.to(value.dtype).split_with_sizes([scores.shape[3] - own, own], 3)
        output = on_own @ value
        if self.held:
            output = output + _product(on_held, held_values)
        return output.view(batch, heads, n, -1)

    def of_step(self, name: str, layer_axis: int = 1) -> Tensor:
        """Return a copy of one field of `Step`, by default as (batch, layers, …)."""
        return torch.stack([getattr(layer, name) for layer in self.step.values()], layer_axis)

    def whole(self, layer_axis: int = 1) -> tuple[Tensor, Tensor]:
        """Return a copy of all keys and values, each (batch, layers, heads, slots + n, size).

        With a `layer_axis` of 0 the layers come first, as in `Held`.
        """
        keys, values = (self.of_step(name, layer_axis) for name in ("keys", "values"))
        if keys.requires_grad or values.requires_grad:
            keys, values = _WithoutZeroGradients.apply(keys, values)
        if not self.held:
            return keys, values
        old_keys, old_values = (
            x.movedim(0, layer_axis) for x in (self.held.keys, self.held.values)
        )
        return torch.cat([old_keys, keys], 3), torch.cat([old_values, values], 3)

    def begin_step(self, keys: Tensor, values: Tensor) -> None:
        """Start the next step from these keys and values (layers, batch, heads, slots, size)."""
        self.held = Held(keys.contiguous(), values.contiguous())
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

        def joined_step(*steps: Step) -> Step:
            names = (
                name for name in Step._fields if all(getattr(s, name) is not None for s in steps)
            )
            return Step(**{name: joined(*(getattr(s, name) for s in steps)) for name in names})

        held = first.held
        if held and not held.is_shared:
            pairs = [(cache.held.keys, cache.held.values) for cache in caches if cache.held]
            keys, values = map(partial(joined, axis=1), *pairs)
            held = Held(keys, values)
        return cls(
            [cache.texts[row] for cache, rows in parts for row in rows],
            first.start,
            held,
            {layer: joined_step(*(c.step[layer] for c in caches)) for layer in first.step},
            tuple(map(joined, *(cache.beside_slots for cache in caches))),
        )


class _WithoutZeroGradients(torch.autograd.Function):
    """Passes tensors on as they are, and passes back only the gradients that are not all zero.

    If a method detaches or evicts a step that is not scored, the backward pass then skips it.
    """

    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(tensor.clone() for tensor in tensors)  # a view could not be changed in place

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return tuple(gradient if gradient.count_nonzero() else None for gradient in gradients)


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
    model: Any,
    caches: Sequence[KVCache],
    chunks: Mapping[int, Sequence[int]],
    keep: Tensor,
    noted: Container[str] = Step._fields,
) -> Tensor:
    """Read a chunk of tokens into the cache of each text, in one forward pass.

    `chunks` is by the text's index, and those of one cache have one length. Return the logits
    (kept, vocabulary) of the tokens that `keep` indexes, with the chunks in the order of `caches`.
    `noted` are the fields of `Step` that will be wanted.
    """
    tokens, positions = list[int](), list[int]()
    shapes = [(len(cache.texts), len(chunks[cache.texts[0].index])) for cache in caches]
    for cache, (batch, n) in zip(caches, shapes, strict=True):
        positions += [*range(cache.read, cache.read + n)] * batch
        for text in cache.texts:
            tokens += chunks[text.index]
            text.tokens += chunks[text.index]
    sizes = [batch * n for batch, n in shapes]

    def attend(layer: int, *packed: Tensor) -> Tensor:
        outputs, by_cache = [], (x.split_with_sizes(sizes) if sizes[1:] else [x] for x in packed)
        for cache, shape, *given in zip(caches, shapes, *by_cache, strict=True):
            query, key, value = (x.view(*shape, *x.shape[1:]).transpose(1, 2) for x in given)
            output = cache.attend(layer, query, key, value, noted)
            outputs.append(output.transpose(1, 2).flatten(0, 1))
        return torch.cat(outputs) if outputs[1:] else outputs[0]

    read = llama_logits if type(model) is LlamaForCausalLM else _logits
    ids, places = torch.tensor([tokens, positions], device=model.device)
    # Without gradients, this spares each call of torch its bookkeeping.
    with nullcontext() if torch.is_grad_enabled() else torch.inference_mode():
        return read(model, ids, places, attend, keep.to(ids.device)).float()


def _logits(model: Any, tokens: Tensor, positions: Tensor, attend: Attend, keep: Tensor) -> Tensor:
    """Do for any model what `llama_logits` does, with transformers' own forward pass."""
    logits: Tensor = model(
        input_ids=tokens[None],
        position_ids=positions[None],
        # Without a mask, transformers builds one.
        attention_mask=torch.zeros(1, 1, 1, 1, device=tokens.device),
        use_cache=False,
        logits_to_keep=keep,
        attend=attend,
    ).logits[0]
    return logits


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *arguments: Any,
    attend: Attend | None = None,
    **options: Any,
) -> Any:
    """Call `attend` in a pass of packed texts, and otherwise attend as transformers does."""
    if attend is None:
        return AttentionInterface()["sdpa"](module, query, key, value, *arguments, **options)
    query = query * (options.get("scaling") or query.shape[-1] ** -0.5)
    query, key, value = (x[0].transpose(0, 1) for x in (query, key, value))
    return attend(cast(int, module.layer_idx), query, key, value).contiguous()[None], None


def _product(own: Tensor, held: Tensor) -> Tensor:
    """Return `own @ held`, without the copy for each text that `@` makes of what they share."""
    return own @ held if len(own) == len(held) else torch.einsum("bhqi,hio->bhqo", own, held[0])


@lru_cache(64)
def _future(group: int, n: int, device: torch.device) -> Tensor:
    """Return what hides later tokens, if it is added to a group's logits (group × n, n)."""
    return torch.full((n, n), -torch.inf, device=device).triu(1).repeat(group, 1)


AttentionInterface.register(ATTENTION, _attention)
# Without this, an ordinary pass would silently run with no mask.
AttentionMaskInterface.register(ATTENTION, AttentionMaskInterface()["sdpa"])
