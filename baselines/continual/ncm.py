from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn.functional import normalize

from consolibench.continual import (
    ClassTable,
    ContinualMethod,
    Day,
    by_class,
    gradient_features,
    pack,
    shrink,
    unpack,
)


@dataclass
class NCM(ContinualMethod):
    """Keeps the mean of each class, as finely as fits, and answers with the nearest.

    The nearest class mean of "Distance-Based Image Classification". The means are kept as steps
    from an origin, the first day's mean, since small numbers take fewer bytes.
    """

    role = "control"
    keeps = "summaries"

    side: PositiveInt = 28  # the most pixels along an image's side
    cells: PositiveInt | None = None  # reads an image's gradient features on this grid, not pixels
    cosine: bool = False  # whether nearness is by angle, and not by distance

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        return self.with_means(memory, self.features(day.inputs), day.labels, day.budget)

    def with_means(
        self, memory: dict[str, Tensor], x: Tensor, labels: Tensor, size: int | None
    ) -> dict[str, Tensor]:
        """Return a memory of `size` bytes with each class's mean, today's features `x` included."""
        origin = memory["o"] if memory else pack(x.mean(0), 3)
        table, x, today = ClassTable(self.stream, memory), x - unpack(origin), {}
        for k, rows in by_class(x, labels).items():
            count = table.counts.get(k, 0)
            earlier = count * table[k][0] if count else 0
            today[k] = [(earlier + rows.sum(0)) / (count + len(rows))]
        return table.fill(today, labels, {"o": origin}, size)

    def recall(self, memory: dict[str, Tensor]) -> None:
        means = self.centred_means(memory, by_angle=self.cosine)
        # −‖x − μ‖² / 2 is linear in x, but for a term that all classes share.
        self.w = means / means.square().sum(1).mean().clamp(min=1e-30)
        self.b = -(self.w * means).sum(1) / 2

    def predict(self, inputs: Tensor) -> Tensor:
        probabilities = torch.zeros(len(inputs), self.stream.classes)
        scores = (self.features(inputs) - self.centre) @ self.w.T + self.b
        probabilities[:, self.labels] = scores.softmax(-1)
        return probabilities

    def features(self, inputs: Tensor) -> Tensor:
        x = gradient_features(inputs, self.cells) if self.cells else shrink(inputs, self.side)
        return normalize(x.flatten(1)) if self.cosine else x.flatten(1)

    def centred_means(self, memory: dict[str, Tensor], *, by_angle: bool = False) -> Tensor:
        """Return the means less their own mean, and keep that `centre` and their `labels`."""
        table = ClassTable(self.stream, memory)
        self.labels = list(table.counts)
        means = unpack(memory["o"]) + torch.stack([table[k][0] for k in self.labels])
        means = normalize(means) if by_angle else means
        self.centre = means.mean(0)
        return means - self.centre
