from dataclasses import dataclass

import torch

from consolibench.continual import ContinualMethod, Day, Store, shrink


@dataclass
class Template(ContinualMethod):
    """Stores each example moved toward its class's mean, and answers with the nearest."""

    keeps = "summaries"  # or unaltered "examples", "weights", or a "mix"
    ablation = {"rate": 0}  # the settings that switch consolidation off

    rate: float = 0.3  # how far an example moves

    def consolidate(self, memory: dict[str, torch.Tensor], day: Day) -> dict[str, torch.Tensor]:
        x, y = day.inputs.clone(), day.labels
        for k in day.classes:
            x[y == k] = x[y == k].lerp(x[y == k].mean(0), self.rate)
        return Store(self.stream, memory, bits=3, resolution=14).fill(x, y)

    def recall(self, memory: dict[str, torch.Tensor]) -> None:
        self.store = Store(self.stream, memory)

    def predict(self, inputs: torch.Tensor) -> torch.Tensor:
        distances = torch.cdist(shrink(inputs, 14).flatten(1), self.store.inputs.flatten(1))
        return torch.eye(self.stream.classes)[self.store.labels[distances.argmin(1)]]
