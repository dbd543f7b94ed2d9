"""The base class of the baselines that keep examples or dreams, and learn from them anew."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from consolibench.continual import (
    ContinualMethod,
    Draw,
    Stream,
    fit_kernel_ridge,
    gradient_features,
    only,
    train_convnet,
    train_perceptron,
    uniformly_from,
)

__all__ = ["Draw", "TrainsAtRecall", "uniformly_from"]


@dataclass
class TrainsAtRecall(ContinualMethod):
    """Fits a new classifier, of one of three kinds, to examples that it draws from its memory."""

    cells: PositiveInt | None = None  # keeps an image's gradient features on this grid, not pixels
    classifier: Literal["perceptron", "convnet", "kernel"] = "perceptron"  # that recall fits

    steps: PositiveInt = 100  # a network's training steps, for each class seen
    batch: Annotated[int, Field(ge=2)] = 128  # examples in a training step
    lr: PositiveFloat = 4e-3  # the learning rate
    smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.1  # of the labels
    warp: NonNegativeFloat = 0.08  # how far images are moved in training
    hidden: PositiveInt = 256  # the perceptron's units in a layer
    layers: PositiveInt = 2  # the perceptron's hidden layers
    noise: NonNegativeFloat = 0.3  # on traces in the perceptron's training
    channels: PositiveInt = 16  # of the convnet's first layer
    mirror: bool = False  # whether the convnet also trains on mirror images
    whitening: Annotated[float, Field(ge=0, le=1)] = 0.5  # of the kernel's inputs
    sharpness: PositiveFloat = 3.0  # how fast the kernel falls with distance
    ridge: PositiveFloat = 0.5  # the penalty of the kernel's regression

    @abstractmethod
    def source(self, memory: dict[str, Tensor]) -> Draw:
        """Return the function that draws training examples from the memory."""

    def begin(self, stream: Stream) -> None:
        self.stream = replace(stream, shape=self.read(torch.zeros(1, *stream.shape)).shape[1:])

    def read(self, inputs: Tensor) -> Tensor:
        """Return inputs in the form that the memory is of, which has the shape `stream.shape`."""
        return gradient_features(inputs, self.cells)

    def recall(self, memory: dict[str, Tensor]) -> None:
        stream, draw = self.stream, self.source(memory)
        training = self.settings("steps", "batch", "lr", "smoothing", "warp")
        if self.classifier == "perceptron":
            own = self.settings("hidden", "layers", "noise")
            self.net = train_perceptron(stream, draw, **training, **own)
        elif self.classifier == "convnet":
            own = self.settings("channels", "mirror")
            self.net = train_convnet(stream, draw, **training, **own)
        else:
            own = self.settings("whitening", "sharpness", "ridge")
            self.net = fit_kernel_ridge(stream, draw, **own)

    def settings(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def predict(self, inputs: Tensor) -> Tensor:
        return only(self.net(self.read(inputs)), self.stream.seen).softmax(-1)
