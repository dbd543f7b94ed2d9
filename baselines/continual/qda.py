import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from consolibench.continual import (
    ClassTable,
    ContinualMethod,
    Day,
    by_class,
    gradient_features,
    pack,
    unpack,
    unpack_all,
)

_FRAME_STEP = 0.04  # to which the frame is rounded, in whitened units


@dataclass
class QDA(ContinualMethod):
    """Keeps a mean μ and a covariance Σ for each class, and reads them as Student's t.

    Class covariances as in "FeCAM: Exploiting the Heterogeneity of Class Distributions in
    Exemplar-Free Continual Learning". They are taken on the coordinates that explain most of the
    first day, whitened by that day. What is rounded is log Σ, so Σ stays positive, and an error in
    any of its numbers costs about the same.
    """

    role = "control"
    keeps = "summaries"

    freedom: PositiveFloat = 10.0  # ν, of Student's t
    prior: PositiveFloat = 2.0  # Σ starts as I, with the weight of this many examples a coordinate
    floor: NonNegativeFloat = 0.05  # added to the first day's variances, as a share of their mean
    coordinates: PositiveInt = 256  # the most that it reads
    bits: PositiveFloat = 3.0  # it takes as many coordinates as leave about this for each number
    mean_weight: PositiveFloat = 2.0  # how much more finely μ is rounded than log Σ
    cells: PositiveInt = 4  # along a side, of the gradient features that it reads in an image

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        x, table = gradient_features(day.inputs, self.cells), ClassTable(self.stream, memory)
        frame = memory["f"] if memory else self.frame(x)
        today = {
            k: self.summary(z, table.counts.get(k, 0), table.get(k))
            for k, z in by_class(whitened(x, frame), day.labels).items()
        }
        return table.fill(today, day.labels, beside={"f": frame})

    def summary(self, z: Tensor, count: int, old: list[Tensor] | None) -> list[Tensor]:
        """Return what to keep of a class, from today's `z` and the summary of `count` others."""
        mu, sigma = self.moments(old) if old else (z[0], torch.eye(z.shape[1]))
        mu, sigma = self.updated(mu, sigma, count, z, self.prior)
        return [self.mean_weight * mu, triangle(of_eigenvalues(torch.log, sigma))]

    def updated(
        self, mu: Tensor, sigma: Tensor, count: float, z: Tensor, prior: float
    ) -> tuple[Tensor, Tensor]:
        """Return μ and Σ of `count` earlier examples and today's `z` together."""
        new = (count * mu + z.sum(0)) / (count + len(z))
        weight, moved = count + prior * len(mu), mu - new
        scatter = weight * sigma + count * moved.outer(moved) + (z - new).T @ (z - new)
        return new, scatter / (weight + len(z))

    def moments(self, summary: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the μ and Σ that a summary holds."""
        return summary[0] / self.mean_weight, of_eigenvalues(torch.exp, symmetric(summary[1]))

    def recall(self, memory: dict[str, Tensor]) -> None:
        self.packed_frame, table = memory["f"], ClassTable(self.stream, memory)
        self.classes = {k: (count, *self.moments(table[k])) for k, count in table.counts.items()}

    def predict(self, inputs: Tensor) -> Tensor:
        z = whitened(gradient_features(inputs, self.cells), self.packed_frame)
        scores = torch.full((len(z), self.stream.classes), -torch.inf)
        for k, (count, mu, sigma) in self.classes.items():
            scores[:, k] = math.log(count) + self.log_density(z, mu, sigma)
        return scores.softmax(-1)

    def log_density(self, z: Tensor, mu: Tensor, sigma: Tensor) -> Tensor:
        """Return that of Student's t at each row of `z`, less a constant."""
        root: Tensor = torch.linalg.cholesky(sigma.double()).float()
        steps: Tensor = torch.linalg.solve_triangular(root.T, z - mu, upper=True, left=False)
        nu, distances = self.freedom, steps.square().sum(1)
        return -(nu + len(mu)) / 2 * (distances / nu).log1p() - root.diag().log().sum()

    def frame(self, x: Tensor) -> Tensor:
        """Pack the chosen coordinates, with the mean and the Cholesky factor of `x` there."""
        centred = (x - x.mean(0)).double()
        sigma = centred.T @ centred / len(x)
        sigma += (self.floor * float(sigma.diag().mean()) or 1) * torch.eye(len(sigma))
        room = 8 * (self.stream.budget or math.inf) / (self.stream.classes + 1) / self.bits
        count = int(min(max(1, math.sqrt(2 * room) - 1), len(sigma), self.coordinates))
        chosen = most_telling(sigma, count)
        root = torch.linalg.cholesky(sigma[chosen][:, chosen]).float()
        log_scale = pack(root.diag().log())
        steps = _FRAME_STEP * unpack(log_scale).exp()
        codes = x.mean(0)[chosen] / steps, triangle(root.tril(-1) / steps[:, None])
        return torch.cat([pack(chosen), log_scale, *(pack(c.round().long()) for c in codes)])


def whitened(x: Tensor, frame: Tensor) -> Tensor:
    """Return features in a packed frame, where the first day has mean 0 and covariance I."""
    chosen, log_scale, mean, root = unpack_all(frame)
    centred = x[:, chosen] / log_scale.exp() - _FRAME_STEP * mean
    upper = symmetric(_FRAME_STEP * root).triu(1) + torch.eye(len(chosen))
    z: Tensor = torch.linalg.solve_triangular(upper, centred, upper=True, left=False)
    return z


def most_telling(sigma: Tensor, count: int) -> Tensor:
    """Return `count` coordinates, each of which explains most of the variance that is left."""
    chosen: list[int] = []
    for _ in range(count):
        explained = sigma.square().sum(0) / sigma.diag()
        explained[chosen] = -1
        chosen.append(best := int(explained.argmax()))
        sigma = sigma - sigma[best].outer(sigma[best]) / sigma[best, best]
    return torch.tensor(chosen)


def of_eigenvalues(function: Callable[[Tensor], Tensor], matrix: Tensor) -> Tensor:
    """Apply a function, such as the logarithm, to a symmetric matrix."""
    values, vectors = torch.linalg.eigh(matrix.double())
    result: Tensor = vectors * function(values) @ vectors.T
    return result.float()


def triangle(matrix: Tensor) -> Tensor:
    """Return the lower triangle of a symmetric matrix as a vector."""
    rows, columns = torch.tril_indices(*matrix.shape)
    return matrix[rows, columns]


def symmetric(numbers: Tensor) -> Tensor:
    """Undo `triangle`."""
    side = math.isqrt(2 * len(numbers))
    rows, columns = torch.tril_indices(side, side)
    matrix = numbers.new_empty(side, side)
    matrix[rows, columns] = matrix[columns, rows] = numbers
    return matrix
