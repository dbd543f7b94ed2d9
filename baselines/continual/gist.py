import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from consolibench.baselines.continual._recall import TrainsAtRecall
from consolibench.baselines.continual.gdumb import store_format
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from consolibench.continual import (
    Day,
    Draw,
    by_class,
    bytes_for_values,
    fill,
    pack,
    shrink,
    uniformly_from,
    unpack_all,
)

_PARTS = 4  # of a mixture, each of which is a packed tensor
_DEVIATION_BITS = 6
_MOST_NUMBERS = 1 << 26  # in all the dreams


class Mixture(NamedTuple):
    """The components of one day's classes. Each tensor has a row for each component."""

    sizes: Tensor  # its class, and its number of examples
    means: Tensor  # μ
    deviations: Tensor  # s, and then σ
    directions: Tensor  # U


@dataclass
class Gist(TrainsAtRecall):
    """Keeps a mixture of low-rank Gaussians for each class, and fits a classifier to its dreams.

    A component is a cluster's mean μ, its principal axes U, the deviations s along them, and the
    deviation σ that they leave. A dream is μ + (ε ⊙ s) U + σ η, with ε and η from N(0, I). A class
    that comes back is fitted anew, to today's examples and a dream for each earlier one.
    """

    keeps = "summaries"
    ablation = {"components": 1, "rank": 0}

    components: PositiveInt = 256  # the most for a class; fewer if the budget is small
    rank: NonNegativeInt = 64  # the highest; lower if the budget is small
    balance: PositiveFloat = 1.0  # with room for v axes in a class, the rank is this times √v
    mean_bits: Literal[2, 3, 4, 5, 6, 7, 8] = 4  # bits for each number of a mean
    axis_bits: Literal[1, 2, 3, 4, 5, 6, 7, 8] = 2  # bits for each number of an axis
    side: PositiveInt | None = None  # the most pixels along an image's side; none is gdumb's rule
    spread: NonNegativeFloat = 1.3  # multiplies s in a dream
    residual: NonNegativeFloat = 1.0  # multiplies σ for traces; images did better with none
    dreams: PositiveInt = 3000  # for each class

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        x = shrink(self.read(day.inputs), self.side or store_format(self.stream)[1])
        classes, kept = by_class(x, day.labels), []
        for mixture in mixtures_in(memory):
            if int(mixture.sizes[0, 0]) not in day.classes:
                kept += self.packed(mixture)
                continue
            for (k, size), mean, s, u in zip(mixture.sizes.tolist(), *mixture[1:], strict=True):
                classes[k] = torch.cat([classes.get(k, x[:0]), self.dream(size, mean, s, u)])

        used = sum(map(len, kept))
        share = self.share(used, day)
        rank = self.affordable_rank(share, len(classes), x[0].numel())

        def with_today(count: int) -> dict[str, Tensor]:
            return {"g": torch.cat([*kept, *self.packed(fit_mixture(classes, count, rank))])}

        return fill(None if share is None else used + share, with_today, self.components)

    def share(self, used: int, day: Day) -> int | None:
        """Return the bytes of today's classes, which share with those that have yet to come."""
        if day.budget is None:
            return None
        to_come = self.stream.classes - len(self.stream.seen)
        return (day.budget - used) * len(day.classes) // (len(day.classes) + to_come)

    def packed(self, mixture: Mixture) -> list[Tensor]:
        return list(map(pack, mixture, [8, self.mean_bits, _DEVIATION_BITS, self.axis_bits]))

    def dream(self, count: int, mean: Tensor, s: Tensor, u: Tensor, spread: float = 1) -> Tensor:
        """Return `count` draws from a component. The last entry of `s` is σ."""
        offsets = spread * torch.randn(count, len(u)) * s[:-1] @ u
        if mean.ndim == 1:
            offsets += self.residual * s[-1] * torch.randn_like(offsets)
        return mean + offsets.view(count, *mean.shape)

    def source(self, memory: dict[str, Tensor]) -> Draw:
        mixtures = mixtures_in(memory)
        most = _MOST_NUMBERS // mixtures[0].means[0].numel()
        total = min(self.dreams * len(self.stream.seen), most)
        dreams_per_example = total / sum(int(each.sizes[:, 1].sum()) for each in mixtures)

        dreams, labels = [], []
        for mixture in mixtures:
            for (k, size), mean, s, u in zip(*mixture, strict=True):
                count = math.ceil(dreams_per_example * int(size))
                dreams.append(self.dream(count, mean, s, u, self.spread))
                labels.append(k.expand(count))
        x = torch.cat(dreams)
        return uniformly_from(x.clamp_(0, 1) if x.ndim == 4 else x, torch.cat(labels))

    def affordable_rank(self, size: int | None, classes: int, d: int) -> int:
        """Return the rank at which `size` bytes are balanced between axes and components."""
        if size is None:
            return min(self.rank, d)
        class_bits = 8 * bytes_for_values(size, _PARTS) / classes
        v = max(0, (class_bits - d * self.mean_bits) / (d * self.axis_bits + _DEVIATION_BITS))
        return int(min(self.rank, d, v, self.balance * math.sqrt(v) + 0.5))


def mixtures_in(memory: dict[str, Tensor]) -> list[Mixture]:
    """Return the mixtures that a memory holds."""
    parts = unpack_all(memory["g"]) if memory else []
    return [Mixture(*parts[first : first + _PARTS]) for first in range(0, len(parts), _PARTS)]


def fit_mixture(classes: dict[int, Tensor], count: int, rank: int) -> Mixture:
    """Return at most `count` components for each class, given its examples."""
    components = []
    for k, x in classes.items():
        for rows in clusters(x.flatten(1), count):
            mean = rows.mean(0).view(x.shape[1:])
            components.append((torch.tensor([k, len(rows)]), mean, *axes(rows, rank)))
    return Mixture(*map(torch.stack, zip(*components, strict=True)))


def clusters(rows: Tensor, count: int) -> list[Tensor]:
    """Divide rows (n, d) into at most `count` clusters, by k-means."""
    centres = rows[torch.randperm(len(rows))[:count]]
    for _ in range(10):
        nearest = (rows @ centres.T - centres.square().sum(1) / 2).argmax(1)
        sizes = nearest.bincount(minlength=len(centres))
        sums = torch.zeros_like(centres).index_add(0, nearest, rows)
        centres = sums / sizes[:, None].clamp(min=1)
    return [each for each in torch.split(rows[nearest.argsort()], sizes.tolist()) if len(each)]


def axes(rows: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """Return s followed by σ, as (rank + 1,), and the principal axes U of rows, as (rank, d)."""
    s, u = torch.zeros(rank + 1), torch.zeros(rank, rows.shape[1])
    if found := min(rank, len(rows) - 1, rows.shape[1]):
        _, values, vectors = torch.pca_lowrank(rows, min(found + 4, *rows.shape))
        s[:found], u[:found] = values[:found] / math.sqrt(len(rows)), vectors.T[:found]
        left = rows.var(0, correction=0).sum() - s.square().sum()
        s[-1] = (left.clamp(min=0) / rows.shape[1]).sqrt()
    return s, u
