from dataclasses import dataclass

import torch

from consolibench.continual import CannotFitError, ContinualMethod, memory_size, pack, unpack


@dataclass
class Means(ContinualMethod):
    """Answers with the nearest class mean, and declines a budget that is too small."""

    ablation = {"bits": 1}

    bits: int = 4
    least: int = 0  # the smallest budget that it accepts

    def consolidate(self, memory, day):
        means = {str(k): day.inputs[day.labels == k].mean(0) for k in day.classes}
        memory = memory | {name: pack(mean, self.bits) for name, mean in means.items()}
        if max(memory_size(memory), self.least) > day.budget:
            raise CannotFitError("its means need more bytes")
        return memory

    def recall(self, memory):
        self.classes = torch.tensor([int(name) for name in memory])
        self.means = torch.stack([unpack(packed).flatten() for packed in memory.values()])

    def predict(self, inputs):
        nearest = torch.cdist(inputs.flatten(1), self.means).argmin(1)
        return torch.eye(self.stream.classes)[self.classes[nearest]]
