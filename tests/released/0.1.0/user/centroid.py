from dataclasses import dataclass

import torch
from distances import closeness

from consolibench.vision import Memory, Recall, VisionMethod


@dataclass
class Centroid(VisionMethod):
    """Moves a trace toward the centroids of the classes that it is near."""

    rate: float = 0.5

    def fit(self, memory: Memory) -> None:
        traces, labels = memory.a
        self.centroids = torch.stack([traces[labels == k].mean(0) for k in range(memory.classes)])

    def recall(self, traces: torch.Tensor) -> Recall:
        moved = traces.lerp(closeness(traces, self.centroids) @ self.centroids, self.rate)
        return Recall([traces, moved], [closeness(z, self.centroids) for z in (traces, moved)])
