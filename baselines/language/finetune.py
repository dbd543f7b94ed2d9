from dataclasses import dataclass

from pydantic import PositiveFloat
from torch import Tensor

from consolibench.language import LanguageMethod, Lesson


@dataclass
class Finetune(LanguageMethod):
    """Spends phase 2 on the backbone's own weights.

    The "online" curve of "Why the Brain Consolidates", Figure 5b.
    """

    role = "control"

    lr: PositiveFloat = 5e-5  # the learning rate

    def fit(self, lesson: Lesson) -> dict[str, Tensor]:
        weights = dict(lesson.backbone.model.named_parameters())
        lesson.train(weights.values(), lr=self.lr)
        return weights
