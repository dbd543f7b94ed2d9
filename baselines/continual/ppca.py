import math
from dataclasses import dataclass

import torch
from consolibench.baselines.continual.ncm import NCM
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from consolibench.continual import ClassTable, Day, by_class, pack, unpack


@dataclass
class PPCA(NCM):
    """Keeps a mean μ and a few principal axes A for each class, and reads them as Student's t.

    "Probabilistic Principal Component Analysis": Σ = Aᵀ A + σ² I, where all classes share σ². It is
    for inputs with too many numbers for the whole covariances of qda.
    """

    role = "control"
    keeps = "summaries"

    side: PositiveInt = 14  # the most pixels along an image's side
    rank: NonNegativeInt = 32  # the highest; lower if the budget is small
    bits: PositiveFloat = 2.0  # the rank leaves about this for each number of A
    mean_weight: PositiveFloat = 2.0  # how much more finely μ is rounded than A
    freedom: PositiveFloat = 10.0  # ν, of Student's t
    noise: PositiveFloat = 2.0  # multiplies σ², the mean variance that the axes leave
    floor: NonNegativeFloat = 0.2  # the least σ², as a share of a class's mean variance

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        x, table = self.features(day.inputs), ClassTable(self.stream, memory)
        origin = memory["o"] if memory else pack(x.mean(0), 3)
        rank, today = self.affordable_rank(x.shape[1]), {}
        left = memory["v"].clone() if memory else torch.zeros(())  # the squares that no axis holds
        for k, rows in by_class(x - unpack(origin), day.labels).items():
            mu, count = rows.mean(0), table.counts.get(k, 0)
            scatter, total = rows - mu, count + len(rows)  # Σ is scatterᵀ scatter / total
            if count:
                old, axes = table[k][0] / self.mean_weight, table[k][1]
                apart = math.sqrt(count * len(rows) / total) * (old - mu)
                scatter = torch.cat([scatter, math.sqrt(count) * axes, apart[None]])
                mu = old.lerp(mu, len(rows) / total)
            values, vectors = torch.linalg.eigh(scatter.T.double() @ scatter.double())
            values, vectors = values.flip(0).clamp(min=0).float(), vectors.flip(1).float()
            left += values[rank:].sum()
            today[k] = [self.mean_weight * mu, (vectors * (values / total).sqrt()).T[:rank]]
        return table.fill(today, day.labels, {"o": origin, "v": left})

    def recall(self, memory: dict[str, Tensor]) -> None:
        self.table, self.origin = ClassTable(self.stream, memory), unpack(memory["o"])
        counts, left = self.table.counts, float(memory["v"])
        held = sum(count * float(self.table[k][1].square().sum()) for k, count in counts.items())
        # With many axes or few examples next to nothing is left, though new examples do vary.
        squares = max(self.noise * left, self.floor * (held + left))
        self.sigma = math.sqrt(squares / sum(counts.values()) / len(self.origin)) or 1.0

    def predict(self, inputs: Tensor) -> Tensor:
        z = (self.features(inputs) - self.origin) / self.sigma
        scores, nu = torch.full((len(z), self.stream.classes), -torch.inf), self.freedom
        for k in self.table.counts:
            mu, axes = (each / self.sigma for each in self.table[k])
            _, s, directions = torch.linalg.svd(axes, full_matrices=False)
            steps, variances = z - mu / self.mean_weight, 1 + s.square()
            along = (steps @ directions.T).square() @ (1 - 1 / variances)
            distances = (steps.square().sum(1) - along).clamp(min=0)
            spread = (nu + z.shape[1]) * (distances / nu).log1p()
            scores[:, k] = -(spread + variances.log().sum()) / 2
        return scores.softmax(-1)

    def affordable_rank(self, d: int) -> int:
        """Return how many axes of `d` numbers fit beside each mean, which counts as two."""
        vectors = 8 * (self.stream.budget or math.inf) / self.stream.classes / (d * self.bits)
        return int(max(0, min(self.rank, d // 2, vectors - 2)))
