from consolibench.vision import Recall
from consolibench.vision import VisionMethod
from dataclasses import dataclass


@dataclass
class Unmoved(VisionMethod):
    """A second method in the file, so that each of the two is sent as its own text."""

    def fit(self, memory):
        self.readout = memory.readout

    def recall(self, traces):
        return Recall([traces], [self.readout(traces).softmax(-1)])
