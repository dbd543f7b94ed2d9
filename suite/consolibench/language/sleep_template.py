from dataclasses import dataclass, replace
from typing import Literal

import torch

from consolibench.language import DocumentCache, LanguageMethod, Slots


@dataclass
class Template(LanguageMethod):
    """Keeps the slots that the repeat attends to, and makes up for the attention of the others."""

    needs = "repeat"  # or "document", if it does not use `cache.repeat`
    ablation = {"compensates": False}  # the settings that switch consolidation off

    compensates: bool = True
    bits: Literal[2, 3, 4, 8, 16] = 4

    def compress(self, cache: DocumentCache, slots: int) -> Slots:
        queries = cache.repeat.queries[..., ::4, :].flatten(3, 4)  # a sample of them
        layers = zip(queries[0], cache.keys[0], strict=True)
        paid = torch.stack([(q @ keys.mT).softmax(-1).mean(1) for q, keys in layers])[None]
        kept = cache.most(paid, self.bits, bias=self.compensates)
        if not self.compensates:
            return kept
        is_filled = kept.positions >= 0
        left = (paid.gather(3, kept.positions.clamp(min=0)) * is_filled).sum(3, keepdim=True)
        return replace(kept, bias=-left.clamp(min=0.1).log().expand_as(is_filled))
