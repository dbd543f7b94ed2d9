import math
from dataclasses import dataclass

import torch
from consolibench.baselines.continual.herding import Herding
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from consolibench.continual import Kernel, Store, minimise


@dataclass
class Distil(Herding):
    """Moves herded examples, through their rounding, until they match their class's kernel mean.

    "Dataset Condensation with Distribution Matching", with a fixed kernel in place of random
    networks. The loss is the squared distance between the two means in its feature space. The
    examples are fitted together, so a class gets its final share at once and none is dropped later.
    """

    keeps = "summaries"
    ablation = {"moves": 0}

    moves: NonNegativeInt = 60  # steps of Adam
    move_lr: PositiveFloat = 0.1  # in deviations of the inputs
    moved: PositiveInt = 200  # the most examples of a class that move; the others stay as they are

    def choose(self, x: Tensor, count: int, store: Store, kernel: Kernel) -> Tensor:
        herded = super().choose(x, count, store, kernel)
        if not self.moves or len(herded) == len(x):
            return herded
        start, fixed = herded[: self.moved], herded[self.moved :]
        # The moving examples are drawn toward the class, and pushed from the fixed ones.
        others = kernel(torch.cat([store.at_resolution(x), fixed]))
        weights = torch.cat([-torch.ones(len(x)) * len(herded) / len(x), torch.ones(len(fixed))])
        shifts, unit = nn.ParameterList([torch.zeros_like(start)]), x.var(0).mean().sqrt()
        best, least = start, math.inf

        def loss() -> Tensor:
            nonlocal best, least
            exact = store.at_resolution(start + unit * shifts[0])
            stored = store.as_stored(exact.detach())
            z = kernel(stored + exact - exact.detach())  # as rounded, with the gradient of exact
            distance = kernel.between(z, z).sum() + 2 * (kernel.between(z, others) @ weights).sum()
            if distance < least:  # through the rounding, a step can also make them worse
                best, least = stored, distance.item()
            return distance

        minimise(shifts, loss, self.moves, self.move_lr)
        return torch.cat([best, fixed])

    def classes_with_room(self) -> int:
        return self.stream.classes
