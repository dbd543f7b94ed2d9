from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor

from consolibench.continual import ContinualMethod, Day, fill, pack, shrink, unpack_all

_DEPTHS = (1, 2, 3, 4, 5, 6, 7, 8, 32)


@dataclass
class NCM(ContinualMethod):
    """Keeps the mean of each class, at as many bits as fit, and answers with the nearest.

    The nearest class mean of "Distance-Based Image Classification".
    """

    role = "control"

    side: PositiveInt = 28  # the most pixels along an image's side
    cosine: bool = False  # whether nearness is by angle, and not by distance

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        counts, means = self.updated(memory, day)

        def at(depth: int) -> dict[str, Tensor]:
            return {"m": torch.cat([pack(counts), pack(means, _DEPTHS[depth])])}

        return fill(day.budget, at, len(_DEPTHS) - 1, least=0)

    def updated(self, memory: dict[str, Tensor], day: Day) -> tuple[Tensor, Tensor]:
        """Return the count and the mean of each class seen, today's examples included."""
        x, seen = self.features(day.inputs), torch.tensor(self.stream.seen)
        is_of = day.labels == seen[:, None]
        counts, sums = is_of.sum(1), is_of.float() @ x
        if memory:
            old_counts, old_means, *_ = unpack_all(memory["m"])
            counts[: len(old_counts)] += old_counts
            sums[: len(old_counts)] += old_counts[:, None] * old_means
        return counts, sums / counts[:, None].clamp(min=1)

    def features(self, inputs: Tensor) -> Tensor:
        x = shrink(inputs, self.side).flatten(1)
        return torch.nn.functional.normalize(x) if self.cosine else x

    def recall(self, memory: dict[str, Tensor]) -> None:
        _, means = unpack_all(memory["m"])
        means = torch.nn.functional.normalize(means) if self.cosine else means
        self.centre = means.mean(0)
        means = means - self.centre
        # −‖x − μ‖² / 2 is linear in x, but for a term that all classes share.
        self.w = means / means.square().sum(1).mean().clamp(min=1e-30)
        self.b = -(self.w * means).sum(1) / 2

    def predict(self, inputs: Tensor) -> Tensor:
        probabilities = torch.zeros(len(inputs), self.stream.classes)
        scores = (self.features(inputs) - self.centre) @ self.w.T + self.b
        probabilities[:, list(self.stream.seen)] = scores.softmax(-1)
        return probabilities
