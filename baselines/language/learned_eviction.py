from dataclasses import dataclass
from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, gelu, layer_norm

from consolibench.language import Cache, LanguageMethod, Layout, Lesson, Slots

AGES = 12  # a slot's age counts by its logarithm: 0, 1 to 2, 3 to 6, and so on


@dataclass
class LearnedEviction(LanguageMethod):
    """Keeps the slots that it expects the solution to attend to.

    From a slot's value and its age, a small MLP for each head predicts the most attention that a
    later token of the solution will pay it. The MLP learns that from the full cache.
    """

    role = "control"

    width: PositiveInt = 32  # the hidden units of each head's MLP
    lr: PositiveFloat = 0.03  # the learning rate

    def setup(self, cache: Layout) -> None:
        heads = (cache.layers, cache.heads)
        self.up = nn.Parameter(torch.randn(*heads, cache.size, self.width) / cache.size**0.5)
        self.down = nn.Parameter(torch.zeros(*heads, self.width, AGES))
        self.by_age = nn.Parameter(torch.full((*heads, 1, AGES), -2.0))

    def fit(self, lesson: Lesson) -> None:
        model, optimiser = lesson.backbone.model, torch.optim.Adam(self.weights())
        model.set_attn_implementation("eager")  # the one that returns its attention
        batches = torch.split(torch.randperm(len(lesson.examples)), lesson.batch)
        for done, batch in enumerate(batches):
            for index in batch.tolist():
                torch.autograd.backward(self.loss(model, *lesson.examples[index]))
            optimiser.param_groups[0]["lr"] = self.lr * (1 - done / len(batches))
            optimiser.step()
            optimiser.zero_grad()

    def compress(self, cache: Cache, slots: int) -> Slots:
        ages = cache.start + cache.tokens.shape[1] - 1 - cache.positions
        return cache.top(
            self.logits(cache.values).gather(-1, age_class(ages)[..., None])[..., 0], slots
        )

    def logits(self, values: Tensor) -> Tensor:
        """Map values (…, layers, heads, slots, size) to a logit for each class of age."""
        return gelu(layer_norm(values, values.shape[-1:]) @ self.up) @ self.down + self.by_age

    def loss(self, model: Any, tokens: Tensor, prompt: int) -> Tensor:
        """Return the error of the predictions for one text, at a random age of each class."""
        read = model(
            tokens[None, :-1].long().to(model.device), output_attentions=True, use_cache=True
        )
        values = torch.cat([layer.values for layer in read.cache.layers]).float()
        paid = torch.unflatten(torch.cat(read.attentions).float(), 1, (values.shape[1], -1)).amax(2)
        paid[..., : prompt - 1, :] = 0  # (layers, heads, queries, slots)
        to_come = paid.mT.flip(-1).cummax(-1).values.flip(-1)  # (layers, heads, slots, queries)
        length, logits = values.shape[2], self.logits(values)
        ages = (2 ** (torch.arange(AGES) + torch.rand(length, AGES))).long() - 1
        next_query = (torch.arange(length)[:, None] + ages + 1).to(values.device)
        targets = to_come.gather(-1, next_query.clamp(max=length - 1).expand_as(logits))
        return binary_cross_entropy_with_logits(logits, targets, (next_query < length).float())


def age_class(ages: Tensor) -> Tensor:
    """Return the class of each age, from 0 to `AGES` − 1."""
    return (ages + 1.5).log2().long().clamp(max=AGES - 1)
