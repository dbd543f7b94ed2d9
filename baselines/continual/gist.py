import math
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import torch
from consolibench.baselines.continual._recall import TrainsAtRecall
from consolibench.baselines.continual.gdumb import store_format
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from consolibench.continual import (
    Day,
    Draw,
    append_day,
    bytes_for_values,
    day_share,
    pack,
    shrink,
    uniformly_from,
    unpack_all,
)

_PARTS = 4  # packed tensors for each day: the classes with the sizes, μ, s with σ, and U
_DEVIATION_BITS = 6
_MOST_NUMBERS = 1 << 26  # in all the dreams


@dataclass
class Gist(TrainsAtRecall):
    """Keeps a mixture of low-rank Gaussians for each class, and fits a classifier to its dreams.

    A component is a cluster's mean μ, its principal axes U, the deviations s along them, and the
    deviation σ that they leave. A dream is μ + (ε ⊙ s) U + σ η, with ε and η from N(0, I). Each day
    gets an equal part of the bytes that are left.
    """

    keeps = "summaries"
    ablation = {"components": 1, "rank": 0}

    components: PositiveInt = 256  # the most for a class; fewer if the budget is small
    rank: NonNegativeInt = 64  # the highest; lower if the budget is small
    balance: PositiveFloat = 1.0  # with room for v axes in a class, the rank is this times √v
    mean_bits: Literal[2, 3, 4, 5, 6, 7, 8] = 4
    axis_bits: Literal[1, 2, 3, 4, 5, 6, 7, 8] = 2
    side: PositiveInt | None = None  # the most pixels along an image's side; none is gdumb's rule
    spread: NonNegativeFloat = 1.3  # multiplies s in a dream
    residual: NonNegativeFloat = 1.0  # multiplies σ for traces; images did better with none
    dreams: PositiveInt = 3000  # for each class

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        x = shrink(self.read(day.inputs), self.side or store_format(self.stream)[1])
        classes = {k: x[day.labels == k].flatten(1) for k in day.classes if k in day.labels}
        rank = self.affordable_rank(day_share(memory, day), len(classes), x[0].numel())

        def mixtures(count: int) -> list[Tensor]:
            """Return a mixture of `count` components for each of today's classes, packed."""
            sizes, means, deviations, directions = [], [], [], []
            by_class = {k: clusters(rows, count) for k, rows in classes.items()}
            for k, found in by_class.items():
                for rows in found:
                    s, u = axes(rows, rank)
                    sizes.append([k, len(rows)])
                    means.append(rows.mean(0).view(x.shape[1:]))
                    deviations.append(s)
                    directions.append(u)
            return [
                pack(torch.tensor(sizes)),
                pack(torch.stack(means), self.mean_bits),
                pack(torch.stack(deviations), _DEVIATION_BITS),
                pack(torch.stack(directions), self.axis_bits),
            ]

        return append_day(memory, day, "g", mixtures, self.components)

    def dream(self, count: int, mean: Tensor, s: Tensor, u: Tensor) -> Tensor:
        """Return `count` draws from a component. The last entry of `s` is σ."""
        offsets = self.spread * torch.randn(count, len(u)) * s[:-1] @ u
        if mean.ndim == 1:
            offsets += self.residual * s[-1] * torch.randn_like(offsets)
        return mean + offsets.view(count, *mean.shape)

    def source(self, memory: dict[str, Tensor]) -> Draw:
        parts = unpack_all(memory["g"])
        sizes, means = torch.cat(parts[0::_PARTS]), torch.cat(parts[1::_PARTS])
        deviations, directions = chain(*parts[2::_PARTS]), chain(*parts[3::_PARTS])  # ranks differ
        total = min(self.dreams * len(self.stream.seen), _MOST_NUMBERS // means[0].numel())
        dreams_per_example = total / int(sizes[:, 1].sum())

        dreams, labels = [], []
        for (k, size), mean, s, u in zip(sizes, means, deviations, directions, strict=True):
            count = math.ceil(dreams_per_example * int(size))
            dreams.append(self.dream(count, mean, s, u))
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
