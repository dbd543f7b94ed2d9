from dataclasses import dataclass

from consolibench.baselines.continual._training import old_classes
from consolibench.baselines.continual.finetune import Finetune
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from consolibench.continual import Day


@dataclass
class LwF(Finetune):
    """Keeps weights, and holds the old classes' outputs on today's inputs to yesterday's.

    "Learning without Forgetting". It has finetune's labels trick.
    """

    keeps = "weights"
    ablation = {"distillation": 0}

    distillation: NonNegativeFloat = 1.0  # λ, the weight of matching yesterday's outputs
    temperature: PositiveFloat = 2.0  # T, which softens the outputs that are matched

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        self.yesterday = self.network(memory).requires_grad_(False)
        self.old = old_classes(self.stream, day)
        self.net = self.network(memory, day.inputs)
        self.learn(day.inputs, day)
        return self.weights()

    def loss(self, x: Tensor, y: Tensor, day: Day) -> Tensor:
        logits, t = self.net(x), self.temperature
        loss = cross_entropy(self.competing(logits, day), y)
        if not day.index:
            return loss
        targets = (self.yesterday(x)[:, self.old] / t).softmax(-1)
        return loss + self.distillation * t**2 * cross_entropy(logits[:, self.old] / t, targets)
