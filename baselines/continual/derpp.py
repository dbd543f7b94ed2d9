from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from consolibench.baselines.continual._training import augment, past_weight
from consolibench.baselines.continual.finetune import Finetune
from consolibench.baselines.continual.gdumb import store_format
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from consolibench.continual import Day, Reservoir, Store, pack_module


@dataclass
class DERpp(Finetune):
    """Keeps weights and a reservoir of examples, each with the logits z that it had when it came.

    "Dark Experience for General Continual Learning", Eq. 6: today's loss, plus α ‖z − h(x)‖² and
    β times the loss on a second draw from the reservoir.
    """

    keeps = "mix"
    ablation = {"alpha": 0, "beta": 0}

    alpha: NonNegativeFloat = 0.1  # α, the weight of matching the stored logits
    beta: NonNegativeFloat = 4.0  # β, the weight of the loss on stored labels
    replayed: PositiveInt = 64  # examples in each of the two draws
    logit_bits: Literal[2, 3, 4, 5, 6, 7, 8, 32] = 4  # bits for each stored logit
    examples: PositiveInt | None = None  # the most to keep, even if more would fit

    share: Annotated[float, Field(gt=0, le=1)] = 0.4  # of the budget, for the weights
    weight_bits: Literal[2, 3, 4, 5, 6, 7, 8, 32] = 6
    lr: PositiveFloat = 1e-2
    outputs: Literal["today", "seen", "all"] = "seen"  # the classes that compete in the loss
    bits: Literal[1, 2, 3, 4, 5, 6, 7, 8, 32] | None = None  # of an example; none is gdumb's rule
    resolution: PositiveInt | None = None  # an image's side or a trace's axes; none as in gdumb
    warp: NonNegativeFloat = 0.0  # how far images are moved in training
    noise: NonNegativeFloat = 0.2  # on traces in training

    def loss(self, x: Tensor, y: Tensor, day: Day) -> Tensor:
        x1, _, z1 = self.reservoir.draw(self.replayed)
        x2, y2, _ = self.reservoir.draw(self.replayed)
        logits = self.net(augment(torch.cat([x, x1, x2]), self.warp, self.noise))
        h, h1, h2 = logits.split([len(x), len(x1), len(x2)])
        loss = cross_entropy(self.competing(h, day), y)
        if len(self.reservoir):
            loss = loss + self.alpha * mse_loss(h1, z1)
            loss = loss + self.beta * cross_entropy(self.competing(h2, day), y2)
        self.reservoir.offer(x, y, h)
        return loss

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        store = Store(self.stream, memory, *self.format())
        today = store.as_stored(day.inputs)  # or the network could tell old from new by look
        # All days have as many steps, so one with more classes counts as that much longer.
        offered = round(past_weight(day) * self.steps * self.batch)
        self.reservoir = Reservoir(
            store, memory, (today, day.labels), offered, self.logit_bits, self.examples
        )
        self.reservoir.make_room(
            {"net": pack_module(self.network(memory, today), self.weight_bits)}
        )

        self.net = self.network(memory, today)
        self.learn(today, day)
        return self.reservoir.pack(beside=self.weights())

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
