"""A document's attention to itself, of which only the parts that a method asks for are computed.

With 8,000 tokens and 90 heads the whole would take 23 GB. The rules that evict need only its last
rows or its sum over the rows, and they were written for a tensor. So this is one.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from consolibench.language.cache.slots import attention_paid

MAX_BYTES = 2 << 30  # of the rows that are computed at once

_BLOCK = 128  # rows of one layer
_OVER_THE_ROWS: list[Any] = [((3,), {}), ((-2,), {}), ((), {"dim": 3}), ((), {"dim": -2})]
_DESCRIBING: set[Any] = {Tensor.size, Tensor.dim, Tensor.numel, Tensor.__len__}
_DESCRIBING |= {getattr(Tensor, name).__get__ for name in ("shape", "ndim", "dtype", "device")}


class LazyAttention(Tensor):
    """Stands for the tensor (1, layers, heads, tokens, tokens). Make one with `lazy_attention`."""

    _queries: Tensor
    _keys: Tensor
    _blank: Tensor  # a plain tensor of the same shape, which takes no memory

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if args and isinstance(self := args[0], LazyAttention):
            if func in _DESCRIBING:
                return func(self._blank, *args[1:], **kwargs)
            if func is Tensor.__getitem__ and (part := self._part(args[1])) is not None:
                return part
            if func in (Tensor.sum, torch.sum) and (args[1:], kwargs) in _OVER_THE_ROWS:
                return self._sum()
            if func in (Tensor.mean, torch.mean) and (args[1:], kwargs) in _OVER_THE_ROWS:
                return self._sum() / self._length
        return func(*_computed(args), **{k: _computed(v) for k, v in kwargs.items()})

    @property
    def _length(self) -> int:
        return self._keys.shape[3]

    @cached_property
    def _whole(self) -> Tensor:
        return self._rows(range(self._length))

    def _part(self, index: Any) -> Tensor | None:
        """Return `self[index]` if that is `[..., rows, columns]` with adjacent rows, else None."""
        if not (isinstance(index, tuple) and len(index) == 3 and index[0] is Ellipsis):
            return None
        _, rows, columns = index
        if not isinstance(columns, int | slice):
            return None
        if isinstance(rows, int):
            row = range(self._length)[rows]
            return self._rows(range(row, row + 1))[..., 0, columns]
        if isinstance(rows, slice) and rows.step is None:
            return self._rows(range(self._length)[rows])[..., columns]
        return None

    def _rows(self, rows: range) -> Tensor:
        shape = torch.Size([*self._keys.shape[:3], len(rows), self._length])
        if 4 * shape.numel() > MAX_BYTES:
            raise MemoryError(
                f"this much of cache.attention would take {4 * shape.numel() / 2**30:.1f} GiB; "
                "take its last rows, as in `[..., -32:, :]`, or its `.sum(3)`, before anything else"
            )
        result = self._keys.new_empty(shape)
        for layer, first, block in self._blocks(rows):
            result[:, layer, :, first - rows.start :][:, :, :_BLOCK] = block
        return result

    def _sum(self) -> Tensor:
        total = self._keys.new_zeros(self._keys.shape[:4])
        for layer, _, block in self._blocks(range(self._length)):
            total[:, layer] += block.sum(2)
        return total

    def _blocks(self, rows: range) -> Iterator[tuple[int, int, Tensor]]:
        """Yield the rows in blocks (1, heads, n, tokens), each after its layer and first row."""
        for layer in range(self._keys.shape[1]):
            for first in rows[::_BLOCK]:
                end = min(first + _BLOCK, rows.stop)
                queries, keys = self._queries[:, layer, :, :, first:end], self._keys[:, layer]
                paid = attention_paid(queries, keys[:, :, :end])
                yield layer, first, pad(paid, (0, self._length - end))


def lazy_attention(queries: Tensor, keys: Tensor) -> Tensor:
    """Return `attention_paid(queries, keys)` for a whole document, without computing it yet."""
    blank = keys.new_zeros(()).expand(*keys.shape[:4], keys.shape[3])
    lazy = blank.as_subclass(LazyAttention)
    lazy._queries, lazy._keys, lazy._blank = queries, keys, blank
    return lazy


def _computed(value: Any) -> Any:
    """Return an argument of a function of torch, with the whole tensor for each lazy one."""
    if type(value) in (list, tuple):
        return type(value)(map(_computed, value))
    return value._whole if isinstance(value, LazyAttention) else value
