import math
from dataclasses import dataclass

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import one_hot

from consolibench.continual import (
    ContinualMethod,
    Day,
    bytes_for_values,
    fill,
    gradient_features,
    only,
    pack,
    unpack_all,
)

_RIDGES = [10.0**power for power in range(-8, 9)]


@dataclass
class RanPAC(ContinualMethod):
    """Keeps the sums G = Σ h hᵀ and C = Σ h yᵀ of random features h, and solves a ridge regression.

    The second phase of "RanPAC: Random Projections and Pre-trained Models for Continual Learning":
    h = relu(x W), and the scores are h (G + λ I)⁻¹ C. W comes from the seed, and costs nothing. G
    does, so the budget limits the width M. What is rounded is the triangle R and the matrix Z for
    which G = Rᵀ R and C = Rᵀ Z, since a rounded G would not stay positive.
    """

    keeps = "summaries"

    width: PositiveInt = 2000  # M, how many random features; fewer if the budget is small
    bits: PositiveFloat = 4.0  # M leaves about this for each number that is kept
    cells: PositiveInt = 4  # along a side, of the gradient features that it reads in an image

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        h, y = self.features(day.inputs), one_hot(day.labels, self.stream.classes).double()
        g, c = h.T @ h, h.T @ y
        if memory:
            old_g, old_c, _ = self.unpacked(memory)
            g, c = g + old_g, c + old_c
        return self.packed(g, c, best_ridge(h, y))

    def recall(self, memory: dict[str, Tensor]) -> None:
        g, c, ridge = self.unpacked(memory)
        self.weights = torch.linalg.solve(g + ridge * torch.eye(len(g)), c)

    def predict(self, inputs: Tensor) -> Tensor:
        return only(10 * self.features(inputs) @ self.weights, self.stream.seen).softmax(-1)

    def features(self, inputs: Tensor) -> Tensor:
        """Return h, (rows, M)."""
        x, generator = gradient_features(inputs, self.cells), torch.Generator("cpu")
        generator.manual_seed(self.stream.seed)
        w = torch.randn(x.shape[1], self.affordable_width(), generator=generator, device="cpu")
        return (x @ w.to(x)).relu().double()

    def affordable_width(self) -> int:
        """Return the M at which the budget holds M² / 2 + M × classes numbers."""
        if self.stream.budget is None:
            return self.width
        numbers = max(0, 8 * bytes_for_values(self.stream.budget, tensors=4) / self.bits)
        classes = self.stream.classes
        return min(self.width, max(1, int(math.sqrt(classes**2 + 2 * numbers) - classes)))

    def packed(self, g: Tensor, c: Tensor, ridge: float) -> dict[str, Tensor]:
        """Return a memory of λ, and of R and Z as multiples of the finest steps that fit."""
        jitter = (1e-9 * float(g.diag().mean()) or 1) * torch.eye(len(g), dtype=g.dtype)
        r = torch.linalg.cholesky(g + jitter).T
        z = torch.linalg.solve_triangular(r.T, c, upper=False)
        parts = r[*torch.triu_indices(*r.shape)], z
        sizes = torch.stack([part.abs().max() for part in parts]).float().clamp(min=1e-20)

        def finer_by(fineness: int) -> dict[str, Tensor]:
            steps = sizes * 2 ** (-fineness / 16)
            codes = [pack((p / step).round().long()) for p, step in zip(parts, steps, strict=True)]
            return {"g": torch.cat([pack(torch.tensor(ridge), 32), pack(steps, 32), *codes])}

        return fill(self.stream.budget, finer_by, most=24 * 16)

    def unpacked(self, memory: dict[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the G, C and λ that a memory holds."""
        ridge, steps, triangle, z = (each.double() for each in unpack_all(memory["g"]))
        r = z.new_zeros(len(z), len(z))
        r[*torch.triu_indices(*r.shape)] = steps[0] * triangle
        return r.T @ r, r.T @ (steps[1] * z), ridge


def best_ridge(h: Tensor, y: Tensor) -> float:
    """Return the λ with the least squared error on a fifth of today, when the rest is fitted."""
    fitted = max(1, int(0.8 * len(h)))
    values, vectors = torch.linalg.eigh(h[:fitted].T @ h[:fitted])
    c, held_out = vectors.T @ (h[:fitted].T @ y[:fitted]), h[fitted:] @ vectors

    def error(ridge: float) -> float:
        weights = c / (values.clamp(min=0)[:, None] + ridge)
        return float((held_out @ weights - y[fitted:]).square().sum())

    return min(reversed(_RIDGES), key=error)
