"""Keeps statistics of each class in a memory, as finely as the budget allows."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

from consolibench.continual.contract import Stream
from consolibench.continual.packing import pack, unpack_all
from consolibench.continual.sizes import fill, memory_size

CLASSES = "c"  # the name of the table's tensor in a memory

_LEVELS_PER_BIT = 32  # a class's level n stands for the step 2 ** (n / 32)
_MOST_BITS = 24  # all that float32 has


def by_class(inputs: Tensor, labels: Tensor) -> dict[int, Tensor]:
    """Divide examples among their classes.

    Args:
        inputs: Anything with a row for each example.
        labels: Their classes, (rows,).

    Returns:
        The rows of each label that occurs, from the lowest label up.
    """
    return {label: inputs[labels == label] for label in sorted(set(labels.tolist()))}


class ClassTable:
    """Some tensors for each class, such as its mean, which a memory holds as one tensor named "c".

    All numbers of a class are rounded to multiples of one step, and entropy-coded. So numbers near
    0 cost least, and they should be in units in which their errors matter alike. A class is
    rounded only on a day on which it comes.

    Args:
        stream: Gives the number of classes and the budget.
        memory: Yesterday's memory, whose table is unpacked.

    Attributes:
        counts: By label, how many examples a class has had. It has the classes in the table.
    """

    def __init__(self, stream: Stream, memory: Mapping[str, Tensor]) -> None:
        self._stream = stream
        self.counts: dict[int, int] = {}
        self._levels: dict[int, int] = {}
        self._codes: dict[int, Sequence[Tensor]] = {}
        if CLASSES in memory:
            counts, levels, *parts = unpack_all(memory[CLASSES])
            for row, label in enumerate(counts.nonzero().flatten().tolist()):
                self.counts[label], self._levels[label] = int(counts[label]), int(levels[row])
                self._codes[label] = [part[row] for part in parts]

    def __getitem__(self, label: int) -> list[Tensor]:
        """Return the tensors of a class, as they were rounded."""
        return [codes * _step(self._levels[label]) for codes in self._codes[label]]

    def get(self, label: int) -> list[Tensor] | None:
        """Return the tensors of a class, or None if it has not come yet."""
        return self[label] if label in self.counts else None

    def fill(
        self,
        today: Mapping[int, Sequence[Tensor]],
        labels: Tensor,
        beside: Mapping[str, Tensor] | None = None,
        size: int | None = None,
    ) -> dict[str, Tensor]:
        """Return a memory in which today's classes have new tensors, and the others their old ones.

        Today's classes share the free bytes equally with those that have yet to come.

        Args:
            today: By label, the tensors of each class in `labels`. All classes have the same
                shapes. For a class that has come before, they should cover its earlier days too.
            labels: Of today's examples, (rows,), which are added to `counts`.
            beside: Other tensors for the memory, whose bytes count too.
            size: The most bytes once all classes have come, if that is less than the budget.

        Returns:
            The tensors of `beside`, and "c".

        Raises:
            CannotFitError: If not even the coarsest table fits.
        """
        counts = labels.bincount(minlength=self._stream.classes)
        for label, count in self.counts.items():
            counts[label] += count
        others = [label for label in self.counts if label not in today]
        largest = max(float(t.abs().max()) for each in today.values() for t in each if t.numel())
        coarsest = math.ceil(_LEVELS_PER_BIT * math.log2(largest or 1))

        def table_of(kept: list[int], fineness: int) -> dict[str, Tensor]:
            level = coarsest - fineness
            levels = self._levels | dict.fromkeys(today, level)
            codes = self._codes | {
                label: [(tensor.double() / _step(level)).round().long() for tensor in tensors]
                for label, tensors in today.items()
            }
            parts = map(torch.stack, zip(*(codes[label] for label in kept), strict=True))
            table = [counts, torch.tensor([levels[label] for label in kept]), *parts]
            return {**(beside or {}), CLASSES: torch.cat([pack(tensor) for tensor in table])}

        finer_by = partial(table_of, sorted([*others, *today]))
        if size := size or self._stream.budget:
            # On the first day, the coarsest table stands for the headers that all classes share.
            free = size - memory_size(table_of(others or sorted(today), 0))
            to_come = self._stream.classes - len(others) - len(today)
            fair = size - free * to_come // (to_come + len(today))
            size = min(size, max(fair, memory_size(finer_by(0))))
        return fill(size, finer_by, _MOST_BITS * _LEVELS_PER_BIT, least=0)


def _step(level: int) -> float:
    return math.pow(2, level / _LEVELS_PER_BIT)
