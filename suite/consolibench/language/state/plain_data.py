"""Stores plain data as one tensor of bytes, with no pickle.

Plain data is None, numbers, strings, NumPy arrays and tensors, and Python's usual containers of
those. The bytes are a safetensors file. Its tensor "tree" is JSON in which a scalar stands for
itself, and anything else is a list that starts with its kind.
"""

import io
import json
from collections import Counter, OrderedDict, deque
from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

_SCALARS = type(None), bool, int, float, str
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, OrderedDict, Counter)}


def encode(value: object, refused: Container[int] = ()) -> Tensor:
    """Return the bytes of `value`.

    Raise `TypeError` if it is not plain data, or holds an object whose `id` is among the `refused`.
    """
    tensors: dict[str, Tensor] = {}

    def stored(tensor: Tensor) -> str:
        name = str(len(tensors))
        tensors[name] = tensor.detach().to("cpu", copy=True).contiguous()
        return name

    def flatten(part: Any) -> Any:
        kind = type(part)
        if kind in _SCALARS:
            return part
        if kind in _COLLECTIONS.values():
            return [kind.__name__, list(map(flatten, part))]
        if kind in _MAPPINGS.values():
            return [kind.__name__, [[flatten(key), flatten(item)] for key, item in part.items()]]
        if kind is deque:
            return ["deque", list(map(flatten, part)), part.maxlen]
        if (kind is np.ndarray or isinstance(part, np.generic)) and not part.dtype.hasobject:
            np.save(file := io.BytesIO(), part, allow_pickle=False)
            return ["array" if kind is np.ndarray else "scalar", stored(_bytes(file.getvalue()))]
        if isinstance(part, Tensor) and part.layout == torch.strided and id(part) not in refused:
            return ["tensor", stored(part), part.is_cpu]
        raise TypeError(f"a {kind.__name__} is not plain data")

    try:
        tree = json.dumps(flatten(value))
        return _bytes(safetensors.torch.save(tensors | {"tree": _bytes(tree.encode())}))
    except RecursionError as error:
        raise TypeError("it contains itself") from error
    except KeyError as error:
        raise TypeError(f"safetensors has no type {error}") from error


def decode(encoded: Tensor, device: str) -> Any:
    """Undo `encode`. A tensor that was not on the CPU comes back on `device`."""
    with torch.device("cpu"):
        tensors = safetensors.torch.load(encoded.cpu().numpy().tobytes())

    def rebuild(node: Any) -> Any:
        match node:
            case ["tensor", name, is_cpu]:
                return tensors[name].to("cpu" if is_cpu else device, copy=True)
            case [("array" | "scalar") as kind, name]:
                array = np.load(io.BytesIO(tensors[name].numpy().tobytes()), allow_pickle=False)
                return array if kind == "array" else array[()]
            case ["deque", items, length]:
                return deque(map(rebuild, items), length)
            case [kind, items] if kind in _MAPPINGS:
                return _MAPPINGS[kind]({rebuild(key): rebuild(item) for key, item in items})
            case [kind, items]:
                return _COLLECTIONS[kind](map(rebuild, items))
        return node

    return rebuild(json.loads(tensors["tree"].numpy().tobytes()))


def count_numbers(value: object) -> int:
    """Return how many numbers plain data holds, not counting the keys of its dicts."""
    if isinstance(value, Tensor):
        return value.numel()
    if isinstance(value, np.ndarray):
        return value.size
    if isinstance(value, Mapping):
        return sum(map(count_numbers, value.values()))
    if isinstance(value, list | tuple | set | frozenset | deque):
        return sum(map(count_numbers, value))
    return int(isinstance(value, int | float | np.number))


def _bytes(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)
