import math
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from consolibench.baselines.continual.ncm import NCM
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

from consolibench.continual import ClassTable, Day, by_class, fill, pack, unpack, unpack_all

_HEADER_BYTES = 400  # about, of the means


@dataclass
class SLDA(NCM):
    """Keeps class means and one covariance that all classes share, of as high a rank as fits.

    "Lifelong Machine Learning with Deep Streaming Linear Discriminant Analysis". The covariance is
    Σ = Uᵀ diag(λ − σ²) U + σ² I, where σ² is the mean of the eigenvalues that are left out.
    """

    role = "control"
    keeps = "summaries"

    side: PositiveInt = 14  # the most pixels along an image's side
    rank: NonNegativeInt = 1024  # the highest, even if more would fit
    bits: Literal[2, 3, 4, 5, 6, 7, 8, 32] = 8  # of U, unless there is room for 32
    shrinkage: Annotated[float, Field(gt=0, le=1)] = 0.1  # of Σ toward a multiple of I
    share: Annotated[float, Field(gt=0, lt=1)] = 0.6  # the most of the budget for the means

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        x, table = self.features(day.inputs), ClassTable(self.stream, memory)
        earlier = sum(table.counts.values())
        scatter = earlier * self.covariance(memory) if memory else x.new_zeros(())
        for k, rows in by_class(x, day.labels).items():
            scatter = scatter + (rows - rows.mean(0)).T @ (rows - rows.mean(0))
            if count := table.counts.get(k):  # its old and new examples lie about two means
                apart = unpack(memory["o"]) + table[k][0] - rows.mean(0)
                scatter += count * len(rows) / (count + len(rows)) * apart.outer(apart)
        means = self.with_means(memory, x, day.labels, self.size_of_means(x.shape[1]))
        return self.with_covariance(means, scatter / (earlier + len(x)))

    def recall(self, memory: dict[str, Tensor]) -> None:
        means, sigma = self.centred_means(memory), self.covariance(memory)
        sigma = sigma.lerp(sigma.diag().mean() * torch.eye(len(sigma)), self.shrinkage)
        self.w = torch.linalg.solve(sigma, means.T).T
        self.b = -(self.w * means).sum(1) / 2

    def size_of_means(self, d: int) -> int | None:
        """Return the bytes for the means: about one for each number, or more if there are many."""
        if (budget := self.stream.budget) is None:
            return None
        enough = max(_HEADER_BYTES + (self.stream.classes + 1) * d, budget // 8)
        return min(enough, int(self.share * budget))

    def with_covariance(self, means: dict[str, Tensor], sigma: Tensor) -> dict[str, Tensor]:
        """Return a memory of the means and as many eigenvectors of Σ as fit."""
        values, vectors = (each.flip(-1) for each in torch.linalg.eigh(sigma))
        values = values.clamp(min=1e-6 * float(values[0]) + 1e-30)
        d = len(values)
        bits = 32 if 8 * d * d <= (self.stream.budget or math.inf) else self.bits

        def up_to(rank: int) -> dict[str, Tensor]:
            spectrum = torch.cat([values[:rank], values[rank:].mean()[None]]).log()
            parts = [pack(spectrum, max(8, bits)), pack(vectors.T[:rank], bits)]
            return means | {"s": torch.cat(parts)}

        return fill(self.stream.budget, up_to, min(self.rank, d - 1), least=0)

    def covariance(self, memory: dict[str, Tensor]) -> Tensor:
        """Return the Σ that a memory holds."""
        spectrum, u = unpack_all(memory["s"])
        values, rest = spectrum[:-1].exp(), spectrum[-1].exp()
        u = torch.linalg.qr(u.T).Q.T  # rounding has left its rows not quite orthogonal
        sigma: Tensor = u.T * (values - rest) @ u + rest * torch.eye(u.shape[1])
        return sigma
