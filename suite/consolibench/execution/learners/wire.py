"""The messages between a harness and a method in another process. Nothing is ever pickled.

A message is two frames, each an 8-byte little-endian length and a body: first JSON, then the
safetensors that the JSON refers to. In the JSON, scalars stand for themselves and anything else
is a list that starts with its kind.
"""

import json
import os
import struct
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import IO, Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn

from consolibench.core.lazy import resolve
from consolibench.family.contract import PORTABLE

MAX_JSON_BYTES = 1 << 28  # toward the method, whose source travels as JSON
MAX_REPLY_JSON_BYTES = 1 << 22
MAX_TENSOR_BYTES = 1 << 32

_LENGTH = struct.Struct("<Q")
_MARK = (1 << 64) - 1  # in place of a length; the two numbers of a `Mark` follow, and no body


class Mark(NamedTuple):
    """A request to the supervisor, which the method never sees and so cannot answer."""

    number: int  # for the supervisor to repeat in its answer
    ends_the_method: bool  # or else it only asks what the method has cost


def send(stream: IO[bytes], message: object) -> None:
    """Write one message. Anything but tensors and plain data raises `TypeError` before writing."""
    tensors: dict[str, Tensor] = {}
    text = json.dumps(_flatten(message, tensors)).encode()
    try:
        blob = safetensors.torch.save(tensors) if tensors else b""
    except KeyError as error:
        raise TypeError(f"safetensors has no type {error}") from error
    stream.writelines([_LENGTH.pack(len(text)), text, _LENGTH.pack(len(blob)), blob])
    stream.flush()


def receive(stream: IO[bytes], *, trusted: bool = False, limit: int = MAX_TENSOR_BYTES) -> Any:
    """Read one message, raising `EOFError` if the stream ends and `ValueError` if it is malformed.

    The sender is `trusted` only if it is the harness. Only then may the JSON be long, or describe a
    module, whose configuration could ask for any amount of memory. `limit` is the most bytes that
    the tensors may take.
    """
    text = _read_frame(stream, MAX_JSON_BYTES if trusted else MAX_REPLY_JSON_BYTES)
    blob = _read_frame(stream, min(limit, MAX_TENSOR_BYTES))
    try:
        return _rebuild(json.loads(text), safetensors.torch.load(blob) if blob else {}, trusted)
    except Exception as error:  # the sender may have written anything
        raise ValueError(f"{type(error).__name__}: {error}") from error


def send_mark(stream: IO[bytes], mark: Mark) -> None:
    """Write a mark, at which `relay` stops."""
    stream.writelines(map(_LENGTH.pack, (_MARK, *mark)))
    stream.flush()


def relay(source: int, target: int) -> Mark | None:
    """Copy frames between two file descriptors up to a mark, and return that.

    Return None if the source ends first. No byte of a frame is left in this process's memory.
    """
    buffer = memoryview(bytearray(1 << 16))

    def read(length: int) -> memoryview:
        if not (count := os.readv(source, [buffer[:length]])):
            raise EOFError
        return buffer[:count]

    def read_number() -> int:
        found = b""
        while len(found) < _LENGTH.size:
            found += read(_LENGTH.size - len(found))
        return int(_LENGTH.unpack(found)[0])

    try:
        while (left := read_number()) != _MARK:
            os.write(target, _LENGTH.pack(left))
            while left:
                part = read(left)
                left -= len(part)
                while part:
                    part = part[os.write(target, part) :]
        return Mark(read_number(), bool(read_number()))
    except EOFError:
        return None
    finally:
        buffer[:] = bytes(len(buffer))


def _read_frame(stream: IO[bytes], limit: int) -> bytes:
    (length,) = _LENGTH.unpack(_read_exactly(stream, _LENGTH.size))
    if length > limit:
        raise ValueError(f"it announces {length:,} bytes, and the limit is {limit:,}")
    return _read_exactly(stream, length)


def _read_exactly(stream: IO[bytes], length: int) -> bytes:
    body = stream.read(length)
    if len(body) < length:
        raise EOFError
    return body


def _flatten(value: object, tensors: dict[str, Tensor]) -> object:
    """Return `value` as a tree for JSON, and add its tensors to `tensors`."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Tensor):
        if value.layout != torch.strided or value.is_quantized or value.is_nested:
            raise TypeError("a sparse, nested or quantised tensor is not plain data")
        # A copy, because safetensors refuses tensors that share memory.
        key = str(len(tensors))
        tensors[key] = value.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        return ["tensor", key, str(value.device)]
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return [kind, [_flatten(item, tensors) for item in value]]
    if isinstance(value, Mapping):
        # As pairs, since JSON would turn every key into a string.
        return ["dict", [_flatten_pair(key, item, tensors) for key, item in value.items()]]
    name = f"{type(value).__module__}:{type(value).__qualname__}"
    if name in PORTABLE and isinstance(value, nn.Module):
        frozen = not any(weight.requires_grad for weight in value.parameters())
        weights = _flatten(value.state_dict(), tensors)
        return ["module", name, value.config, weights, value.training, frozen]
    if name in PORTABLE and is_dataclass(value):
        content = {field.name: getattr(value, field.name) for field in fields(value)}
        return ["dataclass", name, _flatten(content, tensors)]
    raise TypeError(f"{type(value).__name__} is neither a tensor nor plain data")


def _flatten_pair(key: object, item: object, tensors: dict[str, Tensor]) -> list[object]:
    try:
        return [_flatten(key, tensors), _flatten(item, tensors)]
    except TypeError as error:
        raise TypeError(f"under {key!r:.40}, {error}") from error


def _rebuild(tree: Any, tensors: dict[str, Tensor], trusted: bool) -> Any:
    """Undo `_flatten`."""
    match tree:
        case None | bool() | int() | float() | str():
            return tree
        case ["tensor", key, device]:
            # The copy has torch's usual memory alignment, on which rounding can depend.
            return tensors.pop(key).to(device if trusted else "cpu", copy=True)
        case ["list" | "tuple" as kind, list(items)]:
            rebuilt = [_rebuild(item, tensors, trusted) for item in items]
            return rebuilt if kind == "list" else tuple(rebuilt)
        case ["dict", list(pairs)]:
            return {_rebuild(k, tensors, trusted): _rebuild(v, tensors, trusted) for k, v in pairs}
        case ["dataclass", name, content] if is_dataclass(_portable(name, trusted)):
            return PORTABLE[name](**_rebuild(content, tensors, trusted))
        case ["module", name, config, weights, training, frozen] if trusted:
            # Initialising the weights must not use up the method's random numbers.
            with torch.random.fork_rng(devices=[]):
                module = _portable(name, trusted)(**config)
            module.load_state_dict(_rebuild(weights, tensors, trusted))
            return module.train(training).requires_grad_(not frozen)
    raise ValueError("it holds something other than tensors and plain data")


def _portable(name: str, trusted: bool) -> Any:
    if trusted and name not in PORTABLE:  # the method's file need not have imported it
        resolve(name)
    return PORTABLE[name]
