from dataclasses import dataclass
from typing import Annotated, Literal

from consolibench.baselines.continual._training import batches, minimise, only
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from consolibench.continual import ContinualMethod, Day, pack_module, sized_network, unpack_module


@dataclass
class Finetune(ContinualMethod):
    """Keeps a network's weights, and trains them on each day in turn.

    By default only today's classes compete in the loss, which is the "labels trick" of "Task
    Agnostic Continual Learning Using Online Variational Bayes". Validation chose it: with
    `outputs="all"`, as most papers have it, nothing but the last day is remembered. The other
    baselines that keep weights extend this one.
    """

    keeps = "weights"

    share: Annotated[float, Field(gt=0, le=1)] = 1.0  # of the budget, for the weights
    hidden: PositiveInt = 256  # the most units in a layer; fewer if the budget is small
    layers: PositiveInt = 1  # how many hidden layers
    weight_bits: Literal[2, 3, 4, 5, 6, 7, 8, 32] = 8  # bits for each stored weight
    steps: PositiveInt = 200  # training steps each day
    batch: PositiveInt = 64  # examples in a training step
    lr: PositiveFloat = 1e-3  # the learning rate
    rule: Literal["annealed", "adam", "sgd"] = "annealed"  # annealed is Adam with a falling rate
    outputs: Literal["today", "seen", "all"] = "today"  # the classes that compete in the loss

    # What a subclass keeps beside the weights, within their share of the budget.
    spare_bits_per_weight = 0
    spare_bits_per_input = 0

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        self.net = self.network(memory, day.inputs)
        self.learn(day.inputs, day)
        return self.weights()

    def loss(self, x: Tensor, y: Tensor, day: Day) -> Tensor:
        return cross_entropy(self.competing(self.net(x), day), y)

    def recall(self, memory: dict[str, Tensor]) -> None:
        self.net = self.network(memory)

    def predict(self, inputs: Tensor) -> Tensor:
        return only(self.net(inputs), self.stream.seen).softmax(-1)

    def learn(self, inputs: Tensor, day: Day) -> None:
        """Minimise `loss` on batches of today's `inputs` and labels."""
        today = batches(len(inputs), self.batch)

        def next_loss() -> Tensor:
            rows = next(today)
            return self.loss(inputs[rows], day.labels[rows], day)

        minimise(self.net, next_loss, self.steps, self.lr, self.rule)

    def network(self, memory: dict[str, Tensor], examples: Tensor | None = None) -> nn.Sequential:
        """Return the network in the memory, or on the first day a new one for such `examples`."""
        budget = self.stream.budget
        net = sized_network(
            self.stream,
            None if budget is None else int(self.share * budget),
            examples,
            hidden=self.hidden,
            layers=self.layers,
            bits=self.weight_bits,
            side=self.finest_side(),
            spare_bits_per_weight=self.spare_bits_per_weight,
            spare_bits_per_input=self.spare_bits_per_input,
        )
        if "net" in memory:
            unpack_module(net, memory["net"])
        return net

    def finest_side(self) -> int | None:
        """Return the most pixels along a side that the network may read."""
        return None

    def weights(self) -> dict[str, Tensor]:
        """Return a memory of the network alone."""
        return {"net": pack_module(self.net, self.weight_bits)}

    def competing(self, logits: Tensor, day: Day) -> Tensor:
        """Return the logits, with the classes ruled out that do not compete in today's loss."""
        return logits if self.outputs == "all" else only(logits, self.competitors(day))

    def competitors(self, day: Day) -> tuple[int, ...]:
        """Return the classes that compete in today's loss."""
        every = tuple(range(self.stream.classes))
        return {"today": day.classes, "seen": self.stream.seen, "all": every}[self.outputs]
