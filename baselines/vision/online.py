from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from consolibench.vision import Memory, Recall, VisionMethod


@dataclass
class Online(VisionMethod):
    """Classifies the traces as they were stored, with no consolidation.

    It uses the reference classifier, `memory.readout`, which the harness has trained on part A of
    the training data. With all labels, it trains a new one.

    From "Why the Brain Consolidates", Appendix B.3, phase 2.
    """

    labels: Literal["A", "all"] = "A"  # train on part A of the data, or on all of it

    def fit(self, memory: Memory) -> None:
        self.readout = memory.readout
        if self.labels == "all":
            self.readout = memory.new_readout()
            memory.train_readout(self.readout, memory.labelled)

    def recall(self, traces: Tensor) -> Recall:
        return Recall([traces], [self.readout(traces).softmax(-1)])
