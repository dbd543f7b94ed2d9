"""The arguments and the result of a method's `compress`, and the checks of that result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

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
            stands for. The backbone does not read it.
        carry: (batch, layers, heads, slots, 2): any two numbers for each slot. By default, zeros.
    """

    keys: Tensor
    values: Tensor
    positions: Tensor
    carry: Tensor | None = None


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
        n, slots = self.tokens.shape[1], self.keys.shape[3]
        logits = torch.unflatten(self.queries.flatten(3, 4) @ self.keys.mT, 3, (-1, n))
        future = torch.ones(n, slots, dtype=torch.bool, device=logits.device).triu(slots - n + 1)
        return logits.masked_fill(future, -torch.inf).softmax(-1).mean(3)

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

    def moved(self, keys: Tensor, distance: int) -> Tensor:
        """Rotate keys to what they would be at a later position, as the backbone does.

        Args:
            keys: (…, size).
            distance: By how many positions. With `-cache.start`, the step begins at position 0.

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


def checked_slots(kept: object, cache: Tensor, read: int, limit: int) -> Slots:
    """Return the result of `compress` as it is stored, or raise a `MethodError` with its fault.

    `cache` is the keys before it, after `read` tokens. `limit` is the most slots for a head.
    """
    if not isinstance(kept, Slots):
        raise MethodError(f"compress should return Slots, not {type(kept).__name__}")
    given = {k: v for k, v in vars(kept).items() if not (k == "carry" and v is None)}
    for name, tensor in given.items():
        if not isinstance(tensor, Tensor):
            raise MethodError(f"the Slots' {name} should be a tensor, not {type(tensor).__name__}")
    *heads, _, size = cache.shape
    count = kept.keys.shape[3] if kept.keys.ndim == 5 else limit
    last_axis = {"keys": [size], "values": [size], "positions": [], "carry": [CARRIED]}
    for name, tensor in given.items():
        if tensor.shape != (shape := (*heads, count, *last_axis[name])):
            raise MethodError(
                f"the Slots' {name} have the shape {tuple(tensor.shape)}, and should have {shape}, "
                "which starts with (batch, layers, heads, slots)"
            )
    if count > limit:
        raise MethodError(
            f"compress kept {count} slots after {read} tokens, and the budget is {limit}; return "
            "at most `slots`"
        )
    device, positions = cache.device, kept.positions
    if positions.dtype != torch.int64 or ((positions < 0) | (positions >= read)).any():
        raise MethodError(f"the Slots' positions should be int64, from 0 to {read - 1}")
    carry = torch.zeros(*positions.shape, CARRIED) if kept.carry is None else kept.carry
    stored = {
        "keys": kept.keys.to(cache),
        "values": kept.values.to(cache),
        "carry": carry.to(device, torch.float32),
    }
    for name, tensor in stored.items():
        if not is_finite(tensor):
            raise MethodError(f"the Slots' {name} hold NaN or infinity")
    return replace(kept, positions=positions.to(device), **stored)
