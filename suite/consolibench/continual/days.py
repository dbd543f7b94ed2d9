"""Divides a data set into the days of one seed's stream."""

from dataclasses import dataclass

import torch
from torch import Tensor

from consolibench.continual.class_table import by_class
from consolibench.continual.contract import Day, Stream
from consolibench.continual.handover import as_inputs
from consolibench.continual.plan import RunSetup
from consolibench.core.hashing import derive_seed
from consolibench.images.examples import load_splits


@dataclass(frozen=True)
class Examples:
    """Examples as they are cached, with the label and the day that the stream gives each."""

    stored: Tensor  # traces (rows, latent), or uint8 pixels (rows, height, width, channels)
    labels: Tensor
    days: Tensor

    def __getitem__(self, rows: Tensor | slice) -> "Examples":
        return Examples(self.stored[rows], self.labels[rows], self.days[rows])

    def __len__(self) -> int:
        return len(self.labels)

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(
            *map(torch.cat, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def inputs(self) -> Tensor:
        """A copy of the examples as a method gets them."""
        return as_inputs(self.stored)


class Days:
    """The stream of one run.

    Attributes:
        labels: For each day of a round, the labels that it brings.
        held_out: The training examples that no method learns from, for `val_accuracy`.
        test: The test examples.
    """

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        label_of, day_of = (
            torch.arange(setup.classes),
            torch.zeros(setup.classes, dtype=torch.int64),
        )
        self.labels: list[tuple[int, ...]] = []
        for index, classes in enumerate(map(torch.tensor, setup.classes_by_day)):
            day_of[classes] = index
            if setup.params.scenario == "domain":
                label_of[classes] = torch.arange(len(classes))
            self.labels.append(tuple(label_of[classes].tolist()))

        found = load_splits(setup.inputs)

        def split(name: str) -> Examples:
            classes = found.labels[name]  # an example with a wrong one comes on that one's day
            return Examples(found.inputs[name], label_of[classes], day_of[classes])

        train, partition = split("train"), found.partition
        self._pool, self._validation = train[partition.pool], train[partition.validation]
        self.held_out, self.test = train[partition.held_out], split("test")

    def stream(self, index: int) -> Stream:
        """Return what a method knows on a day, and in the test after its night."""
        seen = dict.fromkeys(label for labels in self.labels[: index + 1] for label in labels)
        return Stream(
            shape=tuple(self.test[:1].inputs.shape[1:]),
            classes=len({label for labels in self.labels for label in labels}),
            seen=tuple(seen),
            seed=derive_seed(self._setup.seed, "method"),
            budget=self._setup.budget,
        )

    def stored_day(self, index: int) -> Day:
        """Return a copy of one day's examples as they are cached, for `handover`."""
        turn, day = divmod(index, len(self.labels))
        train, validation = (
            self._share(part[part.days == day], turn) for part in (self._pool, self._validation)
        )
        return Day(
            inputs=train.stored,
            labels=train.labels,
            validation=(validation.stored, validation.labels),
            index=index,
            days=self._setup.nights,
            classes=self.labels[day],
            budget=self._setup.budget,
            earlier=self.stream(index - 1).seen if index else (),
        )

    def _share(self, examples: Examples, turn: int) -> Examples:
        """Return the examples of one round. Those of each class are dealt to the rounds in turn."""
        is_dealt = torch.zeros(len(examples), dtype=torch.bool)
        for rows in by_class(torch.arange(len(examples)), examples.labels).values():
            is_dealt[rows[turn :: self._setup.params.rounds]] = True
        return examples[is_dealt]
