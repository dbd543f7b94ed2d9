"""Makes a classifier that fits a number of bytes, and lowers the resolution of images."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from consolibench.continual.contract import Stream
from consolibench.continual.packing import bits_in_module, most_bytes
from consolibench.core.errors import CannotFitError
from consolibench.core.products import Linear

_NAME_BYTES = 96  # left for the name, type and shape of the packed network in a memory
_SPARE_TENSOR_BYTES = 160  # left for those of a tensor beside it, with its header and its levels
_INPUTS_PER_UNIT = 6  # a network that must be small gives up pixels until it has this ratio
_LEAST_SIDE = 4


def shrink(inputs: Tensor, side: int | None) -> Tensor:
    """Lower the resolution of images, by taking the mean over the area of each new pixel.

    Args:
        inputs: Images (rows, channels, height, width), or traces (rows, latent).
        side: The most pixels along the longer side, or None for any number.

    Returns:
        The images in the same proportions. Traces, and images that are small enough, are unchanged.
    """
    return _resized(inputs, shrunk_shape(inputs.shape[1:], side))


def shrunk_shape(shape: Sequence[int], side: int | None) -> tuple[int, ...]:
    """Return the shape of one input after `shrink`."""
    if side is None or len(shape) == 1 or side >= max(shape[1:]):
        return tuple(shape)
    return (shape[0], *(max(1, round(n * side / max(shape[1:]))) for n in shape[1:]))


def _resized(inputs: Tensor, shape: tuple[int, ...]) -> Tensor:
    if shape == inputs.shape[1:]:
        return inputs
    rows, columns = (_areas(inputs.shape[axis], shape[axis], inputs) for axis in (-2, -1))
    return ((inputs @ columns).mT @ rows).mT.contiguous()


def _areas(old: int, new: int, like: Tensor) -> Tensor:
    """Return the share (old, new) that each old pixel of a line has in each new one."""
    before, after = (torch.arange(n + 1, device=like.device) / n for n in (old, new))
    overlap = before[1:, None].minimum(after[1:]) - before[:-1, None].maximum(after[:-1])
    return (overlap.clamp(min=0) * new).to(like.dtype)


class _Pixels(nn.Module):
    """Turns images of any resolution into vectors of one length."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, images: Tensor) -> Tensor:
        return _resized(images, self.shape).flatten(1)


class _Traces(nn.Module):
    """Centres traces on the mean of some examples, and scales them to a mean variance of 1."""

    mean: Tensor
    scale: Tensor

    def __init__(self, examples: Tensor) -> None:
        super().__init__()
        self.shape = tuple(examples.shape[1:])
        self.register_buffer("mean", examples.mean(0))
        self.register_buffer(
            "scale", (examples - self.mean).square().mean().sqrt().clamp(min=1e-12)
        )

    def forward(self, traces: Tensor) -> Tensor:
        return (traces - self.mean) / self.scale


class _Linear(Linear):
    least_rows = 128  # in a smaller batch, layers of this size gain nothing from oneDNN


def sized_network(
    stream: Stream,
    size: int | None,
    examples: Tensor | None = None,
    *,
    hidden: int = 256,
    layers: int = 1,
    bits: int = 8,
    side: int | None = None,
    spare_bits_per_weight: int = 0,
    spare_bits_per_input: int = 0,
) -> nn.Sequential:
    """Make the widest multilayer perceptron that fits a number of bytes once it is packed.

    Where the bytes are few, it reads images at a lower resolution. Its structure depends only on
    the arguments other than `examples`, so the same call makes a module for `unpack_module`.

    Args:
        stream: Gives the shape of an input and the number of classes.
        size: The most bytes of a memory that holds `pack_module(network, bits)`, or None for any.
        examples: Inputs (rows, *stream.shape). A network for traces keeps their mean and scale as
            buffers, and standardises by them. Leave it out if the weights will be unpacked.
        hidden: The most units in a hidden layer.
        layers: The number of hidden layers.
        bits: What `pack_module` will be given.
        side: The highest resolution at which it may read images, as for `shrink`.
        spare_bits_per_weight: Leaves room within `size` for a packed tensor with this many bits for
            each weight, such as its importance.
        spare_bits_per_input: Likewise, for each number that the network reads.

    Returns:
        A module from inputs (rows, *stream.shape) to logits (rows, stream.classes). It also takes
        images that have been shrunk to `side`. Its first layer has no weights: it flattens inputs
        to the numbers that the network reads, and its `shape` is theirs before that.

    Raises:
        CannotFitError: If not even one hidden unit fits.
    """
    is_traces = len(stream.shape) == 1
    if size is not None and spare_bits_per_weight:
        size = (size - _SPARE_TENSOR_BYTES) * bits // (bits + spare_bits_per_weight)
    if size is not None and spare_bits_per_input:
        size -= _SPARE_TENSOR_BYTES
        at_full_resolution = size - math.prod(stream.shape) * spare_bits_per_input // 8 - 1
        # A small network reads fewer numbers than that, and has at least one weight for each.
        size = max(at_full_resolution, size * bits // (bits + spare_bits_per_input))

    def sizes(side: int, width: int) -> list[int]:
        return [math.prod(shrunk_shape(stream.shape, side)), *[width] * layers, stream.classes]

    def needed(side: int, width: int) -> int:
        shapes = [s for a, b in pairwise(sizes(side, width)) for s in ((b, a), (b,))]
        buffers = [stream.shape, ()] if is_traces else []
        total = sum(most_bytes(s, bits_in_module(s, bits, is_weight=True)) for s in shapes)
        total += sum(most_bytes(s, bits_in_module(s, bits, is_weight=False)) for s in buffers)
        return _NAME_BYTES + total

    def widest(side: int) -> int:
        return bisect_right(
            range(1, hidden + 1), math.inf if size is None else size, key=lambda w: needed(side, w)
        )

    side = _LEAST_SIDE if is_traces else max(shrunk_shape(stream.shape, side)[1:])
    while side > _LEAST_SIDE and widest(side) < min(hidden, sizes(side, 1)[0] / _INPUTS_PER_UNIT):
        side -= 1
    width = widest(side)
    if not width:
        raise CannotFitError(f"its smallest network takes {needed(side, 1):,} bytes")

    known = torch.zeros(1, *stream.shape) if examples is None else examples
    pixels = _Pixels(shrunk_shape(stream.shape, side))
    network = nn.Sequential(_Traces(known) if is_traces else pixels)
    for number, (inputs, outputs) in enumerate(pairwise(sizes(side, width))):
        if number:
            network.append(nn.ReLU())
        linear = _Linear(inputs, outputs)
        nn.init.xavier_uniform_(linear.weight)
        nn.init.zeros_(linear.bias)
        network.append(linear)
    return network
