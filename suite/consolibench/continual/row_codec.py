"""Packs the rows of a `Store`, so that no night rounds again what an earlier night stored.

The first day's rows decide a *codebook*, which later days share as long as it fits them: a network
could tell the days apart by levels of their own. Rows that it would clip or blur get a further one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor

from consolibench.continual.levels import Levels
from consolibench.continual.networks import shrink
from consolibench.continual.packing import EXACT, Unpacked, levels_for, pack, pack_at, rounded

_STATISTIC_BITS, _AXIS_BITS = 8, 3
# Rows get a codebook of their own if it divides the squared error of their worst column by this.
_GAIN_FOR_A_CODEBOOK = 3
_NO_ERROR = 1e-3  # a row is one that was stored if it is this near, as a share of the levels' range


@dataclass(frozen=True)
class Frame:
    """The coordinates in which rows are rounded. Without a mean, they are the rows themselves.

    Attributes:
        mean: Of each column, (columns,).
        deviation: Of each coordinate.
        axes: What rows are projected on, (columns, coordinates), if they are.
    """

    mean: Tensor | None = None
    deviation: Tensor | None = None
    axes: Tensor | None = None

    @classmethod
    def fit(cls, traces: Tensor, rank: int | None = None) -> Self:
        """Standardise traces, along their first `rank` principal axes if that is fewer than all."""
        mean, axes = rounded(traces.mean(0), _STATISTIC_BITS), None
        centred = traces - mean
        if rank and rank < traces.shape[1]:
            scatter = (centred.T @ centred).cpu().double()  # float32 can fail if rows are few
            principal = torch.linalg.eigh(scatter).eigenvectors[:, -rank:].to(traces)
            axes = rounded(principal, _AXIS_BITS)
            centred = centred @ axes.pinverse().T
        deviation = centred.square().mean(0).sqrt()
        deviation = deviation.clamp(min=float(deviation.mean()) / 10 or 1)
        return cls(mean, rounded(deviation, _STATISTIC_BITS), axes)

    def to_coordinates(self, rows: Tensor) -> Tensor:
        """Return the coordinates of rows."""
        if self.mean is None or self.deviation is None:
            return rows
        centred = rows - self.mean
        if self._projection is not None:
            centred = centred @ self._projection
        return centred / self.deviation

    @cached_property
    def _projection(self) -> Tensor | None:
        return None if self.axes is None else self.axes.pinverse().T

    def to_rows(self, coordinates: Tensor) -> Tensor:
        """Undo `to_coordinates`."""
        if self.mean is None or self.deviation is None:
            return coordinates
        centred = coordinates * self.deviation
        if self.axes is not None:
            centred = centred @ self.axes.T
        return centred + self.mean

    def pack(self) -> list[Tensor]:
        """Return its tensors, packed, in the order of its fields."""
        parts = (self.mean, self.deviation, self.axes)
        depths = (_STATISTIC_BITS, _STATISTIC_BITS, _AXIS_BITS)
        return [pack(t, bits) for t, bits in zip(parts, depths, strict=True) if t is not None]


@dataclass(frozen=True)
class Codebook:
    """Levels, and the frame in which they apply. That frame lies within the codec's own."""

    levels: Levels
    frame: Frame = Frame()

    def round(self, coordinates: Tensor, bits: int) -> Tensor:
        """Return the codec's coordinates as they would come back."""
        inner = self.frame.to_coordinates(coordinates)
        return self.frame.to_rows(rounded(inner, bits, self.levels))


@dataclass(frozen=True)
class RowCodec:
    """How the rows of a store are packed.

    Attributes:
        bits: For each number.
        side: The most pixels along an image's side.
        frame: That of the first rows.
        codebooks: The first is in `frame` itself. Each row takes the one that fits it best.
    """

    bits: int
    side: int | None
    frame: Frame
    codebooks: tuple[Codebook, ...]

    @classmethod
    def fit(cls, inputs: Tensor, bits: int, resolution: int | None) -> Self:
        """Return the codec for a store's first rows. The arguments are those of `Store`."""
        needs_frame = inputs.ndim == 2 and (bits != EXACT or resolution)
        frame = Frame.fit(inputs, resolution) if needs_frame else Frame()
        levels = levels_for(frame.to_coordinates(shrink(inputs, resolution)), bits)
        return cls(bits, resolution, frame, (Codebook(levels),))

    def extended_for(self, inputs: Tensor) -> Self:
        """Return the codec, with a further codebook if its own do not fit these inputs."""
        if self.bits == EXACT:
            return self
        coordinates = self._coordinates(inputs)
        errors = self._round(coordinates) - coordinates
        levels = self.codebooks[0].levels
        is_new = errors.flatten(1).abs().amax(1) > _NO_ERROR * float(levels[-1] - levels[0])
        if not is_new.any():
            return self
        new = coordinates[is_new]
        frames = [Frame(), Frame.fit(new)] if new.ndim == 2 else [Frame()]
        books = [Codebook(levels_for(f.to_coordinates(new), self.bits), f) for f in frames]
        # The choices in rising order of bytes. Take the first that is not much worse than the last.
        codecs = [self, *(replace(self, codebooks=(*self.codebooks, book)) for book in books)]
        misses = [errors[is_new], *(book.round(new, self.bits) - new for book in books)]
        worst = [float(self._squares(each).mean(0).max()) for each in misses]
        allowed = _GAIN_FOR_A_CODEBOOK * worst[-1]
        return next(codec for codec, error in zip(codecs, worst, strict=True) if error <= allowed)

    def at_resolution(self, inputs: Tensor) -> Tensor:
        """Return inputs at the stored resolution, but not rounded."""
        return self.frame.to_rows(self._coordinates(inputs))

    def as_stored(self, inputs: Tensor) -> Tensor:
        """Return inputs as they would come back."""
        return self.frame.to_rows(self._round(self._coordinates(inputs)))

    def pack(self, inputs: Tensor) -> list[Tensor]:
        """Return the packed rows of the first codebook, and the frame.

        If rows take further codebooks, there follow each row's codebook as an integer, and for each
        of those codebooks its rows and its frame.
        """
        coordinates = self._coordinates(inputs)
        chosen, parts = self._choose(coordinates), []
        in_use = [n for n in range(len(self.codebooks)) if n == 0 or (chosen == n).any()]
        for number in in_use:
            book = self.codebooks[number]
            rows = book.frame.to_coordinates(coordinates[chosen == number])
            parts += [pack_at(rows, self.bits, book.levels), *book.frame.pack()]
        first, *others = parts
        if others:
            others.insert(0, pack(torch.searchsorted(chosen.new_tensor(in_use), chosen)))
        return [first, *self.frame.pack(), *others]

    @classmethod
    def unpack(cls, parts: Sequence[Unpacked], side: int | None) -> tuple[Self, Tensor]:
        """Undo `pack`: return the codec and the rows."""
        first, tensors = parts[0], [part.tensor for part in parts]
        end = next((n for n, t in enumerate(tensors) if not t.is_floating_point()), len(parts))
        frame, codebooks = Frame(*tensors[1:end]), [Codebook(first.levels)]
        coordinates = first.tensor
        if end < len(parts):
            chosen = tensors[end]
            coordinates = first.tensor.new_empty(len(chosen), *first.tensor.shape[1:])
            coordinates[chosen == 0] = first.tensor
            starts = [n for n in range(end + 1, len(parts)) if tensors[n].ndim > 1]  # of rows
            for number, (start, stop) in enumerate(pairwise([*starts, len(parts)]), 1):
                book = Codebook(parts[start].levels, Frame(*tensors[start + 1 : stop]))
                coordinates[chosen == number] = book.frame.to_rows(tensors[start])
                codebooks.append(book)
        return cls(first.bits, side, frame, tuple(codebooks)), frame.to_rows(coordinates)

    def _coordinates(self, inputs: Tensor) -> Tensor:
        return self.frame.to_coordinates(shrink(inputs, self.side))

    def _round(self, coordinates: Tensor) -> Tensor:
        chosen, result = self._choose(coordinates), torch.empty_like(coordinates)
        for number, book in enumerate(self.codebooks):
            result[chosen == number] = book.round(coordinates[chosen == number], self.bits)
        return result

    def _choose(self, coordinates: Tensor) -> Tensor:
        """Return for each row the number of the codebook that keeps it best."""
        if len(self.codebooks) == 1:
            return coordinates.new_zeros(len(coordinates), dtype=torch.int64)
        errors = (book.round(coordinates, self.bits) - coordinates for book in self.codebooks)
        return torch.stack([self._squares(each).sum(1) for each in errors]).argmin(0)

    def _squares(self, errors: Tensor) -> Tensor:
        """Return errors of coordinates as squares in the units of the inputs, (rows, numbers)."""
        scale = 1 if self.frame.deviation is None else self.frame.deviation
        return (errors * scale).flatten(1).square()
