from dataclasses import dataclass

from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor

from consolibench.language import Cache, LanguageMethod, Lesson, Slots


@dataclass
class Retrained(LanguageMethod):
    """Keeps the last tokens of each step, and fine-tunes the backbone's weights to live with that.

    Entries may not change the backbone, so this is a reference.
    """

    role = "reference"

    sinks: NonNegativeInt = 1  # first tokens, which stay too: idle heads attend to them
    lr: PositiveFloat = 5e-5  # the learning rate

    def fit(self, lesson: Lesson) -> dict[str, Tensor]:
        weights = dict(lesson.backbone.model.named_parameters())
        lesson.train(weights.values(), self.compress, lr=self.lr)
        return weights

    def compress(self, cache: Cache, slots: int) -> Slots:
        stays = cache.positions < max(cache.start, min(self.sinks, slots))
        return cache.top(stays.float(), slots)  # of those that tie, the latest stay
