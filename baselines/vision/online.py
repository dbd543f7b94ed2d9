from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from consolibench.vision import Memory, Recall, VisionMethod


@dataclass
class Online(VisionMethod):
    """The reference readout, with no consolidation.

    From "Why the Brain Consolidates", Appendix B.3, phase 2.
    """

    labels: Literal["A", "all"] = "A"  # whose labels it learns from

    def fit(self, memory: Memory) -> None:
        self.readout = memory.readout
        if self.labels == "all":
            self.readout = memory.new_readout()
            memory.train_readout(self.readout, memory.labelled)

    def recall(self, traces: Tensor) -> Recall:
        return Recall([traces], [self.readout(traces).softmax(-1)])
