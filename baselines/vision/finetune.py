import copy
from dataclasses import dataclass

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from consolibench.vision import Memory, Recall, VisionMethod, train


@dataclass
class Finetune(VisionMethod):
    """Trains the reference classifier further, on the extra labels that the refiner gets.

    The reference classifier has learned from part A of the training data. This goes on with part B,
    and so shows how much of the refiner's gain comes from those labels alone.
    """

    labels = "all"
    role = "control"

    epochs: PositiveInt = 20  # passes over part B, as many as the refiner gets
    lr: PositiveFloat = 5e-4  # the learning rate

    def fit(self, memory: Memory) -> None:
        self.readout = copy.deepcopy(memory.readout).requires_grad_(True)
        train(self.readout, memory.b, memory.validation, epochs=self.epochs, lr=self.lr, patience=6)

    def recall(self, traces: Tensor) -> Recall:
        return Recall([traces], [self.readout(traces).softmax(-1)])
