from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn.functional import pad

from consolibench.language import DocumentCache, LanguageMethod, Slots


@dataclass
class ExpectedAttention(LanguageMethod):
    """Keeps the slots that future queries would read most, if they were like the document's own.

    Each head's queries are taken as Gaussian, with the mean μ and the covariance Σ that they would
    have at the next positions. A key k then expects the attention exp(k·μ + k·Σk / 2), which is
    weighted by the length of its value. From "Expected Attention: KV Cache Compression by
    Estimating Attention from Future Queries Distribution" (Devoto et al., 2025).
    """

    role = "control"
    needs = "document"

    bits: Annotated[int, Field(ge=1, le=16)] = 4  # for each stored number: 1 to 8, or 16
    spread: Literal["even", "layer", "all"] = "even"  # the heads among which scores are compared
    sinks: NonNegativeInt = 1  # first tokens, which always stay
    future: PositiveInt = 512  # how many later positions the queries are expected at

    def compress(self, cache: DocumentCache, slots: int) -> Slots:
        return cache.most(self.scores(cache), self.bits, self.spread)

    def scores(self, cache: DocumentCache) -> Tensor:
        """Return the score of each slot: (1, layers, heads, slots)."""
        (length, size), device = cache.keys.shape[3:], cache.keys.device
        sinks = min(self.sinks, length - 1)
        places = torch.arange(sinks, length, device=device)[:, None]
        ahead = torch.arange(length, length + self.future, device=device)[:, None, None]
        channels = torch.eye(size, device=device).expand(self.future, size, size)
        mean_rotation, paid = cache.moved(channels, ahead).mean(0), []
        for own, keys in zip(cache.queries[0], cache.keys[0, :, :, None, sinks:], strict=True):
            queries = cache.moved(own[:, :, sinks:], -places) @ mean_rotation
            mean = queries.mean(2, keepdim=True)
            covariance = (queries - mean).mT @ (queries - mean) / len(places)
            logits = (keys * (mean + keys @ covariance / 2)).sum(-1)
            paid.append(logits.softmax(-1).mean(1))
        scores = torch.stack(paid) * cache.values[..., sinks:, :].norm(dim=-1)
        return pad(scores, (sinks, 0), value=torch.inf)
