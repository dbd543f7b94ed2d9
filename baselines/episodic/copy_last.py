from dataclasses import dataclass

import torch
from torch import Tensor

from consolibench.episodic import EpisodicMemory, EpisodicMethod, Setting


@dataclass
class CopyLast(EpisodicMethod):
    """Answers with whatever followed the same token last time, and ignores the cue.

    It passes a blocked test without learning anything of the tasks, which is why the probe ranks.
    """

    world = "compositional"
    role = "reference"

    def setup(self, setting: Setting) -> None:
        self.memory = EpisodicMemory()

    def predict(self, x: Tensor) -> Tensor:
        return self.memory.retrieve(x[:, None], default=torch.zeros_like(x))

    def observe(self, x: Tensor, y: Tensor) -> None:
        self.memory.store(x[:, None], y)
