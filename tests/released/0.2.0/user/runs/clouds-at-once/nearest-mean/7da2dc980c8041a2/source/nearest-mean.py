from consolibench.vision import Recall
from consolibench.vision import VisionMethod
from dataclasses import dataclass
import torch


SHARPNESS = 2.0


@dataclass
class NearestMean(VisionMethod):
    """Draws a trace toward the nearest class means."""

    ablation = {"rate": 0}

    rate: float = 0.2

    def fit(self, memory):
        z, y = memory.a
        self.centres = torch.stack([z[y == k].mean(0) for k in range(memory.classes)])
        self.readout = memory.readout

    def recall(self, traces):
        nearness = (-SHARPNESS * torch.cdist(traces, self.centres)).softmax(-1)
        moved = traces.lerp(nearness @ self.centres, self.rate)
        return Recall([traces, moved], [self.readout(z).softmax(-1) for z in (traces, moved)])
