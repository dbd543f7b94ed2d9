from dataclasses import dataclass, replace

import torch
from consolibench.baselines.language.attention_matching import AttentionMatching
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch.nn.functional import cross_entropy

from consolibench.language import DocumentCache, Slots

PROMPTS = ("\n\nQuestion:", "\n\nQuestion: What", "\n\nQuestion: Who", "\n\nIn short,")


@dataclass
class Cartridge(AttentionMatching):
    """Trains the kept keys and values, so that the model predicts as it does with the whole cache.

    It trains on texts that the model writes about the document, and on quotations from it. From
    "Cartridges: Lightweight and general-purpose long context representations via self-study"
    (Eyuboglu et al., 2025). That takes thousands of steps from the document's first slots. To take
    few, this starts from the slots of `attention-matching`, or with `fitted=false` of `kvzip`.
    """

    ablation = {"steps": 0}  # type: ignore[dict-item]

    steps: NonNegativeInt = 10  # training steps for each document
    written: NonNegativeInt = 2  # texts of the model's own in a step
    quoted: PositiveInt = 3  # quotations in a step
    length: PositiveInt = 24  # tokens in each text or quotation
    lr: PositiveFloat = 0.006  # of Adam, in standard deviations of a head's keys or values

    def compress(self, cache: DocumentCache, slots: int) -> Slots:
        first = super().compress(cache, slots)
        if not self.steps:
            return first
        scales = [side.std(3, correction=0, keepdim=True) for side in (cache.keys, cache.values)]
        changes = [torch.zeros_like(first.keys, requires_grad=True) for _ in scales]
        optimiser = torch.optim.Adam(changes)

        def trained() -> Slots:
            keys, values = (scale * change for scale, change in zip(scales, changes, strict=True))
            return replace(first, keys=first.keys + keys, values=first.values + values)

        for done, texts in enumerate(self.batches(cache)):
            places = [range(len(text)) for text in texts]
            wanted = cache.read(texts, places=places).logits.softmax(-1)
            with torch.enable_grad():
                logits = cache.read(texts, cache.rounded(trained()), places).logits
                torch.autograd.backward(cross_entropy(logits, wanted))
            optimiser.param_groups[0]["lr"] = self.lr * (1 - done / self.steps)
            optimiser.step()
            optimiser.zero_grad()
        return trained()

    def batches(self, cache: DocumentCache) -> list[list[list[int]]]:
        """Return the texts of each step, as tokens."""
        encode, document = cache.backbone.encode, cache.tokens[0].tolist()
        chosen = torch.randint(len(PROMPTS), (self.steps * self.written,)).tolist()
        prompts = [encode(PROMPTS[index], start=False) for index in chosen]
        endings = cache.write(prompts, self.length, temperature=0.8)
        own = [prompt + ending for prompt, ending in zip(prompts, endings, strict=True)]
        starts = torch.randint(len(document), (self.steps * self.quoted,)).tolist()
        quotations = [encode("\n", start=False) + document[at : at + self.length] for at in starts]
        return [own[n :: self.steps] + quotations[n :: self.steps] for n in range(self.steps)]
