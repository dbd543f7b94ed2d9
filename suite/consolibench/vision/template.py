from dataclasses import dataclass

import torch

from consolibench.vision import Memory, Recall, VisionMethod


@dataclass
class Template(VisionMethod):
    """Adds to a trace what sets its likeliest classes apart."""

    steps: int = 3
    rate: float = 0.3  # how far a step goes

    def fit(self, memory: Memory) -> None:
        z, y = memory.a
        self.gists = torch.stack([z[y == k].mean(0) for k in range(memory.classes)]) - z.mean(0)
        self.readout = memory.readout

    def recall(self, traces: torch.Tensor) -> Recall:
        zs = [traces]
        for _ in range(self.steps):
            belief = self.readout(zs[-1]).softmax(-1)
            zs.append(zs[-1] + self.rate * belief @ self.gists)
        return Recall(zs, [self.readout(z).softmax(-1) for z in zs])
