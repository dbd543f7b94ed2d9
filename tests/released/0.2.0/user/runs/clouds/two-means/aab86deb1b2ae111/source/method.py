from dataclasses import dataclass

import torch

from consolibench.continual import ContinualMethod, fill, pack, unpack_all


@dataclass
class TwoMeans(ContinualMethod):
    """Keeps up to two means for each class, of the halves of its examples."""

    ablation = {"most": 1}

    most: int = 2

    def consolidate(self, memory, day):
        def build(count):
            added = {}
            for k in day.classes:
                parts = day.inputs[day.labels == k].chunk(max(count, 1))
                added[str(k)] = torch.cat([pack(part.mean(0), 8) for part in parts])
            return memory | added

        return fill(day.budget, build, self.most)

    def recall(self, memory):
        pairs = [(int(k), mean) for k, packed in memory.items() for mean in unpack_all(packed)]
        self.classes = torch.tensor([k for k, _ in pairs])
        self.means = torch.stack([mean.flatten() for _, mean in pairs])

    def predict(self, inputs):
        nearest = torch.cdist(inputs.flatten(1), self.means).argmin(1)
        return torch.eye(self.stream.classes)[self.classes[nearest]]
