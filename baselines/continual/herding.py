from dataclasses import dataclass
from typing import Literal

import torch
from consolibench.baselines.continual.gdumb import GDumb
from torch import Tensor

from consolibench.continual import Day, Kernel, by_class, herd


@dataclass
class Herding(GDumb):
    """Keeps the examples whose mean in a kernel's feature space is nearest to their class's.

    The choice is that of "Super-Samples from Kernel Herding", made among the examples as they would
    be rounded. When further classes need room, those chosen last are dropped.
    """

    role = "control"
    keeps = "examples"

    classifier: Literal["perceptron", "convnet", "kernel"] = "kernel"  # that recall fits

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        x, store = self.read(day.inputs), self.store(memory)
        count = store.share(x, len(self.stream.seen))
        kernel = Kernel(store.at_resolution(x), self.whitening, self.sharpness)
        classes = by_class(store.as_stored(x), day.labels)
        kept = {k: rows[herd(kernel(rows), count, kernel)] for k, rows in classes.items()}
        labels = torch.tensor([k for k, rows in kept.items() for _ in rows])
        return store.fill(torch.cat(list(kept.values())), labels, best_first=True)
