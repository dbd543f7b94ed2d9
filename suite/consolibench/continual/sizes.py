"""Measures a memory in bytes, and finds the largest one that fits a budget."""

from collections.abc import Callable, Mapping

import torch
from safetensors.torch import save
from torch import Tensor

from consolibench.core.errors import CannotFitError

_SLACK = 0.005  # `fill` may leave this share of the bytes unused, to save attempts
_USUAL_OVERHEAD = 64  # bytes of a packed tensor that are not its values


def serialise(memory: Mapping[str, Tensor]) -> bytes:
    """Return a memory in the safetensors format, which is the form that survives the night."""
    # Copies, because safetensors refuses views and tensors that share their storage.
    layout = torch.contiguous_format
    return save(
        {k: v.detach().to("cpu", copy=True, memory_format=layout) for k, v in memory.items()}
    )


def memory_size(memory: Mapping[str, Tensor]) -> int:
    """Return the size of a memory as the harness counts it.

    Args:
        memory: Tensors by name.

    Returns:
        The length in bytes of its safetensors form: the values, and about 60 more for each
        tensor's name, type and shape.
    """
    return len(serialise(memory))


def bytes_for_values(size: int, tensors: int) -> int:
    """Estimate how many bytes are left for values, after the headers of some packed tensors.

    Args:
        size: The bytes that they may take in a memory, joined under one name.
        tensors: How many they are.

    Returns:
        An estimate to choose a width or a rank by. `fill` makes sure that a memory fits.
    """
    return size - tensors * _USUAL_OVERHEAD


def fill(
    budget: int | None, build: Callable[[int], dict[str, Tensor]], most: int, least: int = 1
) -> dict[str, Tensor]:
    """Return the largest of a series of memories that fits a budget, or one within 0.5% of it.

    Args:
        budget: The most bytes that the memory may take. None takes the largest.
        build: Takes a count, such as of examples or of components, and returns a memory whose size
            grows with it. It is called a few times.
        most: The largest count.
        least: The smallest count.

    Returns:
        What `build` returned.

    Raises:
        CannotFitError: If even `build(least)` is too large.
    """
    if budget is None:
        return build(most)
    best = build(least)
    fits, used = least, memory_size(best)
    if used > budget:
        raise CannotFitError(f"its smallest memory takes {used:,} bytes")
    too_many, count = most + 1, 4 * least + 1
    while fits + 1 < too_many and used < (1 - _SLACK) * budget:
        count = min(max(count, fits + 1), too_many - 1)
        memory = build(count)
        size = memory_size(memory)
        bytes_each = max(size - used, 1) / (count - fits)
        if size <= budget:
            best, fits, used = memory, count, size
        else:
            too_many = count
        count = fits + int(((1 - _SLACK / 2) * budget - used) / bytes_each)
    return best
