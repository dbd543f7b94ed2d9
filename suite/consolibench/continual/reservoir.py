"""Keeps a uniform sample of a stream of examples, each with its logits, within a budget."""

import random
from collections.abc import Mapping

import torch
from torch import Tensor

from consolibench.continual.packing import pack, unpack
from consolibench.continual.sizes import fill
from consolibench.continual.store import Store

LOGITS = "z"  # the name of their tensor in a memory


class Reservoir:
    """Reservoir sampling (Vitter, 1985) of inputs, labels and logits, packed by a `Store`.

    Each night, call `make_room`, then `offer` and `draw` during training, and then `pack`.

    Args:
        store: Has yesterday's examples, and decides how examples are packed.
        memory: Yesterday's memory, which has their logits.
        today: Inputs and labels like those that will be offered, to tell how many will fit.
        offered: How many examples were offered on earlier days.
        logit_bits: As for `pack`.
        most: The most examples to keep, even if more would fit.
    """

    def __init__(
        self,
        store: Store,
        memory: Mapping[str, Tensor],
        today: tuple[Tensor, Tensor],
        offered: int,
        logit_bits: int = 8,
        most: int | None = None,
    ) -> None:
        self._store, self._offered = store, offered
        self._logit_bits, self._most = logit_bits, most
        inputs, labels = today
        stand_ins = torch.randn(len(labels), store.stream.classes)
        old_logits = unpack(memory[LOGITS]) if LOGITS in memory else stand_ins[:0]
        order = torch.randperm(len(store.labels))  # they come sorted by class, and may be cut short
        # The first `_filled` rows are the sample. The others are places that it can grow into.
        self._columns = [
            torch.cat([store.inputs[order], inputs]),
            torch.cat([store.labels[order], labels]),
            torch.cat([old_logits[order], stand_ins]),
        ]
        self._filled = len(order)

    def __len__(self) -> int:
        return self._filled

    def make_room(self, beside: Mapping[str, Tensor]) -> None:
        """Limit the reservoir to as many examples as fit the budget.

        Args:
            beside: Tensors of the size of those that tonight's memory will hold besides.
        """
        capacity = len(unpack(self._sample(self._columns, beside)[LOGITS]))
        self._columns = [column[:capacity] for column in self._columns]
        self._filled = min(self._filled, capacity)

    def draw(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return the inputs, labels and logits of up to `count` random examples, none twice."""
        places = random.sample(range(self._filled), min(self._filled, count))
        rows = torch.tensor(places, dtype=torch.int64)
        inputs, labels, logits = (column[rows] for column in self._columns)
        return inputs, labels, logits

    def offer(self, inputs: Tensor, labels: Tensor, logits: Tensor) -> None:
        """Offer a batch. The stream's nth example gets a place with probability capacity / n."""
        capacity, row_at = len(self._columns[0]), {}
        for row in range(len(labels)):
            self._offered += 1
            place = self._filled if self._filled < capacity else random.randrange(self._offered)
            if place < capacity:
                row_at[place] = row
                self._filled = max(self._filled, place + 1)
        if row_at:
            for column, new in zip(self._columns, (inputs, labels, logits.detach()), strict=True):
                column[list(row_at)] = new[list(row_at.values())]

    def pack(self, beside: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return a memory of the tensors `beside`, and of as many of the examples as fit."""
        return self._sample([column[: self._filled] for column in self._columns], beside)

    def _sample(self, columns: list[Tensor], beside: Mapping[str, Tensor]) -> dict[str, Tensor]:
        order = torch.randperm(len(columns[0]))[: self._most]

        def first(count: int) -> dict[str, Tensor]:
            inputs, labels, logits = (column[order[:count]] for column in columns)
            packed = pack(logits[labels.argsort(stable=True)], self._logit_bits)
            return {**beside, **self._store.pack(inputs, labels), LOGITS: packed}

        return fill(self._store.stream.budget, first, len(order))
