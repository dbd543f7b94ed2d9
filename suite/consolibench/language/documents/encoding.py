"""The bytes in which a compressed cache is stored. Their length is what a budget counts.

The heads follow each other, layer by layer. All numbers are little-endian. A head has:

    2 bytes     its number of slots
    1 byte      its bit depth, plus 128 if its slots have a bias
    the biases  in float16, if it has them
    the slots   at a depth of 16 or 32, the keys and then the values as floats

At a depth of 1 to 8 the first slot stays in float16, since it is mostly the attention sink, whose
outliers would stretch the scales. The others are rounded to evenly spaced levels between their
least and their greatest number, as in "KIVI: A Tuning-Free Asymmetric 2bit Quantization for KV
Cache": keys by channel in groups of 64 slots, and values by slot. Each such range takes two
float16, its low end and its step.
"""

import io
import math
import struct
from typing import Any, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from consolibench.core.errors import MethodError
from consolibench.language.cache.rewrites import Layout
from consolibench.language.cache.slots import Slots
from consolibench.language.documents.task import Depth

EMPTY = -1  # the position of a slot that is not there

_HEADER = struct.Struct("<HB")
_MAX_SLOTS = 65_535
_HAS_BIAS = 128
_KEY_GROUP = 64  # slots
_HALF, _SINGLE = np.dtype("<f2"), np.dtype("<f4")

Array = NDArray[Any]


def head_bytes(slots: Tensor, bits: int | Tensor, size: int, *, bias: bool = False) -> Tensor:
    """Return the length that `encode` gives heads of so many `slots`, without encoding them."""
    first, others = slots.clamp(max=1), (slots - 1).clamp(min=0)
    ranges = size * ((others + _KEY_GROUP - 1) // _KEY_GROUP) + others
    rounded = 4 * size * first + 4 * ranges + 2 * ((others * size * bits + 7) // 8)
    floats = slots * size * bits // 4
    is_float = torch.as_tensor(bits, device=slots.device) > 8
    return _HEADER.size + 2 * slots * bias + torch.where(is_float, floats, rounded)


def encode(kept: Slots, bits: int | Tensor) -> bytes:
    """Return the bytes of one text's slots, at a depth for all heads or for each of them.

    Raises:
        MethodError: If the format cannot hold them.
    """
    depths = _depths(bits, tuple(kept.keys.shape[1:3]))
    is_filled = _by_head(kept.positions != EMPTY)
    if is_filled.sum(1).max() > _MAX_SLOTS:
        raise MethodError(f"a head has {is_filled.sum(1).max():,} slots, of at most {_MAX_SLOTS:,}")
    keys, values = _by_head(kept.keys.float()), _by_head(kept.values.float())
    biases = None if kept.bias is None else _by_head(kept.bias.float())
    parts = []
    for head, (filled, depth) in enumerate(zip(is_filled, depths, strict=True)):
        parts.append(_HEADER.pack(filled.sum(), depth if biases is None else depth + _HAS_BIAS))
        if biases is not None:
            parts.append(_floats(biases[head][filled], _HALF).tobytes())
        parts.append(_encode_side(keys[head][filled], depth, by_channel=True))
        parts.append(_encode_side(values[head][filled], depth, by_channel=False))
    return b"".join(parts)


def decode(encoded: bytes, layout: Layout) -> Slots:
    """Return the slots that `encode` stored, on the CPU. Their positions count from 0.

    Heads that hold fewer than the fullest end in empty slots.
    """
    stream, heads = io.BytesIO(encoded), []
    for _ in range(layout.layers * layout.heads):
        slots, flags = _HEADER.unpack(stream.read(_HEADER.size))
        has_bias, depth = divmod(flags, _HAS_BIAS)
        bias = _read(stream, _HALF, slots) if has_bias else np.zeros(slots)
        keys = _decode_side(stream, slots, layout.size, depth, by_channel=True)
        values = _decode_side(stream, slots, layout.size, depth, by_channel=False)
        heads.append((keys, values, np.arange(slots), bias))
    width = max(len(keys) for keys, *_ in heads)

    def padded(part: int, filling: float, dtype: type) -> Tensor:
        whole: Array = np.full((len(heads), width, *heads[0][part].shape[1:]), filling, dtype)
        for row, head in zip(whole, heads, strict=True):
            row[: len(head[part])] = head[part]
        return torch.from_numpy(whole.reshape(1, layout.layers, layout.heads, *whole.shape[1:]))

    return Slots(
        keys=padded(0, 0, np.float32),
        values=padded(1, 0, np.float32),
        positions=padded(2, EMPTY, np.int64),
        bias=padded(3, 0, np.float32),
    )


def _depths(bits: object, heads: tuple[int, ...]) -> list[int]:
    """Return the depth of each head, or say what is wrong with `bits`."""
    if isinstance(bits, Tensor) and bits.shape not in ((), heads):
        raise MethodError(
            f"the Slots' bits have the shape {tuple(bits.shape)}, and should have {heads}, which "
            "is (layers, heads)"
        )
    depths: list[Any] = [bits] * math.prod(heads)
    if isinstance(bits, Tensor):
        depths = bits.expand(heads).flatten().tolist()
    for depth in depths:
        if depth not in get_args(Depth):
            raise MethodError(f"the Slots' bits should be 1 to 8, 16 or 32, not {depth!r:.20}")
    return [int(depth) for depth in depths]


def _by_head(tensor: Tensor) -> Array:
    """Turn (1, layers, heads, …) into an array (layers × heads, …)."""
    return tensor.detach().cpu().flatten(0, 2).numpy()


def _encode_side(numbers: Array, bits: int, *, by_channel: bool) -> bytes:
    """Return the bytes of one head's keys, or of its values: (slots, size)."""
    if bits > 8:
        return _floats(numbers, _HALF if bits == 16 else _SINGLE).tobytes()
    first, others = _floats(numbers[:1], _HALF).tobytes(), numbers[1:]
    if not len(others):
        return first
    if by_channel:
        groups = np.arange(0, len(others), _KEY_GROUP)
        least, most = np.minimum.reduceat(others, groups), np.maximum.reduceat(others, groups)
    else:
        least, most = others.min(1, keepdims=True), others.max(1, keepdims=True)
    top = 2**bits - 1
    ranges = _floats(np.stack([least, (most - least) / top]), _HALF)
    low, step = _for_each_slot(ranges, len(others), by_channel=by_channel)
    levels = np.rint((others - low) / np.where(step > 0, step, 1)).clip(0, top).astype(np.uint8)
    digits = np.stack([(levels >> place) & 1 for place in range(bits)])
    return first + ranges.tobytes() + np.packbits(digits).tobytes()


def _decode_side(
    stream: io.BytesIO, slots: int, size: int, bits: int, *, by_channel: bool
) -> Array:
    """Read what `_encode_side` wrote."""
    if bits > 8:
        return _read(stream, _HALF if bits == 16 else _SINGLE, slots, size)
    first, others = _read(stream, _HALF, min(slots, 1), size), slots - 1
    if others < 1:
        return first
    shape = (math.ceil(others / _KEY_GROUP), size) if by_channel else (others, 1)
    low, step = _for_each_slot(_read(stream, _HALF, 2, *shape), others, by_channel=by_channel)
    count = bits * others * size
    packed = _read(stream, np.dtype(np.uint8), math.ceil(count / 8))
    digits = np.unpackbits(packed, count=count).reshape(bits, others, size)
    levels = sum(digit << place for place, digit in enumerate(digits))
    return np.concatenate([first, low + step * levels])


def _for_each_slot(ranges: Array, slots: int, *, by_channel: bool) -> Array:
    """Return the low ends and the steps in float32, with a row of each for every slot."""
    ranges = ranges.astype(np.float32)
    return ranges.repeat(_KEY_GROUP, 1)[:, :slots] if by_channel else ranges


def _floats(numbers: Array, dtype: np.dtype[Any]) -> Array:
    if (largest := np.abs(numbers).max(initial=0)) > (limit := float(np.finfo(dtype).max)):
        raise MethodError(
            f"the Slots hold a number of size {largest:.3g}, and their format ends at {limit:.3g}"
        )
    return numbers.astype(dtype)


def _read(stream: io.BytesIO, dtype: np.dtype[Any], *shape: int) -> Array:
    return np.frombuffer(stream.read(dtype.itemsize * math.prod(shape)), dtype).reshape(shape)
