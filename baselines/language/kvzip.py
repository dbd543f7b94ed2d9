from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor

from consolibench.language import DocumentCache, LanguageMethod, Reading, Slots

BLOCK = 512  # queries whose attention is in memory at once


@dataclass
class KVzip(LanguageMethod):
    """Has the model repeat the document, and keeps the slots to which the repeat attends most.

    From "KVzip: Query-Agnostic KV Cache Compression with Context Reconstruction" (Kim et al.,
    2025), which scores a slot by the most attention that any query pays it. The root mean square
    over the queries is from "Fast KV Compaction via Attention Matching" (Zweiger et al., 2026).
    """

    role = "control"
    needs = "repeat"

    bits: Annotated[int, Field(ge=1, le=16)] = 4  # for each stored number: 1 to 8, or 16
    spread: Literal["even", "layer", "all"] = "all"  # the heads among which scores are compared
    sinks: NonNegativeInt = 1  # first tokens, which always stay
    pooling: Literal["max", "rms"] = "max"  # of a slot's attention, over the queries

    def compress(self, cache: DocumentCache, slots: int) -> Slots:
        return cache.most(self.scores(cache, cache.repeat), self.bits, self.spread)

    def scores(self, cache: DocumentCache, reading: Reading) -> Tensor:
        """Return the attention that each slot gets in a reading: (1, layers, heads, slots)."""
        scores = cache.keys.new_zeros(cache.positions.shape)
        heads = (x[0].flatten(0, 1) for x in (scores, cache.keys, reading.queries, reading.share))
        for score, keys, queries, shares in zip(*heads, strict=True):
            blocks = queries.flatten(0, 1).split(BLOCK), shares.reshape(-1, 1).split(BLOCK)
            for block, share in zip(*blocks, strict=True):
                # Numbers close to the smallest float are many times slower to multiply.
                paid = (block @ keys.T).softmax(-1).clamp_(min=1e-12).mul_(share.clamp(min=1e-6))
                if self.pooling == "max":
                    score.copy_(score.maximum(paid.amax(0)))
                else:
                    score += paid.square_().sum(0) / shares.numel()
        scores[..., : self.sinks] = torch.inf
        return scores if self.pooling == "max" else scores.sqrt()
