import math
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from consolibench.baselines.continual.ncm import NCM
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

from consolibench.continual import Day, fill, pack, unpack_all


@dataclass
class SLDA(NCM):
    """Keeps class means and one covariance that all classes share, of as high a rank as fits.

    "Lifelong Machine Learning with Deep Streaming Linear Discriminant Analysis". The covariance is
    Σ = Uᵀ diag(λ − σ²) U + σ² I, where σ² is the mean of the eigenvalues that are left out.
    """

    role = "control"

    side: PositiveInt = 14  # the most pixels along an image's side
    rank: NonNegativeInt = 1024  # the highest, even if more would fit
    bits: Literal[2, 3, 4, 5, 6, 7, 8, 32] = 8  # of U, unless there is room for 32
    shrinkage: Annotated[float, Field(gt=0, le=1)] = 0.1  # of Σ toward a multiple of I

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        counts, means = self.updated(memory, day)
        row = (day.labels[:, None] == torch.tensor(self.stream.seen)).int().argmax(1)
        deviations = self.features(day.inputs) - means[row]
        scatter = deviations.T @ deviations
        if memory:
            old_counts, old_means, *_ = unpack_all(memory["m"])
            # The earlier examples' scatter was about the old means, which today's may have moved.
            moved = old_means - means[: len(old_means)]
            scatter += old_counts.sum() * self.covariance(memory) + moved.T * old_counts @ moved
        return self.packed(counts, means, scatter / counts.sum())

    def recall(self, memory: dict[str, Tensor]) -> None:
        means, sigma = unpack_all(memory["m"])[1], self.covariance(memory)
        sigma = sigma.lerp(sigma.diag().mean() * torch.eye(len(sigma)), self.shrinkage)
        self.centre = means.mean(0)
        means = means - self.centre
        self.w = torch.linalg.solve(sigma, means.T).T
        self.b = -(self.w * means).sum(1) / 2

    def packed(self, counts: Tensor, means: Tensor, sigma: Tensor) -> dict[str, Tensor]:
        """Return a memory of the counts, the means and as many eigenvectors of Σ as fit."""
        values, vectors = (each.flip(-1) for each in torch.linalg.eigh(sigma))
        values = values.clamp(min=1e-6 * float(values[0]) + 1e-30)
        # The means are exact if that takes a quarter of the budget, and U if it takes a half.
        d, room = len(values), self.stream.budget or math.inf
        mean_bits = 32 if 16 * self.stream.classes * d <= room else 8
        bits = 32 if 8 * d * d <= room else self.bits
        head = [pack(counts), pack(means, mean_bits)]

        def up_to(rank: int) -> dict[str, Tensor]:
            spectrum = torch.cat([values[:rank], values[rank:].mean()[None]]).log()
            parts = [*head, pack(spectrum, max(8, bits)), pack(vectors.T[:rank], bits)]
            return {"m": torch.cat(parts)}

        return fill(self.stream.budget, up_to, min(self.rank, d - 1), least=0)

    def covariance(self, memory: dict[str, Tensor]) -> Tensor:
        """Return the Σ that a memory holds."""
        _, _, spectrum, u = unpack_all(memory["m"])
        values, rest = spectrum[:-1].exp(), spectrum[-1].exp()
        u = torch.linalg.qr(u.T).Q.T  # rounding has left its rows not quite orthogonal
        sigma: Tensor = u.T * (values - rest) @ u + rest * torch.eye(u.shape[1])
        return sigma
