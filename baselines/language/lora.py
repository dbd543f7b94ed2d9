from dataclasses import dataclass

from peft import LoraConfig, get_peft_model
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from consolibench.language import LanguageMethod, Lesson


@dataclass
class Lora(LanguageMethod):
    """Spends phase 2 on a low-rank change to each linear layer of the backbone.

    From "LoRA: Low-Rank Adaptation of Large Language Models" (Hu et al., 2022).
    """

    role = "control"

    rank: PositiveInt = 8  # of the change to each weight matrix
    lr: PositiveFloat = 3e-3  # the learning rate

    def fit(self, lesson: Lesson) -> dict[str, Tensor]:
        config = LoraConfig(r=self.rank, lora_alpha=2 * self.rank, target_modules="all-linear")
        adapted = get_peft_model(lesson.backbone.model, config)
        lesson.train([w for w in adapted.parameters() if w.requires_grad], lr=self.lr)
        return dict(adapted.merge_and_unload().named_parameters())
