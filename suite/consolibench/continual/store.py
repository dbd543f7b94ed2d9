"""Keeps labelled examples in a memory, at a chosen bit depth and resolution."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from consolibench.continual.contract import Stream
from consolibench.continual.networks import shrunk_shape
from consolibench.continual.packing import pack, unpack_with_levels
from consolibench.continual.row_codec import RowCodec
from consolibench.continual.sizes import fill, memory_size
from consolibench.core.hashing import derive_seed

EXAMPLES = "examples"  # the name of the store's tensor in a memory

_SAMPLE = 1000  # examples by which `share` judges
_SPARE = 1.03  # it adds this, since other days may compress better


def balanced_order(labels: Tensor) -> Tensor:
    """Return the rows in a random order in which the classes take turns.

    Args:
        labels: The class of each row, (rows,).

    Returns:
        Indices (rows,). The first n of them are a class-balanced random sample, for any n.
    """
    return _in_turns(torch.randperm(len(labels), device=labels.device), labels)


def _in_turns(order: Tensor, groups: Tensor) -> Tensor:
    """Rearrange `order`, a list of rows, so that their `groups` take turns, the lowest first."""
    ordered, by_group = groups[order].sort(stable=True)
    turn = torch.arange(len(order), device=order.device) - torch.searchsorted(ordered, ordered)
    return order[by_group[turn.argsort(stable=True)]]


class Store:
    """The labelled examples of a memory, which it holds as one tensor named "examples".

    A stored example stays as it is. Later days are rounded to the first day's levels, so that the
    levels do not betray an example's day, unless their range needs levels of its own.

    Args:
        stream: Gives the shape of an input and the number of classes.
        memory: Yesterday's memory, whose examples are unpacked.
        bits: For each stored number, as for `pack`. Once there are examples, they keep theirs.
        resolution: For images, the most pixels along a side. For traces, how many of the first
            day's principal axes they are projected on; the axes are stored too. None keeps all.

    Attributes:
        stream: As given.
        inputs: The stored examples, as floats at the stored resolution, sorted by class.
        labels: Their classes, (rows,).
    """

    def __init__(
        self,
        stream: Stream,
        memory: Mapping[str, Tensor],
        bits: int = 8,
        resolution: int | None = None,
    ) -> None:
        self.stream, self._bits, self._resolution = stream, bits, resolution
        self._codec: RowCodec | None = None
        self._has_seen_today = False  # whether the codec has been fitted to some of today's inputs
        self.inputs = torch.zeros(0, *shrunk_shape(stream.shape, resolution))
        self.labels = torch.zeros(0, dtype=torch.int64)
        # A class that comes again begins a new *round*. These are the rows by class and round.
        self._counts = torch.zeros(stream.classes, 0, dtype=torch.int64)
        if EXAMPLES in memory:
            rows, counts, *others = unpack_with_levels(memory[EXAMPLES])
            self._codec, self.inputs = RowCodec.unpack([rows, *others], resolution)
            self._counts = counts.tensor.view(stream.classes, -1)
            self.labels = torch.repeat_interleave(self._counts.sum(1))

    def at_resolution(self, inputs: Tensor) -> Tensor:
        """Return inputs at the stored resolution, but not rounded. Each row is treated on its own.

        Args:
            inputs: Examples, (rows, *stream.shape).

        Returns:
            Smaller images, or traces that are projected on the stored axes.
        """
        return (self._codec or self._todays_codec(inputs)).at_resolution(inputs)

    def as_stored(self, inputs: Tensor) -> Tensor:
        """Return inputs as they would come back from the store.

        A network that trains on stored examples beside new ones could otherwise tell them apart.

        Args:
            inputs: Examples, (rows, *stream.shape).

        Returns:
            The examples at the stored resolution and bit depth.
        """
        return self._todays_codec(inputs).as_stored(inputs)

    def take(self, label: int) -> Tensor:
        """Remove the examples of a class, so that `fill` can store others in their place.

        Args:
            label: The class.

        Returns:
            Its rows of `inputs`, of which there may be none.
        """
        is_its = self.labels == label
        taken = self.inputs[is_its]
        self.inputs, self.labels = self.inputs[~is_its], self.labels[~is_its]
        self._counts[label] = 0
        return taken

    def pack(self, inputs: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Return a memory of exactly these examples.

        Args:
            inputs: Examples, at the stream's resolution or the stored one.
            labels: Their classes, (rows,). The rows are stored as `labels.argsort(stable=True)`.

        Returns:
            A memory with the one tensor "examples".
        """
        counts = labels.bincount(minlength=self.stream.classes)
        return _memory(self._codec_for(inputs), inputs[labels.argsort(stable=True)], counts)

    def fill(
        self,
        inputs: Tensor,
        labels: Tensor,
        beside: Mapping[str, Tensor] | None = None,
        per_class: int | None = None,
        *,
        best_first: bool = False,
    ) -> dict[str, Tensor]:
        """Return a memory with as many of the stored and the new examples as the budget allows.

        They are a random sample in which the classes have equal shares, as far as their examples
        go. If a class comes on several days, those days have equal shares of it.

        Args:
            inputs: The new examples, (rows, *stream.shape).
            labels: Their classes, (rows,).
            beside: Other tensors for the memory, whose bytes count too.
            per_class: The most examples to keep of a class, on average.
            best_first: Whether the new examples of a class are in order of preference, as `herd`
                gives them. Then, on this night and later, the last are dropped and no random ones.

        Returns:
            The tensors of `beside`, and "examples".

        Raises:
            CannotFitError: If not even one example of each class fits.
        """
        codec, classes = self._codec_for(inputs), self.stream.classes
        rounds = self._rounds_with(labels)
        inputs = torch.cat([self.inputs, codec.at_resolution(inputs)])
        labels = torch.cat([self.labels, labels])
        round_count = int(rounds.max()) + 1
        order = self._fair_order(labels, rounds, round_count, best_first)
        cells = labels * round_count + rounds

        def first(count: int) -> dict[str, Tensor]:
            rows = order[:count]
            counts = cells[rows].bincount(minlength=classes * round_count)
            kept = inputs[rows[cells[rows].argsort(stable=True)]]
            return {**(beside or {}), **_memory(codec, kept, counts)}

        present = int(labels.bincount().count_nonzero())
        most = len(labels) if per_class is None else min(len(labels), per_class * present)
        return fill(self.stream.budget, first, most, least=present)

    def share(
        self, inputs: Tensor, classes: int, beside: Mapping[str, Tensor] | None = None
    ) -> int:
        """Estimate how many examples of a class `fill` will keep, and err on the high side.

        Args:
            inputs: Today's examples, by which it judges how well examples compress.
            classes: How many share the budget.
            beside: As for `fill`.

        Returns:
            A number from 1 to that of `inputs`.
        """
        if self.stream.budget is None or len(inputs) < 2:
            return len(inputs)
        codec, sample = self._todays_codec(inputs), inputs[:_SAMPLE]
        one, many = (
            memory_size({**(beside or {}), **_memory(codec, rows, self._counts)})
            for rows in (sample[:1], sample)
        )
        fitting = (self.stream.budget - one) * (len(sample) - 1) / max(1, many - one)
        return min(max(1, math.ceil(_SPARE * fitting / classes)), len(inputs))

    def _rounds_with(self, labels: Tensor) -> Tensor:
        """Return the round of each stored row, followed by that of each new row."""
        round_count = self._counts.shape[1]
        stored = torch.repeat_interleave(self._counts.flatten()) % max(1, round_count)
        comes_again = self._counts.sum(1)[labels] > 0
        return torch.cat([stored, comes_again * round_count])

    def _fair_order(
        self, labels: Tensor, rounds: Tensor, round_count: int, best_first: bool
    ) -> Tensor:
        """Return an order in which the classes take turns, and within each its rounds."""
        # If there is no room for a row of every round, a lottery that is the same each night says
        # which have one. A new draw each night would favour the late rounds, which enter fewer.
        lots = [derive_seed(self.stream.seed, "round", str(n)) for n in range(round_count)]
        groups = rounds.new_tensor(lots)[rounds] * self.stream.classes + labels
        rows = torch.arange(len(labels)) if best_first else torch.randperm(len(labels))
        return _in_turns(_in_turns(rows.to(labels.device), groups), labels)

    def _codec_for(self, inputs: Tensor) -> RowCodec:
        """Return a codec that fits the stored examples and these. The first decide its frame."""
        if self._codec is None:
            self._codec = RowCodec.fit(inputs, self._bits, self._resolution)
            return self._codec
        return self._codec.extended_for(inputs)

    def _todays_codec(self, inputs: Tensor) -> RowCodec:
        """Return the codec as today's first inputs left it, so that all batches share it."""
        if self._codec is None or not self._has_seen_today:
            self._codec, self._has_seen_today = self._codec_for(inputs), True
        return self._codec


def _memory(codec: RowCodec, inputs: Tensor, counts: Tensor) -> dict[str, Tensor]:
    rows, *others = codec.pack(inputs)
    return {EXAMPLES: torch.cat([rows, pack(counts), *others])}
