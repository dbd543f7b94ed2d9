from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from consolibench.vision import Labelled, Memory, Recall, VisionMethod, train


@dataclass
class OnlineTuned(VisionMethod):
    """A tuned multilayer perceptron, which shows what the labels give with no consolidation.

    It has standardised inputs, two hidden layers and a one-cycle schedule. Each run trains one
    network for each weight decay and keeps the best on validation, so it is tuned on any task.
    """

    role = "control"

    labels: Literal["A", "all"] = "A"  # train on part A of the data, or on all of it
    hidden: PositiveInt = 256  # the classifier's hidden units
    decays: tuple[NonNegativeFloat, ...] = (0.1, 0.3, 1.0)  # the weight decays that it tries
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0  # the chance that a unit is dropped
    epochs: PositiveInt = 20  # passes over the training data
    lr: PositiveFloat = 1e-2  # the learning rate at the peak of the cycle

    def fit(self, memory: Memory) -> None:
        traces = memory.labelled.traces
        self.mean, self.sd = traces.mean(0), traces.std(0).clamp(1e-6)
        data, validation = (
            Labelled(self.standardise(z), y) for z, y in (memory.labelled, memory.validation)
        )
        self.network = max(
            (self.trained(data, validation, memory.classes, decay) for decay in self.decays),
            key=lambda net: int((net(validation.traces).argmax(-1) == validation.labels).sum()),
        )

    def trained(self, data: Labelled, validation: Labelled, k: int, decay: float) -> nn.Module:
        network = nn.Sequential(
            *(nn.Linear(data.traces.shape[1], self.hidden), nn.ReLU(), nn.Dropout(self.dropout)),
            *(nn.Linear(self.hidden, self.hidden), nn.ReLU(), nn.Dropout(self.dropout)),
            nn.Linear(self.hidden, k),
        )
        train(
            network,
            data,
            validation,
            epochs=self.epochs,
            lr=self.lr,
            weight_decay=decay,
            patience=None,
            batch_size=min(256, max(8, len(data.labels) // 32)),
            schedule="one-cycle",
        )
        return network

    def standardise(self, traces: Tensor) -> Tensor:
        return (traces - self.mean) / self.sd

    def recall(self, traces: Tensor) -> Recall:
        return Recall([traces], [self.network(self.standardise(traces)).softmax(-1)])
