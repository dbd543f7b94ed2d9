"""The episodic store: values under keys, found again by nearest neighbour."""

import math

import torch
from torch import Tensor


class EpisodicMemory:
    """A separate store for each seed.

    After a look-up, `retrieved` (seeds, keys) says which call of `store` each memory came from,
    counting from 0, or −1 where there was none.
    """

    def __init__(self) -> None:
        self.retrieved = torch.empty(0)
        self._stores = 0
        # (seeds, slots, …). A slot that is free has the origin −1.
        self._keys = self._values = self._origins = torch.empty(0)

    def store(self, keys: Tensor, value: Tensor) -> None:
        """Keep `value` (seeds, units) under each of `keys` (seeds, keys, size).

        A memory with the very same key is overwritten.
        """
        if not self._stores:
            self._keys, self._values = (
                torch.zeros_like(keys[:, :1]),
                torch.zeros_like(value[:, None]),
            )
            self._origins = torch.full((len(keys), 1), -1)
        for key in keys.detach().unbind(1):
            if (self._origins[:, -1] >= 0).any():
                self._grow()
            # Slots fill from the front, so an equal key comes before the first free slot.
            is_same = (self._keys - key[:, None]).abs_().sum(-1) == 0
            slot = (is_same | (self._origins < 0)).byte().argmax(1, keepdim=True)
            self._keys.scatter_(1, _spread(slot, key), key[:, None])
            self._values.scatter_(1, _spread(slot, value), value.detach()[:, None])
            self._origins.scatter_(1, slot, self._stores)
        self._stores += 1

    def retrieve(self, keys: Tensor, default: Tensor, within: float = math.inf) -> Tensor:
        """The mean over `keys` (seeds, keys, size) of the value under the nearest stored key.

        A key with no memory at a distance of at most `within` gives `default` (seeds, units).
        """
        if not self._stores:
            self.retrieved = torch.full(keys.shape[:2], -1)
            return default
        distances = (keys[:, :, None] - self._keys[:, None]).square().sum(-1)
        nearest, slots = distances.masked_fill(self._origins[:, None] < 0, math.inf).min(-1)
        is_near, values = nearest <= within**2, self._values.gather(1, _spread(slots, self._values))
        self.retrieved = self._origins.gather(1, slots).where(is_near, -1)
        return values.where(is_near[..., None], default[:, None]).mean(1)

    def _grow(self) -> None:
        self._keys = torch.cat([self._keys, torch.zeros_like(self._keys)], 1)
        self._values = torch.cat([self._values, torch.zeros_like(self._values)], 1)
        self._origins = torch.cat([self._origins, torch.full_like(self._origins, -1)], 1)


def _spread(slots: Tensor, like: Tensor) -> Tensor:
    """Slots (seeds, n) as an index of whole rows, which is several times faster than `[]`."""
    return slots[..., None].expand(-1, -1, like.shape[-1])
