from dataclasses import dataclass

import torch
from consolibench.baselines.continual._recall import Draw, TrainsAtRecall, uniformly_from
from pydantic import PositiveInt
from torch import Tensor

from consolibench.continual import Day


@dataclass
class Joint(TrainsAtRecall):
    """Keeps all the data as it is, with no budget, and trains gdumb's network on it for longer."""

    role = "reference"

    steps: PositiveInt = 200  # for each class seen

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        x = day.inputs
        today = {"x": (255 * x).round().byte() if x.ndim == 4 else x, "y": day.labels}
        return {k: torch.cat([memory[k], v]) for k, v in today.items()} if memory else today

    def source(self, memory: dict[str, Tensor]) -> Draw:
        x = memory["x"]
        return uniformly_from(x / 255 if x.ndim == 4 else x, memory["y"])
