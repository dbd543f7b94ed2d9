from dataclasses import dataclass

import torch
from consolibench.baselines.continual._recall import TrainsAtRecall
from pydantic import PositiveInt
from torch import Tensor

from consolibench.continual import Day, Draw, uniformly_from


@dataclass
class Joint(TrainsAtRecall):
    """Keeps all the data as it is, with no budget, and has gdumb's choice of classifiers."""

    role = "reference"
    keeps = "examples"

    steps: PositiveInt = 200  # a network's training steps, for each class seen

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        x = self.read(day.inputs)
        if x.ndim == 4:  # a few at a time, since a large day has no room for a copy in floats
            x = torch.cat([(255 * part).round().byte() for part in torch.split(x, 1000)])
        today = {"x": x, "y": day.labels}
        return {k: torch.cat([memory[k], v]) for k, v in today.items()} if memory else today

    def source(self, memory: dict[str, Tensor]) -> Draw:
        stored = uniformly_from(memory["x"], memory["y"])

        def draw(count: int) -> tuple[Tensor, Tensor]:
            x, y = stored(count)
            return x / 255 if x.ndim == 4 else x, y

        return draw
