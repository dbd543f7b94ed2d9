from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor

from consolibench.vision import Memory, Recall, VisionMethod


@dataclass
class Dropout(VisionMethod):
    """Trains the classifier with strong dropout, to regularise it without consolidation.

    From "Why the Brain Consolidates", Extended Data Figure 1, which sweeps p from 0.2 to 0.8.
    """

    ablation = "online"

    p: Annotated[float, Field(ge=0, lt=1)] = 0.5  # the chance that a hidden unit is dropped
    labels: Literal["A", "all"] = "A"  # train on part A of the data, or on all of it

    def fit(self, memory: Memory) -> None:
        self.readout = memory.new_readout(dropout=self.p)
        memory.train_readout(self.readout, memory.labelled)

    def recall(self, traces: Tensor) -> Recall:
        return Recall([traces], [self.readout(traces).softmax(-1)])
