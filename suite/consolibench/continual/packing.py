"""Packs tensors and modules into few bytes, and unpacks them.

A packed tensor is a vector of bytes that describes itself: a header, the shape, the levels that
its values were rounded to, and a code for each value. So several can be joined into one tensor,
which saves the bytes of their names.
"""

import io
import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from consolibench.continual.compression import compress, decompress
from consolibench.continual.levels import (
    FITTED_BITS,
    Floats,
    Levels,
    choose_levels,
    count_stored,
    decode,
    encode,
)

EXACT = 32  # the `bits` that keep float32 as it is

# NumPy's letter for the type of a code; its bits, or 0 if it is the value itself; twice the number
# of the tensor's dtype, plus 1 if the codes are compressed; the dimensions; the bytes of the codes.
_HEADER = struct.Struct("<cBBBI")
# The dtypes from number 1 on. Number 0 is float32 or int64, whichever the codes stand for.
_DTYPES = (
    torch.bool,
    torch.uint8,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.float16,
    torch.bfloat16,
    torch.float64,
    torch.uint16,
    torch.uint32,
    torch.uint64,
)
_FIRST_LOOK = 1000  # values in which most tensors already show that they have many distinct ones


class Unpacked(NamedTuple):
    """A tensor, with the bits and the levels that it was packed at."""

    tensor: Tensor
    bits: int
    levels: Levels


def pack(tensor: Tensor, bits: int = 8) -> Tensor:
    """Round a tensor to 2 ** `bits` levels, and compress it without further loss.

    Up to 4 bits, the levels are fitted to the values for the least squared error (Lloyd's
    algorithm), so a tensor with no more distinct values than levels is kept exactly. With more
    bits, the levels are evenly spaced from the least value to the greatest; but up to 16 distinct
    values are kept exactly if that takes no more bytes. Integers and booleans are always exact.
    The codes are compressed with bzip2 or a Huffman code, where that makes them shorter.

    Args:
        tensor: Finite real numbers, of any shape. They share the levels, so should be of similar
            size. Float64 is kept to the precision of float32.
        bits: From 1 to 8, or 32 to keep float32 exactly.

    Returns:
        A vector of uint8. For floats it has at most `bits` for each value and 72 bytes, plus 4 for
        each dimension.
    """
    levels = levels_for(tensor, bits)
    if tensor.dtype == torch.bool:
        return pack_at(tensor, 1, np.array([0, 1], "<f4"))
    if len(levels) and bits > FITTED_BITS:
        fewer = _bits_to_list(_finite_values(tensor))
        if fewer and most_bytes(tensor.shape, fewer) <= most_bytes(tensor.shape, bits):
            return pack_at(tensor, fewer, levels_for(tensor, fewer))
    return pack_at(tensor, bits, levels)


def levels_for(tensor: Tensor, bits: int) -> Levels:
    """Return the levels to round a tensor to, as they are stored. There may be none."""
    if bits not in (*range(1, 9), EXACT):
        raise ValueError(f"bits should be from 1 to 8, or {EXACT}, not {bits}")
    if bits == EXACT or not (tensor.is_floating_point() and tensor.numel()):
        return np.zeros(0, "<f4")
    return choose_levels(_finite_values(tensor), bits)


def pack_at(tensor: Tensor, bits: int, levels: Levels) -> Tensor:
    """Pack a tensor with levels from `levels_for`, which may have been another tensor's."""
    if tensor.dtype not in (torch.float32, torch.int64, *_DTYPES):
        raise ValueError(f"a tensor of {tensor.dtype} cannot be packed; convert it to float32")
    codes: NDArray[Any]
    if len(levels):
        codes = encode(_finite_values(tensor), bits, levels)
    elif tensor.is_floating_point():
        codes, bits = tensor.detach().cpu().float().numpy(), 0
    else:
        integers = tensor.cpu().long().numpy()
        codes, bits = integers.astype(_smallest_type(integers)), 0
    body = plain = _join_bits(codes, bits) if bits else codes.tobytes()
    if codes.dtype != np.float32:  # on which compression gains little, and takes long
        body = min(plain, compress(codes), key=len)
    dtype_number = _DTYPES.index(tensor.dtype) + 1 if tensor.dtype in _DTYPES else 0
    flags = 2 * dtype_number + (body is not plain)
    header = _HEADER.pack(codes.dtype.char.encode(), bits, flags, tensor.ndim, len(body))
    whole = header + np.array(tensor.shape, "<u4").tobytes() + levels.tobytes() + body
    return torch.from_numpy(np.frombuffer(whole, np.uint8).copy()).to(tensor.device)


def rounded(tensor: Tensor, bits: int, levels: Levels | None = None) -> Tensor:
    """Return floats as `pack_at` would keep them, without the time to compress them."""
    if levels is None:
        levels = levels_for(tensor, bits)
    if not len(levels):
        return tensor
    values = decode(encode(_finite_values(tensor), bits, levels), bits, levels)
    return torch.from_numpy(values).view(tensor.shape).to(tensor.device)


def unpack(packed: Tensor) -> Tensor:
    """Undo `pack`.

    Args:
        packed: What `pack` returned.

    Returns:
        A tensor of the original shape and dtype.
    """
    if len(tensors := unpack_all(packed)) != 1:
        raise ValueError(f"it holds {len(tensors)} packed tensors; use unpack_all")
    return tensors[0]


def unpack_all(packed: Tensor) -> list[Tensor]:
    """Undo `pack` for several tensors.

    Args:
        packed: Results of `pack`, joined by `torch.cat`.

    Returns:
        The tensors in order, each as `unpack` gives it.
    """
    return [part.tensor for part in unpack_with_levels(packed)]


def unpack_with_levels(packed: Tensor) -> Iterator[Unpacked]:
    """Yield the tensors of `unpack_all`, each with its bits and its levels."""
    if packed.dtype != torch.uint8 or packed.ndim != 1:
        raise ValueError("only what `pack` returned can be unpacked, which is a vector of uint8")
    stream = io.BytesIO(packed.cpu().numpy().tobytes())
    while header := stream.read(_HEADER.size):
        kind, bits, flags, dimensions, length = _HEADER.unpack(header)
        dtype_number, is_compressed = divmod(flags, 2)
        shape = np.frombuffer(stream.read(4 * dimensions), "<u4").tolist()
        levels = np.frombuffer(stream.read(4 * count_stored(bits) if bits else 0), "<f4")
        body = stream.read(length)
        if is_compressed:
            values = decompress(body, kind.decode(), math.prod(shape))
        else:
            values = np.frombuffer(body, kind.decode())
        if bits:
            codes = values if is_compressed else _split_bits(values, bits, math.prod(shape))
            values = decode(codes, bits, levels)
        wide = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        tensor = torch.from_numpy(wide.reshape(shape))
        if dtype_number:
            tensor = tensor.to(_DTYPES[dtype_number - 1])
        yield Unpacked(tensor.to(packed.device), bits or EXACT, levels)


def pack_module(module: nn.Module, bits: int = 8) -> Tensor:
    """Pack the weights and buffers of a module.

    Args:
        module: Any module.
        bits: As for `pack`. Vectors of weights, such as biases, get at least 8. Vectors that are
            buffers are kept exactly, since statistics such as the variances of batch normalisation
            can differ by orders of magnitude.

    Returns:
        A vector of uint8.
    """
    return torch.cat(
        [
            pack(tensor, bits_in_module(tensor.shape, bits, isinstance(tensor, nn.Parameter)))
            for tensor in module.state_dict(keep_vars=True).values()
        ]
    )


def unpack_module(module: nn.Module, packed: Tensor) -> None:
    """Undo `pack_module`, by loading the weights and buffers into a module.

    Args:
        module: One of the same structure as the module that was packed.
        packed: What `pack_module` returned.
    """
    module.load_state_dict(dict(zip(module.state_dict(), unpack_all(packed), strict=True)))


def bits_in_module(shape: Sequence[int], bits: int, is_weight: bool) -> int:
    """Return the bits that `pack_module(module, bits)` gives a weight or a buffer of this shape."""
    if is_weight:
        return bits if len(shape) > 1 else max(bits, 8)
    is_vector = sum(length > 1 for length in shape) <= 1  # such as (1, channels, 1, 1)
    return EXACT if is_vector else bits


def most_bytes(shape: Sequence[int], bits: int) -> int:
    """Return the most bytes that `pack` takes for floats of this shape."""
    numbers = len(shape) + (0 if bits == EXACT else count_stored(bits))
    return _HEADER.size + 4 * numbers + math.ceil(math.prod(shape) * bits / 8)


def _bits_to_list(values: Floats) -> int | None:
    """Return the fewest bits whose fitted levels hold every distinct value, if there are such."""
    most = 1 << FITTED_BITS
    if len(np.unique(values[:_FIRST_LOOK])) > most:
        return None
    distinct = len(np.unique(values))
    return max(1, math.ceil(math.log2(distinct))) if distinct <= most else None


def _smallest_type(integers: NDArray[np.int64]) -> type[np.signedinteger]:
    largest = max(int(integers.max(initial=0)), -1 - int(integers.min(initial=0)))
    return next(t for t in (np.int8, np.int16, np.int32, np.int64) if largest <= np.iinfo(t).max)


def _finite_values(tensor: Tensor) -> Floats:
    values = tensor.detach().cpu().float().numpy().ravel()
    if not np.isfinite(values).all():
        raise ValueError("a tensor to pack holds NaN or infinity")
    return values


def _join_bits(codes: NDArray[np.uint8], bits: int) -> bytes:
    """Write the lowest bit of every code, then the next bit of every code, and so on."""
    return np.packbits(np.concatenate([codes & (1 << bit) for bit in range(bits)])).tobytes()


def _split_bits(joined: NDArray[np.uint8], bits: int, count: int) -> NDArray[np.uint8]:
    """Undo `_join_bits` for `count` codes."""
    planes = np.unpackbits(joined, count=bits * count).reshape(bits, count)
    codes: NDArray[np.uint8] = np.bitwise_or.reduce([p << bit for bit, p in enumerate(planes)])
    return codes
