"""The arguments and the result of a method's `rewrite`, and the checks of that result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import embedding

from consolibench.core.errors import MethodError
from consolibench.family.contract import portable


@portable
@dataclass(frozen=True)
class Layout:
    """The shape of the backbone's cache.

    Attributes:
        layers: The number of layers.
        heads: The number of key and value heads in a layer. There may be more query heads.
        size: The length of one head's key or value.
    """

    layers: int
    heads: int
    size: int


@portable
@dataclass(frozen=True)
class Prefix:
    """A copy of one text's cache at the end of a line. A line is also called a step.

    Attributes:
        keys: (layers, heads, positions, size) in float32, after the rotary embedding.
        values: (layers, heads, positions, size) in float32.
        attention: (layers, positions): the share of the last step's attention that each position
            received, averaged over heads and tokens.
        start: The position at which the last step starts.
        tokens: (positions): the text so far.
        carry: The `carry` of the method's last update of this text, if any.
    """

    keys: Tensor
    values: Tensor
    attention: Tensor
    start: int
    tokens: Tensor
    carry: Tensor | None = None

    @property
    def last_step(self) -> Tensor:
        """The positions of the last step, as (layers, n)."""
        layers, length = self.attention.shape
        return torch.arange(self.start, length, device=self.keys.device).expand(layers, -1)

    def at(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Select from the cache.

        Args:
            positions: (layers, n): the positions to take in each layer.

        Returns:
            The keys and the values there, each (layers, heads, n, size).
        """
        keys, values = take_positions(positions, self.keys, self.values)
        return keys, values


@portable
@dataclass(frozen=True)
class Update:
    """What a rewrite adds to the cache.

    Attributes:
        positions: (layers, n) in int64: the positions to change, none twice in a layer.
        keys: What to add to the keys there. It must broadcast to (layers, heads, n, size).
        values: What to add to the values there, likewise.
        carry: Any tensor. It comes back as `Prefix.carry` at this text's next line end.
    """

    positions: Tensor
    keys: Tensor | None = None
    values: Tensor | None = None
    carry: Tensor | None = None


Rewrite = Callable[[Prefix], Update | None]

T = TypeVar("T", Prefix, Update)


def one_of(batch: T, row: int, **others: Any) -> T:
    """Take one text from a prefix or an update whose tensors have a batch axis before the rest."""
    taken: dict[str, Any] = {k: x[row] for k, x in vars(batch).items() if isinstance(x, Tensor)}
    return replace(batch, **taken | others)


def checked_update(update: object, cache: Tensor) -> Update:
    """Return the result of `rewrite`, or raise a `MethodError` if it does not fit `cache`.

    None becomes an update of no positions. If `cache` has a batch axis, so must the update.
    """
    *batch, layers, heads, length, size = cache.shape
    if update is None:
        return Update(torch.zeros(*batch, layers, 0, dtype=torch.int64))
    if not isinstance(update, Update):
        raise MethodError(f"rewrite should return an Update or None, not {type(update).__name__}")
    positions: object = update.positions
    if not (
        isinstance(positions, Tensor)
        and positions.dtype == torch.int64
        and positions.shape[:-1] == (*batch, layers)
    ):
        raise MethodError(f"an Update's positions should be int64 of the shape ({layers}, n)")
    if ((positions < 0) | (positions >= length)).any() or (positions.sort()[0].diff() == 0).any():
        raise MethodError(f"an Update's positions should be from 0 to {length - 1}, none twice")
    shape = (*batch, layers, heads, positions.shape[-1], size)
    for name in ("keys", "values", "carry"):
        if not isinstance(change := getattr(update, name), Tensor | None):
            raise MethodError(f"an Update's {name} should be a tensor, not {type(change).__name__}")
        if change is not None and change.shape[: len(batch)] != tuple(batch):
            raise MethodError(f"an Update's {name} should have a row for each text")
        if change is None or name == "carry":
            continue
        sides = zip(change.shape[::-1], shape[::-1], strict=False)
        if change.ndim > len(shape) or any(ours not in (1, full) for ours, full in sides):
            raise MethodError(
                f"an Update's {name} have the shape {tuple(change.shape)}, "
                f"not (layers, heads, n, size) = {shape}"
            )
        if not is_finite(change):
            raise MethodError(f"an Update's {name} hold NaN or infinity")
    return update


def is_finite(tensor: Tensor) -> bool:
    """Return whether all numbers are finite. A finite sum tells, in a tenth of the time."""
    return math.isfinite(tensor.detach().sum()) or bool(tensor.isfinite().all())


def take_positions(positions: Tensor, *caches: Tensor) -> list[Tensor]:
    """Select each layer's `positions` (layers, n) from caches (layers, heads, positions, size)."""
    rows = rows_at(positions, row_numbers(caches[0]))
    # Of torch's ways to select rows, only this one is still quick under `vmap`.
    return [embedding(rows, cache.flatten(end_dim=-2)) for cache in caches]


def row_numbers(cache: Tensor) -> Tensor:
    """Number the vectors of a cache (…, size), as the rows that they are once it is flattened.

    Whole rows are moved several times quicker than single numbers, as by `gather` and `scatter`.
    """
    return torch.arange(cache.shape[:-1].numel(), device=cache.device).view(cache.shape[:-1])


def rows_at(positions: Tensor, rows: Tensor) -> Tensor:
    """Select `positions` (…, layers, n) from each head's `rows` (…, layers, heads, positions)."""
    return rows.gather(-1, positions[..., None, :].expand(*rows.shape[:-1], -1))
