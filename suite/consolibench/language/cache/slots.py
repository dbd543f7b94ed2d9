"""The arguments and the result of a method's `compress`, and the checks of that result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from consolibench.core.errors import MethodError
from consolibench.family.contract import portable
from consolibench.language.cache.rewrites import is_finite
from consolibench.language.cache.rotation import Pairing, rotated

CARRIED = 2  # how many numbers a method may keep with each slot


@portable
@dataclass(frozen=True)
class Slots:
    """What a cache holds after `compress`. A slot is one key with its value, in one head.

    Attributes:
        keys: (batch, layers, heads, slots, size), after the rotary embedding.
        values: (batch, layers, heads, slots, size).
        positions: (batch, layers, heads, slots) in int64: the place in the text that each slot
            stands for. The backbone does not read it. On a task of documents, −1 marks a slot as
            empty, so that heads may hold different numbers.
        carry: (batch, layers, heads, slots, 2): any two numbers for each slot. By default, zeros.
        bias: On a task of documents, (batch, layers, heads, slots): added to each slot's logit.
        bits: On a task of documents, the depth at which keys and values are stored: 1 to 8, 16 or
            32, or one of those for each of (layers, heads). By default, the cache's `bits`.
    """

    keys: Tensor
    values: Tensor
    positions: Tensor
    carry: Tensor | None = None
    bias: Tensor | None = None
    bits: int | Tensor | None = None


@portable
@dataclass(frozen=True)
class Cache:
    """The caches of a batch of texts, at the end of a step of n tokens. All numbers are float32.

    The slots are those that `compress` returned last, in their order, and then the step's own n.

    Attributes:
        keys: (batch, layers, heads, slots, size), after the rotary embedding.
        values: (batch, layers, heads, slots, size).
        positions: (batch, layers, heads, slots): the place in the text of each slot.
        carry: (batch, layers, heads, slots, 2): what the method keeps with each slot, at first 0.
        queries: (batch, layers, heads, group, n, size): those of the step, for the `group` of query
            heads that share each head. They are scaled, so that query · key is a logit.
        tokens: (batch, n): those of the step.
        start: The position at which the step starts.
        frequencies: The rotary embedding's angles for one position, if the backbone has one.
        pairing: Which channels it turns together: "halves" or "neighbours". None if neither
            describes all layers, as when some have no rotation.
    """

    keys: Tensor
    values: Tensor
    positions: Tensor
    carry: Tensor
    queries: Tensor
    tokens: Tensor
    start: int
    frequencies: Tensor
    pairing: Pairing | None = "halves"

    @cached_property
    def attention(self) -> Tensor:
        """What each of the step's tokens paid to each slot: (batch, layers, heads, n, slots).

        It is the mean over the query heads that share a head.
        """
        return attention_paid(self.queries, self.keys)

    def top(self, scores: Tensor, slots: int, carry: Tensor | None = None) -> Slots:
        """Evict all but the slots with the highest scores. Of two that tie, the later one stays.

        Args:
            scores: They must broadcast to (batch, layers, heads, slots).
            slots: How many to keep in each head.
            carry: What to keep with each slot instead of `self.carry`, in the same shape.

        Returns:
            The kept slots, in their present order.
        """
        if scores.isnan().any():
            raise ValueError("the scores hold NaN")
        ranked = scores.to(self.keys.device).expand_as(self.positions).sort(stable=True).indices
        kept = ranked[..., max(0, ranked.shape[-1] - slots) :].sort().values
        # Whole rows are selected, which is several times quicker than `gather`.
        heads = torch.arange(kept.shape[:3].numel(), device=kept.device).view(*kept.shape[:3], 1)
        rows = (heads * ranked.shape[-1] + kept).flatten()
        held = (self.keys, self.values, self.positions, self.carry if carry is None else carry)
        taken = (x.flatten(0, 3).index_select(0, rows) for x in held)
        return Slots(*(torch.unflatten(x, 0, kept.shape) for x in taken))

    def moved(self, keys: Tensor, distance: int | Tensor) -> Tensor:
        """Rotate keys to what they would be at a later position, as the backbone does.

        Args:
            keys: (…, size).
            distance: By how many positions. With `-cache.start`, the step begins at position 0.
                A tensor (…, 1) gives each key a distance of its own.

        Returns:
            The keys, unchanged if the backbone has no rotary embedding.

        Raises:
            ValueError: If the backbone's layers do not all rotate their keys in one known way.
        """
        if self.pairing is None:
            raise ValueError(
                "keys cannot be moved, since this backbone's layers do not all rotate them in one "
                "known way; choose another with --set task.backbone=NAME"
            )
        return rotated(keys, distance * self.frequencies, self.pairing)


Compress = Callable[[Cache, int], Slots]


def attention_paid(queries: Tensor, keys: Tensor) -> Tensor:
    """Return the attention (…, n, slots) of the last n slots' tokens, as a mean over each group.

    `queries` are (…, group, n, size), and `keys` (…, slots, size).
    """
    n, slots = queries.shape[-2], keys.shape[-2]
    logits = torch.unflatten(queries.flatten(-3, -2) @ keys.mT, -2, (-1, n))
    future = torch.ones(n, slots, dtype=torch.bool, device=logits.device).triu(slots - n + 1)
    return logits.masked_fill(future, -torch.inf).softmax(-1).mean(-3)


def checked_slots(kept: object, cache: Tensor, read: int, limit: int) -> Slots:
    """Return what `compress` made of a step, as it is stored, or raise a `MethodError`.

    `cache` is the keys before it, after `read` tokens. `limit` is the most slots for a head.
    """
    kept = well_formed(kept, cache, range(read), limit)
    if kept.bias is not None or kept.bits is not None:
        raise MethodError(
            "the Slots have a bias or bits, which only a task of documents stores; declare "
            'needs = "document"'
        )
    if (count := kept.keys.shape[3]) > limit:
        raise MethodError(
            f"compress kept {count} slots after {read} tokens, and the budget is {limit}; return "
            "at most `slots`"
        )
    return kept


def well_formed(kept: object, cache: Tensor, places: range, limit: int) -> Slots:
    """Return the result of `compress` on the cache's device, if its shapes and numbers are right.

    `cache` is the keys before it, and `places` are the positions that a slot may have. `limit` is
    the number of slots that an error names if the keys do not tell.
    """
    if not isinstance(kept, Slots):
        raise MethodError(f"compress should return Slots, not {type(kept).__name__}")
    given: dict[str, Any] = {"keys": kept.keys, "values": kept.values, "positions": kept.positions}
    given |= {k: v for k, v in {"carry": kept.carry, "bias": kept.bias}.items() if v is not None}
    for name, tensor in given.items():
        if not isinstance(tensor, Tensor):
            raise MethodError(f"the Slots' {name} should be a tensor, not {type(tensor).__name__}")
    *heads, _, size = cache.shape
    count = kept.keys.shape[3] if kept.keys.ndim == 5 else limit
    last_axis = {"keys": [size], "values": [size], "carry": [CARRIED]}
    for name, tensor in given.items():
        if tensor.shape != (shape := (*heads, count, *last_axis.get(name, []))):
            raise MethodError(
                f"the Slots' {name} have the shape {tuple(tensor.shape)}, and should have {shape}, "
                "which starts with (batch, layers, heads, slots)"
            )
    device, positions, first, last = cache.device, kept.positions, places[0], places[-1]
    if positions.dtype != torch.int64 or ((positions < first) | (positions > last)).any():
        raise MethodError(f"the Slots' positions should be int64, from {first} to {last}")
    carry = torch.zeros(*positions.shape, CARRIED) if kept.carry is None else kept.carry
    stored = {
        "keys": kept.keys.to(cache),
        "values": kept.values.to(cache),
        "carry": carry.to(device, torch.float32),
    }
    if kept.bias is not None:
        stored["bias"] = kept.bias.to(cache)
    for name, tensor in stored.items():
        if not is_finite(tensor):
            raise MethodError(f"the Slots' {name} hold NaN or infinity")
    return replace(kept, positions=positions.to(device), **stored)
