import math
from dataclasses import dataclass
from typing import Annotated

import torch
from consolibench.baselines.continual.gist import clusters
from consolibench.baselines.continual.qda import QDA, of_eigenvalues, symmetric, triangle, whitened
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from consolibench.continual import ClassTable, gradient_features

Member = tuple[float, Tensor, Tensor]  # its number of examples, its μ and its Σ

_LEAST_BITS = 2  # for each number, or the members get no covariances of their own
_SHARE_WEIGHT = 0.5  # of the logarithm of a member's share, beside the other rounded numbers


@dataclass
class Kin(QDA):
    """Splits each class into a few kin, which borrow from each other how they vary.

    One covariance cannot describe a class with several looks, and a covariance for each look has
    too few examples and takes too many bytes. So each member starts from its family's covariance,
    and the memory holds the family's log Σ finely, and each member's difference from it coarsely.
    With few bytes the differences are left out, and the kin differ in their means alone.
    The kin and the class as a whole err differently, so the answer heeds both.
    """

    keeps = "summaries"
    ablation = {"kin": 1}

    kin: PositiveInt = 4  # members of a class
    borrowed: NonNegativeFloat = 10.0  # the weight of the family's Σ, in examples a coordinate
    detail: PositiveFloat = 0.5  # how finely a member's own log Σ is rounded
    trust: Annotated[float, Field(ge=0, le=1)] = 0.6  # in the kin, against the class as a whole
    passes: PositiveInt = 4  # of giving each example to its likeliest member

    def summary(self, z: Tensor, count: int, old: list[Tensor] | None) -> list[Tensor]:
        before = self.members(old, count) if old else self.founders(z)
        members = before
        for _ in range(self.passes):
            nearest = self.log_joint(z, members).argmax(1)
            members = [self.joined(each, z[nearest == j]) for j, each in enumerate(before)]

        sizes, means, sigmas = zip(*members, strict=True)
        shares = (torch.tensor(sizes) + 1) / (sum(sizes) + self.kin)
        logs = torch.stack([triangle(of_eigenvalues(torch.log, sigma)) for sigma in sigmas])
        family = shares @ logs
        room = 8 * (self.stream.budget or math.inf) / self.stream.classes
        detail = self.detail if room >= _LEAST_BITS * (logs.numel() + len(family)) else 0
        return [
            _SHARE_WEIGHT * (self.kin * shares).log(),
            self.mean_weight / math.sqrt(self.kin) * torch.stack(means),
            family,
            detail * (logs - family),
        ]

    def founders(self, z: Tensor) -> list[Member]:
        """Return members without examples, at the centres of k-means and with one covariance."""
        found = clusters(z, self.kin)
        within = torch.cat([rows - rows.mean(0) for rows in found])
        _, sigma = self.updated(within[0], torch.eye(z.shape[1]), 0, within, self.prior)
        return [(0, found[j % len(found)].mean(0), sigma) for j in range(self.kin)]

    def joined(self, member: Member, z: Tensor) -> Member:
        """Return a member with the further examples `z`."""
        size, mu, sigma = member
        return (
            (size + len(z), *self.updated(mu, sigma, size, z, self.borrowed)) if len(z) else member
        )

    def members(self, summary: list[Tensor], count: int) -> list[Member]:
        """Return the members that a summary of `count` examples holds."""
        shares, means, family, differences = summary
        sizes = count * (shares / _SHARE_WEIGHT).softmax(0)
        means = means * math.sqrt(self.kin) / self.mean_weight
        logs = family + differences / self.detail
        sigmas = [of_eigenvalues(torch.exp, symmetric(log)) for log in logs]
        return list(zip(sizes.tolist(), means, sigmas, strict=True))

    def log_joint(self, z: Tensor, members: list[Member]) -> Tensor:
        """Return the log of each member's size times its density, (rows, kin)."""
        each = [math.log(size + 1) + self.log_density(z, mu, sigma) for size, mu, sigma in members]
        return torch.stack(each, 1)

    def recall(self, memory: dict[str, Tensor]) -> None:
        self.packed_frame, table = memory["f"], ClassTable(self.stream, memory)
        self.families = {k: self.members(table[k], count) for k, count in table.counts.items()}

    def predict(self, inputs: Tensor) -> Tensor:
        z = whitened(gradient_features(inputs, self.cells), self.packed_frame)
        scores = torch.full((len(z), self.stream.classes), -torch.inf)
        for k, members in self.families.items():
            whole = self.log_joint(z, [merged(members)])[:, 0]
            scores[:, k] = whole.lerp(self.log_joint(z, members).logsumexp(1), self.trust)
        return scores.softmax(-1)


def merged(members: list[Member]) -> Member:
    """Return the class as a whole, with the size, the mean and the covariance of its members."""
    sizes = torch.tensor([size for size, _, _ in members])
    means, sigmas = (torch.stack([member[part] for member in members]) for part in (1, 2))
    shares = sizes / sizes.sum()
    apart = means - shares @ means
    sigma = torch.tensordot(shares, sigmas, 1) + apart.T * shares @ apart
    return float(sizes.sum()), shares @ means, sigma
