"""One sleep: offers a document's cache to `compress`, and holds the result to the budget."""

import math
from dataclasses import dataclass, fields, replace

import torch
from torch.nn.functional import pad

from consolibench.core.errors import MethodError
from consolibench.family.contract import portable
from consolibench.language.cache.slots import Cache, Compress, Slots, checked_slots, well_formed
from consolibench.language.documents.document_cache import DocumentCache
from consolibench.language.documents.encoding import EMPTY
from consolibench.language.documents.reading import Reading
from consolibench.language.documents.selection import even_bytes
from consolibench.language.documents.task import Spread


@portable
@dataclass(frozen=True)
class Terms:
    """What all sleeps of a run have in common."""

    keep: float | None  # the budget as a share of the full cache, unless the method has none
    bits: int
    spread: Spread
    step: int | None  # the tokens in one call of `compress`, if not all
    folder: str  # of the backbone's weights
    dtype: str
    last: int | None = None  # the tokens that count as the step, if not all

    def offer(self, cache: Cache, repeat: Reading | None = None) -> DocumentCache:
        """Return what `compress` is given. A very short document gets one slot in each head."""
        offered = DocumentCache(
            **{field.name: getattr(cache, field.name) for field in fields(Cache)},
            budget=0,
            bits=self.bits,
            spread=self.spread,
            shared_repeat=repeat,
            folder=self.folder,
            dtype=self.dtype,
        )
        if self.keep is None:
            budget = even_bytes(cache.keys.shape[3], offered.layout, 32, bias=True)
        else:
            least = even_bytes(1, offered.layout, self.bits, bias=True)
            budget = max(least, math.floor(self.keep * full_bytes(cache)))
        return replace(offered, budget=budget)

    def sleep(self, compress: Compress, cache: DocumentCache) -> tuple[Slots, bytes]:
        """Return the slots that `compress` keeps and their encoding, or raise a `MethodError`."""
        length, slots = cache.keys.shape[3], cache.affords(self.bits)
        if self.step:
            given = _by_steps(compress, cache, slots, self.step)
        else:
            given = compress(_from(cache, max(0, length - (self.last or length))), slots)
        kept = well_formed(given, cache.keys, range(EMPTY, length), slots)
        if self.spread != "even" and not _only_evicts(kept, cache):
            # Written for even heads, it would count the empty slots among those that it fits.
            raise MethodError(
                f"with spread={self.spread} compress may only evict, and it has changed keys or "
                'values; use --set spread=even, or declare needs = "document" and call `cache.most`'
            )
        if len(encoded := cache.encoded(kept)) > cache.budget:
            count = int((kept.positions != EMPTY).sum())
            raise MethodError(
                f"compress kept {count:,} slots of a document of {length:,} tokens, which take "
                f"{len(encoded):,} bytes, and the budget is {cache.budget:,}; `cache.most` finds "
                "as many as fit"
            )
        return kept, encoded


def full_bytes(cache: Cache) -> int:
    """Return the size of all keys and values at 16 bits, of which a budget is a share."""
    return 2 * (cache.keys.numel() + cache.values.numel())


def _only_evicts(kept: Slots, cache: Cache) -> bool:
    """Return whether each kept slot is the one that the cache has at its position."""
    is_filled = kept.positions != EMPTY
    at = (*is_filled.nonzero(as_tuple=True)[:3], kept.positions[is_filled])
    sides = (kept.keys, cache.keys), (kept.values, cache.values)
    return all(torch.equal(given[is_filled], whole[at]) for given, whole in sides)


def _from(cache: DocumentCache, start: int) -> DocumentCache:
    """Return the cache with all its slots, as if its step began at `start`."""
    if not start:
        return cache
    queries, tokens = cache.queries[..., start:, :], cache.tokens[:, start:]
    return replace(cache, queries=queries, tokens=tokens, start=start)


def _by_steps(compress: Compress, whole: Cache, slots: int, step: int) -> Slots:
    """Hand the cache over `step` tokens at a time, as on a task of steps, up to so many `slots`."""
    length = whole.keys.shape[3]
    kept = Slots(
        *(x[:, :, :, :0] for x in (whole.keys, whole.values, whole.positions, whole.carry))
    )
    for start in range(0, length, step):
        end = min(start + step, length)
        assert kept.carry is not None
        cache = Cache(
            torch.cat([kept.keys, whole.keys[:, :, :, start:end]], 3),
            torch.cat([kept.values, whole.values[:, :, :, start:end]], 3),
            torch.cat([kept.positions, whole.positions[..., start:end]], 3),
            pad(kept.carry, (0, 0, 0, end - start)),
            whole.queries[..., start:end, :],
            whole.tokens[:, start:end],
            start,
            whole.frequencies,
            whole.pairing,
        )
        limit = max(1, slots * end // length)
        kept = checked_slots(compress(cache, limit), cache.keys, end, limit)
    return kept
