"""What happens to the cache at the end of a step: a method rewrites it, or compresses it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from consolibench.language.cache.cache_drift import CacheDrift
from consolibench.language.cache.kv_cache import KVCache
from consolibench.language.cache.rewrites import (
    Prefix,
    Rewrite,
    Update,
    checked_update,
    one_of,
    row_numbers,
    rows_at,
)
from consolibench.language.cache.rotation import Pairing
from consolibench.language.cache.slots import CARRIED, Cache, Compress, checked_slots
from consolibench.language.model.backbone import Backbone


@dataclass(frozen=True)
class Rewriting:
    """Calls `rewrite` at each line end. The gradient of a step reaches only the rewrite before it.

    Attributes:
        rewrite: The function for one text.
        rewrite_batch: The same for many, with a batch axis before all others in its argument and
            its result. If it returns None, `rewrite` is called for each text.
    """

    longest_step: ClassVar[int | None] = None
    noted: ClassVar[tuple[str, ...]] = ("attention",)  # what it reads of a `Step`

    rewrite: Rewrite
    rewrite_batch: Callable[[Prefix], Update | None] | None = None

    def end_step(self, cache: KVCache, drifts: Sequence[CacheDrift] = ()) -> None:
        """Detach the cache from its gradients, call the method on a copy, and add its updates.

        `drifts` record the updates of the first texts of the pass.
        """
        with torch.no_grad():
            whole, attention = cache.whole(layer_axis=0), cache.of_step("attention")
        keys, values = (x.transpose(0, 1) for x in whole)
        carries = [text.carry for text in cache.texts]
        alike = len({None if c is None else (c.shape, c.dtype) for c in carries}) == 1
        given = [carry for carry in carries if carry is not None]
        batch = Prefix(
            keys.to(torch.float32, copy=True, memory_format=torch.contiguous_format),
            values.to(torch.float32, copy=True, memory_format=torch.contiguous_format),
            attention=attention / attention.sum(2, keepdim=True),
            start=cache.start,
            tokens=_tokens_from(0, cache).to(keys.device),
            carry=torch.stack(given) if alike and given else None,
        )
        rows = row_numbers(whole[0]).transpose(0, 1)
        is_dense = alike and len(keys) > 1
        if is_dense and self.rewrite_batch and (update := self.rewrite_batch(batch)):
            update = checked_update(update, keys)
            updates = [(rows, update)]
            for row, text in enumerate(cache.texts):
                if text.index < len(drifts):
                    drifts[text.index].record(keys[row], values[row], one_of(update, row))
                text.carry = None if update.carry is None else _kept(update.carry[row], keys)
        else:
            updates = []
            for row, text in enumerate(cache.texts):
                returned = self.rewrite(one_of(batch, row, carry=text.carry))
                update = checked_update(returned, keys[row])
                updates.append((rows[row], update))
                if text.index < len(drifts):
                    drifts[text.index].record(keys[row], values[row], update)
                text.carry = None if update.carry is None else _kept(update.carry, keys)
        cache.begin_step(*_updated(*whole, updates))


@dataclass(frozen=True)
class Compressing:
    """Calls `compress` after each step. A slot gets the gradient of every later step.

    Attributes:
        compress: The method's function.
        keep: The share of the tokens read so far that the cache may hold.
        frequencies: Those of the backbone's rotary embedding.
        pairing: Which channels that turns together.
    """

    longest_step: ClassVar[int | None] = 32  # tokens; a longer line is several steps
    noted: ClassVar[tuple[str, ...]] = ("queries",)

    compress: Compress
    keep: float
    frequencies: Tensor
    pairing: Pairing | None = "halves"

    @classmethod
    def on(cls, backbone: Backbone, compress: Compress, keep: float) -> Self:
        """Return the hook for this backbone, with its rotary embedding."""
        return cls(compress, keep, backbone.frequencies, backbone.pairing)

    def end_step(self, cache: KVCache, drifts: Sequence[CacheDrift] = ()) -> None:
        """Replace the cache by what the method makes of it."""
        (keys, values), queries = cache.whole(), cache.of_step("queries")
        step = torch.arange(cache.start, cache.read, device=keys.device)
        positions = step.repeat(*keys.shape[:3], 1)
        carry = torch.zeros(*positions.shape, CARRIED, device=keys.device)
        if cache.beside_slots:
            positions = torch.cat([cache.beside_slots[0], positions], 3)
            carry = pad(cache.beside_slots[1], (0, 0, 0, len(step)))
        given = Cache(
            keys.float(),
            values.float(),
            positions,
            carry,
            torch.unflatten(queries.float(), 2, (keys.shape[2], -1)),
            _tokens_from(cache.start, cache).to(keys.device),
            cache.start,
            self.frequencies.clone(),
            self.pairing,
        )
        # The small term is for products such as 0.29 × 100, which come out just under 29.
        limit = max(1, math.floor(self.keep * cache.read + 1e-9))
        kept = checked_slots(self.compress(given, limit), keys, cache.read, limit)
        assert kept.carry is not None
        cache.begin_step(kept.keys.transpose(0, 1), kept.values.transpose(0, 1))
        cache.beside_slots = kept.positions, kept.carry


class Keeping:
    """Leaves the cache as it is. Texts that follow a compressed document are read with it."""

    longest_step: ClassVar[int] = 256  # tokens that are read at once, whatever their lines
    noted: ClassVar[tuple[str, ...]] = ()

    def end_step(self, cache: KVCache, drifts: Sequence[CacheDrift] = ()) -> None:
        """Do nothing."""


Hook = Rewriting | Compressing | Keeping


def _updated(
    keys: Tensor, values: Tensor, updates: Sequence[tuple[Tensor, Update]]
) -> tuple[Tensor, Tensor]:
    """Add updates to keys and values in place, and return those with the updates' gradients.

    Each update comes with the `row_numbers` of the texts that it is for.
    """
    # If they were views, autograd would copy the whole for each change.
    flat = [x.flatten(end_dim=-2).detach() for x in (keys, values)]
    for rows_of_texts, update in updates:
        rows = rows_at(update.positions.to(keys.device), rows_of_texts)
        for cache, change in zip(flat, (update.keys, update.values), strict=True):
            if change is not None:
                by_row = change.to(cache).expand(*rows.shape, cache.shape[1])
                cache.index_add_(0, rows.flatten(), by_row.flatten(end_dim=-2))
    return flat[0].view_as(keys), flat[1].view_as(values)


def _tokens_from(start: int, cache: KVCache) -> Tensor:
    """Return the texts' tokens (batch, n). NumPy reads lists several times quicker than torch."""
    return torch.from_numpy(np.array([text.tokens[start:] for text in cache.texts], np.int64))


def _kept(carry: Tensor, cache: Tensor) -> Tensor:
    return carry.detach().to(cache.device, copy=True)
