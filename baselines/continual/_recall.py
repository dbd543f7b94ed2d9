"""The base class of the baselines that keep no weights, and train a new network to be tested."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Annotated

import torch
from consolibench.baselines.continual._training import augment, batches, minimise, only
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy

from consolibench.continual import ContinualMethod, sized_network

Draw = Callable[[int], tuple[Tensor, Tensor]]  # gives that many inputs, with their labels


@dataclass
class TrainsAtRecall(ContinualMethod):
    """Trains a multilayer perceptron on examples that it draws from its memory."""

    hidden: PositiveInt = 256
    layers: PositiveInt = 2
    steps: PositiveInt = 100  # for each class seen
    batch: Annotated[int, Field(ge=2)] = 128
    lr: PositiveFloat = 4e-3
    smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.1  # of the labels
    warp: NonNegativeFloat = 0.08  # how far images are moved in training
    noise: NonNegativeFloat = 0.3  # on traces in training

    @abstractmethod
    def source(self, memory: dict[str, Tensor]) -> Draw:
        """Return the function that draws training examples from the memory."""

    def recall(self, memory: dict[str, Tensor]) -> None:
        draw, seen = self.source(memory), list(self.stream.seen)
        sample, _ = draw(1000)
        self.basis = span(sample) if sample.ndim == 2 else None
        sample = self.features(sample)
        self.net = sized_network(
            replace(self.stream, shape=sample.shape[1:]),
            size=None,
            examples=sample,
            hidden=self.hidden,
            layers=self.layers,
        )

        def loss() -> Tensor:
            x, y = draw(self.batch)
            logits = self.net(augment(self.features(x), self.warp, self.noise))
            return cross_entropy(logits, y, label_smoothing=self.smoothing)

        minimise(self.net, loss, self.steps * len(seen), self.lr)

    def features(self, inputs: Tensor) -> Tensor:
        return inputs if self.basis is None else inputs @ self.basis

    def predict(self, inputs: Tensor) -> Tensor:
        return only(self.net(self.features(inputs)), self.stream.seen).softmax(-1)


def uniformly_from(inputs: Tensor, labels: Tensor) -> Draw:
    """Return a function that draws from these examples, each once before any comes again."""
    order = cache(partial(batches, len(labels)))

    def draw(count: int) -> tuple[Tensor, Tensor]:
        rows = next(order(count))
        return inputs[rows], labels[rows]

    return draw


def span(traces: Tensor) -> Tensor:
    """Return the axes (latent, axes) along which traces vary. Of others, nothing is learned."""
    values, vectors = torch.linalg.eigh(traces.T.cov().view(traces.shape[1], -1))
    axes: Tensor = vectors[:, values >= 1e-5 * values[-1]]
    return axes
