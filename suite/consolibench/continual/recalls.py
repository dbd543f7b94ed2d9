"""Three ways to make a classifier from a memory of examples or dreams.

Each returns a module from inputs (rows, *stream.shape) to logits (rows, stream.classes). Which one
is used moves a score by as much as the memory does, so memories are compared with all on offer.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from consolibench.continual.contract import Stream
from consolibench.continual.kernels import Kernel, principal_axes
from consolibench.continual.networks import shrink, sized_network
from consolibench.continual.training import augment, batches, minimise

# Takes a count, and returns that many inputs with their labels, or all if there are fewer.
Draw = Callable[[int], tuple[Tensor, Tensor]]

_SAMPLE = 1000  # examples from which a network learns the scale of its inputs
_IMAGES_AT_ONCE = 256
_POOLED_FROM = (12, 6, 6, math.inf)  # the side at which each convolution is followed by pooling
_MOST_KERNEL_ROWS, _ROWS_AT_ONCE = 50_000, 2000
_STRIP = 250  # rows of a symmetric matrix that are computed at once
_KERNEL_JITTER = 1e-4  # keeps a kernel matrix positive in float32
_ROUNDING = 2e-6  # the same for its products, as a share; inputs of few dimensions need it
_LOGITS_PER_TARGET = 10  # ridge regression aims at 0 and 1, and gives no probabilities itself


def uniformly_from(inputs: Tensor, labels: Tensor) -> Draw:
    """Return a function that draws from some examples, each once before any comes again.

    Args:
        inputs: Images or traces, (rows, …).
        labels: Their classes, (rows,).

    Returns:
        A function from a count to that many inputs and labels, or to all if there are fewer.
    """
    order = cache(partial(batches, len(labels)))

    def draw(count: int) -> tuple[Tensor, Tensor]:
        rows = next(order(min(count, len(labels))))
        return inputs[rows], labels[rows]

    return draw


def train_perceptron(
    stream: Stream,
    draw: Draw,
    *,
    hidden: int = 256,
    layers: int = 2,
    steps: int = 100,
    batch: int = 128,
    lr: float = 4e-3,
    smoothing: float = 0.1,
    warp: float = 0.08,
    noise: float = 0.3,
) -> nn.Module:
    """Train a multilayer perceptron.

    Args:
        stream: Gives the classes.
        draw: Gives examples, as `uniformly_from` does. Images may have been shrunk.
        hidden: The units in a layer.
        layers: The number of hidden layers.
        steps: Of Adam, for each class seen.
        batch: The examples in a step.
        lr: The first learning rate, which falls to 0.
        smoothing: Of the labels.
        warp: As for `augment`.
        noise: As for `augment`.

    Returns:
        A module from inputs to logits.
    """
    sample, _ = draw(_SAMPLE)
    front = _Projection(sample) if sample.ndim == 2 else nn.Identity()
    sample = front(sample)
    shaped = replace(stream, shape=sample.shape[1:])
    net = sized_network(shaped, None, sample, hidden=hidden, layers=layers)

    def loss() -> Tensor:
        x, y = draw(batch)
        return cross_entropy(net(augment(front(x), warp, noise)), y, label_smoothing=smoothing)

    minimise(net, loss, steps * len(stream.seen), lr)
    return nn.Sequential(front, net)


def train_convnet(
    stream: Stream,
    draw: Draw,
    *,
    channels: int = 16,
    steps: int = 100,
    batch: int = 64,
    lr: float = 1e-2,
    smoothing: float = 0.1,
    warp: float = 0.08,
    mirror: bool = False,
) -> nn.Module:
    """Train a network of four convolutions with batch normalisation, on images.

    Args:
        stream: Gives the classes.
        draw: Gives images, as `uniformly_from` does. They may have been shrunk.
        channels: Of the first convolution. The second has twice as many, and the others four times.
        steps: Of Adam, for each class seen.
        batch: The examples in a step.
        lr: The first learning rate, which falls to 0.
        smoothing: Of the labels.
        warp: As for `augment`.
        mirror: Whether half of the images are mirrored, which suits photographs and not writing.

    Returns:
        A module from inputs to logits.

    Raises:
        ValueError: If `draw` gives traces.
    """
    sample, _ = draw(_SAMPLE)
    if sample.ndim != 4:
        raise ValueError("a convolutional network takes images, and this memory holds traces")
    net = _ConvNet(sample, channels, stream.classes)

    def loss() -> Tensor:
        x, y = draw(batch)
        if len(y) == 1:  # batch normalisation needs two
            x, y = x.expand(2, -1, -1, -1), y.expand(2)
        if mirror:
            x = x.where(torch.rand(len(x), 1, 1, 1) < 0.5, x.flip(-1))
        return cross_entropy(net(augment(x, warp, 0)), y, label_smoothing=smoothing)

    minimise(net, loss, steps * len(stream.seen), lr)
    return net


def fit_kernel_ridge(
    stream: Stream,
    draw: Draw,
    *,
    whitening: float = 0.5,
    sharpness: float = 3.0,
    ridge: float = 0.5,
    centres: int = 2000,
) -> nn.Module:
    """Regress the labels on a `Kernel`, in closed form.

    Args:
        stream: Gives the classes.
        draw: Gives examples, as `uniformly_from` does. At most 50,000 are used.
        whitening: As for `Kernel`.
        sharpness: As for `Kernel`.
        ridge: The penalty on the function's squared norm, beside the sum of squared errors.
        centres: With more examples than this, the function is a sum over that many of them
            (Nyström's method), and is still fitted to all.

    Returns:
        A module from inputs to logits.
    """
    x, y = draw(_MOST_KERNEL_ROWS)
    kernel = Kernel(x, whitening, sharpness)
    points, targets = kernel(x), one_hot(y, stream.classes).float()
    bias = targets.mean(0)
    if len(points) <= centres:
        gram = kernel.between(points, points) + ridge * torch.eye(len(points))
        return _KernelMachine(kernel, points, torch.linalg.solve(gram, targets - bias), bias)
    chosen = points[torch.randperm(len(points))[:centres]]
    weights, offset = _nystrom(kernel, chosen, points, targets - bias, ridge)
    return _KernelMachine(kernel, chosen, weights, bias - offset)


def _nystrom(
    kernel: Kernel, centres: Tensor, points: Tensor, targets: Tensor, ridge: float
) -> tuple[Tensor, Tensor]:
    """Return the weights of the centres that best give centred targets, and their mean output."""
    gram = kernel.between(centres, centres)
    # Kernels are all positive. Without most of their mean, float32 can sum their products.
    rough_mean, total = gram.mean(0), gram.new_zeros(len(gram)).double()
    upper = ridge * (gram + _KERNEL_JITTER * torch.eye(len(gram))).double()
    right = upper.new_zeros(targets.shape[1], len(gram))
    for rows in torch.split(torch.arange(len(points)), _ROWS_AT_ONCE):
        k = kernel.between(points[rows], centres) - rough_mean
        for first in range(0, len(gram), _STRIP):  # kᵀ k is symmetric, so half of it will do
            strip = slice(first, first + _STRIP)
            upper[strip, first:] += k[:, strip].T @ k[:, first:]
        right += targets[rows].T @ k
        total += k.sum(0)
    rest_of_mean = total / len(points)
    left = upper.triu() + upper.triu(1).T - total.outer(rest_of_mean)
    left.diagonal().mul_(1 + _ROUNDING)
    weights = torch.linalg.solve(left, right.T).float()
    return weights, (rough_mean + rest_of_mean.float()) @ weights


class _Projection(nn.Module):
    """Projects traces on the axes along which some examples vary. Of others, nothing is learned."""

    axes: Tensor

    def __init__(self, examples: Tensor) -> None:
        super().__init__()
        self.register_buffer("axes", principal_axes(examples)[1])

    def forward(self, traces: Tensor) -> Tensor:
        return traces @ self.axes


class _ConvNet(nn.Module):
    """Reads images at the resolution of some examples, and halves it while they are large."""

    def __init__(self, examples: Tensor, channels: int, classes: int) -> None:
        super().__init__()
        self.side, self.mean = max(examples.shape[2:]), float(examples.mean())
        self.layers, before, side = nn.Sequential(), examples.shape[1], min(examples.shape[2:])
        widths = [channels, 2 * channels, 4 * channels, 4 * channels]
        for width, pooled_from in zip(widths, _POOLED_FROM, strict=True):
            self.layers.append(nn.Conv2d(before, width, 3, padding=1, bias=False))
            if side >= pooled_from:
                self.layers.append(nn.MaxPool2d(2, ceil_mode=True))
                side = -(-side // 2)
            self.layers.extend([nn.BatchNorm2d(width), nn.ReLU()])
            before = width
        self.layers.extend([nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(4 * before, classes)])

    def forward(self, images: Tensor) -> Tensor:
        centred = shrink(images, self.side) - self.mean
        parts = torch.split(centred.contiguous(memory_format=torch.channels_last), _IMAGES_AT_ONCE)
        return torch.cat([self.layers(part) for part in parts])


class _KernelMachine(nn.Module):
    """A weighted sum of the kernels of some centres."""

    def __init__(self, kernel: Kernel, centres: Tensor, weights: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.kernel, self.centres, self.weights, self.bias = kernel, centres, weights, bias

    def forward(self, inputs: Tensor) -> Tensor:
        similarities = self.kernel.between(self.kernel(inputs), self.centres)
        return _LOGITS_PER_TARGET * (similarities @ self.weights + self.bias)
