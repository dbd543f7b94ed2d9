import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from consolibench.baselines.continual.gdumb import GDumb, store_format
from consolibench.baselines.continual.gist import clusters
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from consolibench.continual import Day, append_day, pack, shrink, unpack_all


@dataclass
class Kin(GDumb):
    """Keeps prototypes alone, and lets each borrow its ways of varying from its nearest kin.

    Gist spends most of its bytes on the axes along which a cluster varies. But neighbouring
    prototypes of a class differ along much the same axes, so these can be had for nothing. A dream
    is a prototype plus a random mix of the steps to its kin, scaled to the variance that the
    clusters had. That variance is one number for each class.
    """

    ablation = {"spread": 0}

    bits: Literal[1, 2, 3, 4, 5, 6, 7, 8] = 3  # of a prototype's numbers
    prototypes: PositiveInt = 1000  # the most for a class
    kin: PositiveInt = 5
    spread: NonNegativeFloat = 1.0  # multiplies a dream's distance from its prototype

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        x = shrink(day.inputs, self.resolution or store_format(self.stream)[1])
        classes = {k: x[day.labels == k].flatten(1) for k in day.classes if k in day.labels}

        def summary(count: int) -> list[Tensor]:
            found = [clusters(rows, count) for rows in classes.values()]
            means = torch.stack([rows.mean(0) for each in found for rows in each])
            within = [torch.cat([rows - rows.mean(0) for rows in each]).std() for each in found]
            counts = torch.tensor([[k, len(each)] for k, each in zip(classes, found, strict=True)])
            prototypes = pack(means.view(-1, *x.shape[1:]), self.bits)
            return [pack(counts), prototypes, pack(torch.stack(within))]

        return append_day(memory, day, "k", summary, self.prototypes)

    def source(self, memory: dict[str, Tensor]) -> Callable[[int], tuple[Tensor, Tensor]]:
        parts, dreams, labels = unpack_all(memory["k"]), [], []
        for day in range(0, len(parts), 3):
            counts, means, within = parts[day : day + 3]
            groups = means.flatten(1).split(counts[:, 1].tolist())
            for k, prototypes, deviation in zip(counts[:, 0], groups, within, strict=True):
                dreams.append(self.dream(prototypes, deviation).view(-1, *means.shape[1:]))
                labels.append(k.expand(len(dreams[-1])))
        x, y = torch.cat(dreams), torch.cat(labels)
        x = x.clamp(0, 1) if x.ndim == 4 else x

        def draw(count: int) -> tuple[Tensor, Tensor]:
            rows = torch.randint(len(y), (count,))
            return x[rows], y[rows]

        return draw

    def dream(self, prototypes: Tensor, deviation: Tensor) -> Tensor:
        """Return about 3,000 dreams (rows, d) of one class's prototypes (n, d)."""
        nearest = torch.cdist(prototypes, prototypes).argsort(1)[:, : self.kin + 1]
        family = prototypes[nearest]
        steps = family - family.mean(1, keepdim=True)
        offsets = torch.randn(len(steps), math.ceil(3000 / len(steps)), steps.shape[1]) @ steps
        offsets *= self.spread * deviation / offsets.std().clamp(min=1e-12)
        return (prototypes[:, None] + offsets).flatten(0, 1)
