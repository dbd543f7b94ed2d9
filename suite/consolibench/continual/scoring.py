"""Computes every continual metric from the tests after each night."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import torch
from torch import Tensor

from consolibench.continual.columns import day_curve
from consolibench.continual.days import Examples
from consolibench.metrics.forgetting import backward_transfer, forgetting
from consolibench.records.record import Items, Scores


@dataclass(frozen=True)
class Test:
    """A method's answers after one night. Each attribute is (rows,).

    Attributes:
        predicted: The likeliest class of those seen so far.
        predicted_in_day: The likeliest class of those of the example's own day.
        labels: The true class.
        days: The day of that class.
    """

    predicted: Tensor
    predicted_in_day: Tensor
    labels: Tensor
    days: Tensor

    @classmethod
    def of(cls, probabilities: Tensor, asked: Examples, days: Sequence[Sequence[int]]) -> Self:
        """Take the answers from probabilities (rows, classes), given each day's labels so far."""
        is_of_day = torch.zeros(len(days), probabilities.shape[1], dtype=torch.bool)
        for index, labels in enumerate(days):
            is_of_day[index, list(labels)] = True
        allowed = is_of_day.any(0), is_of_day[asked.days]
        among_seen, in_day = (probabilities.where(each, -1).argmax(1) for each in allowed)
        return cls(among_seen, in_day, asked.labels, asked.days)

    @property
    def correct(self) -> Tensor:
        """Whether each answer is right."""
        return self.predicted == self.labels

    def split(self, rows: int) -> tuple["Test", "Test"]:
        """Return the first `rows` answers, and the others."""
        columns = vars(self).values()
        return Test(*(each[:rows] for each in columns)), Test(*(each[rows:] for each in columns))


def score(
    tests: Sequence[Test],
    held_out: Test,
    sizes: Sequence[int],
    consolidating: float,
    recalling: float,
) -> Scores:
    """Return the metrics, given each night's test and bytes, and the CPU seconds of both parts."""
    days = int(tests[-1].days.max()) + 1  # of a round
    matrix = [
        [_share(test.correct[test.days == day]) for day in range(min(night + 1, days))]
        for night, test in enumerate(tests)
    ]
    last, by_night = tests[-1], [_share(test.correct) for test in tests]
    return Scores(
        metrics={
            "test_accuracy": by_night[-1],
            "val_accuracy": _share(held_out.correct),
            "average_accuracy": fmean(by_night),
            "forgetting": forgetting(matrix),
            "backward_transfer": backward_transfer(matrix),
            "day_given_accuracy": _share(last.predicted_in_day == last.labels),
            "memory_bytes": max(sizes),
            "consolidation_seconds": round(consolidating, 3),
            "recall_seconds": round(recalling, 3),
        },
        curves={
            "test_accuracy": by_night,
            "memory_bytes": [*sizes],
            **{day_curve(day): [row[day] for row in matrix[day:]] for day in range(days)},
        },
        items={"test_accuracy": Items.pack(last.correct.numpy())},
    )


def _share(correct: Tensor) -> float:
    return int(correct.sum()) / len(correct)
