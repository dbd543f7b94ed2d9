"""Random draws with a leading seed axis."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn


class Streams:
    """A generator for each seed, so that no seed's draws depend on which others run beside it."""

    def __init__(self, seeds: Iterable[int]) -> None:
        self._generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def __len__(self) -> int:
        return len(self._generators)

    def uniform(self, *shape: int) -> Tensor:
        """(seeds, *shape), uniform in [0, 1)."""
        return self._each(lambda generator: torch.rand(shape, generator=generator))

    def normal(self, *shape: int) -> Tensor:
        """(seeds, *shape), standard normal."""
        return self._each(lambda generator: torch.randn(shape, generator=generator))

    def integers(self, high: int, *shape: int) -> Tensor:
        """(seeds, *shape), from 0 to `high` − 1."""
        return self._each(lambda generator: torch.randint(high, shape, generator=generator))

    def permutation(self, size: int) -> Tensor:
        """(seeds, size): an order of 0 to `size` − 1."""
        return self._each(lambda generator: torch.randperm(size, generator=generator))

    def orthogonal(self, rows: int, columns: int) -> Tensor:
        """(seeds, rows, columns), each matrix with orthonormal rows or columns."""
        return self._each(lambda g: nn.init.orthogonal_(torch.empty(rows, columns), generator=g))

    def _each(self, draw: Callable[[torch.Generator], Tensor]) -> Tensor:
        with torch.device("cpu"):  # so that a seed draws the same on every device
            draws = torch.stack([draw(generator) for generator in self._generators])
        return draws.to(torch.empty(0).device)  # the default, even inside `with torch.device`
