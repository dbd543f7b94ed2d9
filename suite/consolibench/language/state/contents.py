"""Tells whether some code has changed an object, whatever its type."""

import zlib
from collections import deque
from collections.abc import Container, Hashable, Mapping
from functools import partial
from types import MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

_DEPTH = 8  # how far attributes and containers are followed


def contents(value: Any, ignored: Container[int] = (), depth: int = _DEPTH) -> Hashable:
    """Return something that changes when `value`, or what it holds, is replaced or written to.

    Changes inside the objects whose `id` is among the `ignored` do not count.
    """

    def of(part: object) -> Hashable:
        return contents(part, ignored, depth - 1)

    if id(value) in ignored:
        return id(value)
    if isinstance(value, Tensor):
        return id(value), value.shape, _checksum(value)
    if isinstance(value, int | float | str):
        return repr(value)
    if not depth or isinstance(value, type | ModuleType):
        return id(value)
    if isinstance(value, Mapping):
        return tuple((key, of(item)) for key, item in value.items() if key != "__builtins__")
    if isinstance(value, np.ndarray):
        return hash(value.tobytes())
    if isinstance(value, list | tuple | set | deque):
        return tuple(map(of, value))
    if isinstance(value, partial):
        return of(value.func), of(value.args), of(value.keywords)
    if isinstance(value, MethodType):
        return id(value.__func__), of(value.__self__)
    return id(value), of(getattr(value, "__dict__", ""))


def _checksum(tensor: Tensor) -> int:
    copy = torch.empty(tensor.numel(), dtype=tensor.dtype, device="cpu")  # without any strides
    copy.copy_(tensor.detach().to_dense().flatten())
    return zlib.crc32(copy.view(torch.uint8).numpy().data)
