from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from consolibench.baselines.continual._training import augment, batches, past_weight, replay_loss
from consolibench.baselines.continual.finetune import Finetune
from consolibench.baselines.continual.gdumb import store_format
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy

from consolibench.continual import Day, Store


@dataclass
class ER(Finetune):
    """Keeps weights and a class-balanced store of examples, and replays them beside each day's.

    Experience replay as in "Three types of incremental learning", where each class so far has
    the same weight in the loss.
    """

    keeps = "mix"
    ablation = {"replay": 0}

    replay: NonNegativeFloat = 1.0  # the weight of an earlier day, against today's
    per_class: PositiveInt | None = None  # the most examples to keep, even if more would fit

    share: Annotated[float, Field(gt=0, le=1)] = 0.4  # of the budget, for the weights
    weight_bits: Literal[2, 3, 4, 5, 6, 7, 8, 32] = 6
    lr: PositiveFloat = 1e-2
    outputs: Literal["today", "seen", "all"] = "seen"  # the classes that compete in the loss
    bits: Literal[1, 2, 3, 4, 5, 6, 7, 8, 32] | None = None  # of an example; none is gdumb's rule
    resolution: PositiveInt | None = None  # an image's side or a trace's axes; none as in gdumb
    warp: NonNegativeFloat = 0.0  # how far images are moved in training
    noise: NonNegativeFloat = 0.2  # on traces in training

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        self.store = Store(self.stream, memory, *self.format())
        self.replayed = batches(len(self.store.labels), self.batch)
        today = self.store.as_stored(day.inputs)  # or the network could tell old from new by look
        self.net = self.network(memory, today)
        self.learn(today, day)
        return self.store.fill(self.to_store(day), day.labels, self.weights(), self.per_class)

    def loss(self, x: Tensor, y: Tensor, day: Day) -> Tensor:
        if day.index:
            rows = next(self.replayed)
            x, y = torch.cat([x, self.store.inputs[rows]]), torch.cat([y, self.store.labels[rows]])
        logits = self.competing(self.net(augment(x, self.warp, self.noise)), day)
        losses = cross_entropy(logits, y, reduction="none")
        return replay_loss(losses, self.batch, self.replay * past_weight(day))

    def to_store(self, day: Day) -> Tensor:
        """Return today's inputs as they are offered to the store, once the network is trained."""
        return day.inputs

    def recall(self, memory: dict[str, Tensor]) -> None:
        self.store = Store(self.stream, memory, *self.format())
        self.net = self.network(memory)

    def predict(self, inputs: Tensor) -> Tensor:
        return super().predict(self.store.at_resolution(inputs))

    def format(self) -> tuple[int, int | None]:
        """Return the bit depth and the resolution of the stored examples."""
        return store_format(self.stream, 1 - self.share, self.bits, self.resolution)

    def finest_side(self) -> int | None:
        return self.format()[1]
