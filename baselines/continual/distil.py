import math
from dataclasses import dataclass

import torch
from consolibench.baselines.continual.herding import Herding
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from consolibench.continual import Day, Kernel, Store, by_class, herd, minimise, pack, unpack


@dataclass
class Distil(Herding):
    """Moves herded examples, through their rounding, until they match their class's kernel mean.

    "Dataset Condensation with Distribution Matching", with a fixed kernel in place of random
    networks. The loss is the squared distance between the two means in its feature space. The
    examples are fitted together, so a class gets its final share at once and none is dropped later.
    When it comes back they are fitted anew, and the old ones stand for its earlier examples.
    """

    keeps = "summaries"
    ablation = {"moves": 0}

    moves: NonNegativeInt = 60  # steps of Adam
    move_lr: PositiveFloat = 0.1  # in deviations of the inputs
    moved: PositiveInt = 200  # the most examples of a class that move; the others stay as they are

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        store = self.store(memory)
        x = store.at_resolution(self.read(day.inputs))
        before = unpack(memory["n"]) if memory else torch.zeros(self.stream.classes).long()
        sizes = {"n": pack(before + day.labels.bincount(minlength=len(before)))}
        count = store.share(torch.cat([x, store.inputs]), self.stream.classes, sizes)
        kernel, kept = Kernel(x, self.whitening, self.sharpness), {}
        for k, today in by_class(x, day.labels).items():
            old, stored = store.take(k), store.as_stored(today)
            new = stored[herd(kernel(stored), count, kernel)]
            # The old and the new take turns, in proportion to the examples that they stand for.
            turns = torch.arange(len(old)) / before[k], torch.arange(len(new)) / len(today)
            kept[k] = torch.cat([old, new])[torch.cat(turns).argsort(stable=True)[:count]]
            if self.moves and count < len(old) + len(today):
                shares = torch.ones(len(old) + len(today)) / (before[k] + len(today))
                shares[: len(old)] *= before[k] / len(old)
                kept[k] = self.distilled(kept[k], torch.cat([old, today]), shares, store, kernel)
        labels = torch.tensor([k for k, rows in kept.items() for _ in rows])
        return store.fill(torch.cat(list(kept.values())), labels, sizes, best_first=True)

    def distilled(
        self, chosen: Tensor, x: Tensor, shares: Tensor, store: Store, kernel: Kernel
    ) -> Tensor:
        """Move the `chosen` examples toward the kernel mean of `x`, whose rows have `shares`."""
        start, fixed = chosen[: self.moved], chosen[self.moved :]
        # The moving examples are drawn toward the class, and pushed from the fixed ones.
        others = kernel(torch.cat([x, fixed]))
        weights = torch.cat([-len(chosen) * shares, torch.ones(len(fixed))])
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
