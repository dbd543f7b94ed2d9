from dataclasses import dataclass
from typing import Literal

import torch
from consolibench.baselines.language.kvzip import KVzip
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy

from consolibench.language import DocumentCache, Slots

TOGETHER = 2  # questions whose gradient is taken at once


@dataclass
class Tagging(KVzip):
    """Learns from answering which heads matter, and in sleep gives those more of the bytes.

    The repeat says well which slots of a head to keep, but it keeps heads busy that real questions
    hardly need. So `fit` tags each head with how much its slots move the loss of real answers, for
    the attention that the repeat pays them. Sleep tilts the scores of `kvzip` by these tags.

    On validation, questions that the method cut from the document itself added nothing to this, and
    nor did fitting the values to them.
    """

    ablation = {"tilt": 0}

    bits: PositiveInt = 3  # for each stored number
    pooling: Literal["max", "rms"] = "rms"
    studied: PositiveInt = 4  # how many training documents the tags are learned from
    tilt: NonNegativeFloat = 0.5  # the power of a head's tag in the scores of its slots

    def fit(self, lesson) -> None:
        if not self.tilt:
            return
        needed, paid = 0, 0
        for index, document in enumerate(lesson.documents[: self.studied]):
            cache = lesson.cache(index)
            # The sinks stay in any case.
            needed += sensitivity(cache, document.asked)[..., self.sinks :].sum(3, keepdim=True)
            paid += self.scores(cache, cache.repeat)[..., self.sinks :].sum(3, keepdim=True)
            del cache  # before the next is read
        self.tags = (needed / paid).clamp(min=1e-12)

    def compress(self, cache: DocumentCache, slots: int) -> Slots:
        gain = self.tags**self.tilt if self.tilt else 1
        return cache.most(gain * self.scores(cache, cache.repeat), self.bits, self.spread)


def sensitivity(cache: DocumentCache, asked: list) -> Tensor:
    """Return how far the loss of the answers moves with each slot's logit."""
    total = cache.keys.new_zeros(cache.positions.shape)
    for first in range(0, len(asked), TOGETHER):
        part, bias = asked[first : first + TOGETHER], torch.zeros_like(total, requires_grad=True)
        whole = Slots(cache.keys, cache.values, cache.positions, bias=bias)
        answers = [text.tokens[start:end] for text in part for start, end in text.answers]
        with torch.enable_grad():
            texts, places = [text.tokens for text in part], [text.places for text in part]
            logits = cache.read(texts, whole, places).logits.split([*map(len, answers)])
            targets = (torch.tensor(answer, device=total.device) for answer in answers)
            sum(map(cross_entropy, logits, targets)).backward()
        total += bias.grad.abs()
    return total
