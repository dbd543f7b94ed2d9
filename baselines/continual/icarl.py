from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from consolibench.baselines.continual.finetune import Finetune
from consolibench.baselines.continual.gdumb import store_format
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize, one_hot

from consolibench.continual import Day, Store, augment, batches, by_class, herd, minimise


@dataclass
class ICaRL(Finetune):
    """Keeps a network and herded exemplars, and answers with the nearest mean of their features.

    "iCaRL: Incremental Classifier and Representation Learning". The network trains on today's
    examples and the exemplars, with a sigmoid for each class. For today's classes its target is the
    label, and for the other classes seen it is yesterday's output.
    """

    keeps = "mix"
    ablation = {"distillation": False}

    distillation: bool = True  # without it, all targets are the labels
    per_class: PositiveInt | None = None  # the most exemplars to keep, even if more would fit

    share: Annotated[float, Field(gt=0, le=1)] = 0.4  # of the budget, for the weights
    weight_bits: Literal[2, 3, 4, 5, 6, 7, 8, 32] = 6
    steps: PositiveInt = 400  # training steps each day
    lr: PositiveFloat = 1e-2
    outputs: Literal["seen", "all"] = "seen"  # in the loss; the paper's code trains all
    bits: Literal[1, 2, 3, 4, 5, 6, 7, 8, 32] | None = None  # of an example; none is gdumb's rule
    resolution: PositiveInt | None = None  # an image's side or a trace's axes; none as in gdumb
    warp: NonNegativeFloat = 0.0  # how far images are moved in training
    noise: NonNegativeFloat = 0.2  # on traces in training

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        self.store = Store(self.stream, memory, *self.format())
        today = self.store.as_stored(day.inputs)  # or the network could tell old from new by look
        self.net = self.network(memory, today)
        x, y = torch.cat([today, self.store.inputs]), torch.cat([day.labels, self.store.labels])
        self.update_representation(x, y, day)

        weights = self.weights()
        m = self.per_class or self.store.share(today, len(self.stream.seen), weights)
        classes = by_class(torch.arange(len(today)), day.labels).values()
        chosen = torch.cat([rows[herd(self.phi(today[rows]), m)] for rows in classes])
        exemplars, labels = today[chosen], day.labels[chosen]
        return self.store.fill(exemplars, labels, weights, self.per_class, best_first=True)

    def update_representation(self, x: Tensor, y: Tensor, day: Day) -> None:
        """Algorithm 3: train toward the labels, and for the old classes yesterday's outputs."""
        targets, trained = one_hot(y, self.stream.classes).float(), list(self.competitors(day))
        if self.distillation:
            old = [k for k in day.earlier if k not in day.classes]
            targets[:, old] = self.net(x).detach().sigmoid()[:, old]
        order = batches(len(x), self.batch)

        def loss() -> Tensor:
            rows = next(order)
            logits = self.net(augment(x[rows], self.warp, self.noise))
            return binary_cross_entropy_with_logits(logits[:, trained], targets[rows][:, trained])

        minimise(self.net, loss, self.steps, self.lr, self.rule)

    def recall(self, memory: dict[str, Tensor]) -> None:
        self.store = Store(self.stream, memory, *self.format())
        self.net = self.network(memory)
        is_of = one_hot(self.store.labels, self.stream.classes).float()
        self.mu = normalize(is_of.T @ self.phi(self.store.inputs))

    def predict(self, inputs: Tensor) -> Tensor:
        """Algorithm 1. All vectors have length 1, so the nearest mean has the largest product."""
        return (10 * self.phi(self.store.at_resolution(inputs)) @ self.mu.T).softmax(-1)

    def phi(self, inputs: Tensor) -> Tensor:
        """Return the features φ(x), which are the last hidden layer at length 1."""
        return normalize(self.net[:-1](inputs).detach())

    def format(self) -> tuple[int, int | None]:
        """Return the bit depth and the resolution of the exemplars."""
        return store_format(self.stream, 1 - self.share, self.bits, self.resolution)

    def finest_side(self) -> int | None:
        return self.format()[1]
