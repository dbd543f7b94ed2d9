"""Chooses the training examples of one seed, and makes some of their labels wrong."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from consolibench.core.errors import UsageError
from consolibench.core.hashing import derive_seed
from consolibench.images.data.dataset import Partition

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Labelling:
    """How many training examples a task has labels for, and how many of those are wrong."""

    classes: int
    examples: int | None  # of each class, those for validation included; by default all
    noise: float  # the share of wrong labels
    seed: int

    def require_enough(self, labels: Indices, where: str) -> None:
        """Refuse to take more examples than the smallest class has among `labels`."""
        counts = np.bincount(labels, minlength=self.classes)
        if self.examples and self.examples > counts.min():
            raise UsageError(
                f"Class {counts.argmin()} has {counts.min():,} training examples in {where}, "
                f"not {self.examples:,}; set task.examples to at most that, or to none for all."
            )

    def apply(self, labels: Indices) -> tuple[Indices | slice, Indices, Partition]:
        """Return the rows that are used, their labels as given, and their division.

        The pool and both parts of validation each have the same share of wrong labels. With one
        seed, the labels that are wrong at a lower share are wrong in the same way at a higher.
        """
        rows, partition = self._choose(labels)
        given, random = np.array(labels[rows]), self._random("label noise")
        for part in (partition.pool, partition.validation, partition.held_out):
            view = given[part]
            order, shift = random.permutation(len(view)), random.randint(1, self.classes, len(view))
            wrong = order[: round(self.noise * len(view))]
            view[wrong] = (view[wrong] + shift[wrong]) % self.classes
        return rows, given, partition

    def _choose(self, labels: Indices) -> tuple[Indices | slice, Partition]:
        """Draw the examples. Each part of validation gets a tenth of each class, or one."""
        if self.examples is None:
            return slice(None), Partition(len(labels))
        random, tenth = self._random("examples"), max(1, self.examples // 10)
        shuffled = random.permutation(len(labels))
        by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
        starts = np.searchsorted(labels[by_class], np.arange(self.classes))
        drawn = by_class[starts + np.arange(self.examples)[:, None]]  # (examples, classes)
        parts = np.split(drawn, [-2 * tenth, -tenth])
        rows = np.concatenate([random.permutation(part.ravel()) for part in parts])
        return rows, Partition(len(rows), tenth * self.classes)

    def _random(self, purpose: str) -> np.random.RandomState:
        # RandomState, because NumPy promises that its streams will never change.
        return np.random.RandomState(derive_seed(self.seed, purpose))
