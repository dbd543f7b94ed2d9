from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from consolibench.vision import Labelled, Memory, Recall, VisionMethod


@dataclass
class Noise(VisionMethod):
    """Trains the classifier on traces with added Gaussian noise; the ablation of `replay`.

    It has as much noise as `replay`, but neither decodes the traces nor pulls them toward 0.
    """

    role = "control"

    sd: NonNegativeFloat = 0.158  # as much as `replay` adds in ten steps of 0.05
    fresh: bool = False  # draw the noise again in every epoch

    def fit(self, memory: Memory) -> None:
        self.readout = memory.new_readout()
        if self.fresh:
            memory.train_readout(self.readout, memory.a, perturb=self.noisy)
        else:
            traces, labels = memory.a
            memory.train_readout(self.readout, Labelled(self.noisy(traces), labels))

    def noisy(self, traces: Tensor) -> Tensor:
        return traces + self.sd * torch.randn_like(traces)

    def recall(self, traces: Tensor) -> Recall:
        return Recall([traces], [self.readout(traces).softmax(-1)])
