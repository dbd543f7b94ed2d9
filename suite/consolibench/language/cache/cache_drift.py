"""Measures how far each rewrite moves the keys and values of a text."""

import numpy as np
import torch
from torch import Tensor

from consolibench.language.cache.rewrites import Update, take_positions
from consolibench.metrics.arrays import Floats
from consolibench.metrics.drift import cosine_distance, global_update_fraction


class CacheDrift:
    """The measurements of one text, which `scoring` then averages over the test."""

    def __init__(self, *, keep_updates: bool = False) -> None:
        self.steps: list[Floats] = []  # for each rewrite, `scoring.MEASURES` as (measures, layers)
        # If kept, each step's positions (layers, n) and value updates (layers, n, heads × size).
        self.updates: list[tuple[Tensor, Tensor]] = []
        self._keep_updates = keep_updates
        self._first: list[Tensor] = []  # keys and values, as the backbone wrote them
        self._distance: Floats = np.zeros(0)  # (2, layers, positions): how far they have moved

    def record(self, keys: Tensor, values: Tensor, update: Update) -> None:
        """Measure an update, before any rounding to the cache's type.

        `keys` and `values` (layers, heads, positions, size) are the cache before the update.
        """
        layers, heads, length, size = keys.shape
        positions = update.positions.cpu()
        changes = torch.zeros(2, layers, heads, positions.shape[1], size)
        for change, given in zip(changes, (update.keys, update.values), strict=True):
            if given is not None:
                change.copy_(given)
        updates = changes[1].transpose(1, 2).flatten(2)
        if self._keep_updates:
            self.updates.append((positions, updates))

        distance, moved = np.zeros((2, layers, length)), np.zeros((2, layers))
        if self._distance.size:
            distance[..., : self._distance.shape[2]] = self._distance
        self._distance, fraction = distance, np.full(layers, np.nan)
        if positions.numel():
            # Only the rewritten positions can have moved, but the means are over all.
            before = self._compare(positions.to(keys.device), keys, values)
            from_original, from_old = cosine_distance(before, before[1] + changes.numpy()).mean(3)
            moved = from_old.sum(2) / length
            np.put_along_axis(distance, positions.numpy()[None], from_original, 2)
            fraction = global_update_fraction(updates.numpy())
        self.steps.append(np.array([*distance.mean(2), *moved, fraction]))

    def _compare(self, positions: Tensor, *cache: Tensor) -> Floats:
        """Return the cache at `positions` as the backbone wrote it, and as it is now.

        `cache` is the keys and the values. The result is (2, 2, layers, heads, n, size).
        """
        known = self._first or [now[:, :, :0] for now in cache]
        self._first = [
            torch.cat([first, now[:, :, first.shape[2] :]], 2)
            for first, now in zip(known, cache, strict=True)
        ]
        taken = torch.stack(take_positions(positions, *self._first, *cache))
        return torch.unflatten(taken, 0, (2, 2)).float().cpu().numpy()

    def release(self) -> None:
        """Free the copy of the cache. Call this once the text has been read."""
        self._first = []

    def traces(self) -> dict[str, Tensor]:
        """Return the kept updates by name, for `--save-traces`."""
        tensors: dict[str, Tensor] = {}
        for step, (positions, values) in enumerate(self.updates, 1):
            tensors |= {f"positions_{step}": positions, f"value_updates_{step}": values}
        return {name: tensor.contiguous().clone() for name, tensor in tensors.items()}
