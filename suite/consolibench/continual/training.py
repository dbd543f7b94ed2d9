"""Trains networks: the batches, the steps, and the changes that make examples go further."""

from collections.abc import Callable, Iterator
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample


def batches(rows: int, size: int) -> Iterator[Tensor]:
    """Yield the indices of batches without end, in a new random order for each pass."""
    order = torch.zeros(0, dtype=torch.int64)
    while True:
        while len(order) < size:
            order = torch.cat([order, torch.randperm(rows)])
        batch, order = order[:size], order[size:]
        yield batch


def minimise(
    module: nn.Module, loss: Callable[[], Tensor], steps: int, lr: float, rule: str = "annealed"
) -> None:
    """Take `steps` steps down `loss`, by "sgd", "adam", or Adam "annealed" linearly to zero."""
    kind = torch.optim.SGD if rule == "sgd" else torch.optim.Adam
    optimiser = kind(module.train().parameters(), lr, fused=True)
    torch.set_flush_denormal(True)  # Adam's moments decay into numbers that a CPU is slow at
    for step in range(steps):
        if rule == "annealed":
            optimiser.param_groups[0]["lr"] = lr * (1 - step / steps)
        optimiser.zero_grad()
        torch.autograd.backward(loss())
        optimiser.step()
    torch.set_flush_denormal(False)
    module.eval()


def augment(inputs: Tensor, warp: float, noise: float) -> Tensor:
    """Move images by a random affine map of size `warp`, or add `noise` to traces.

    The noise is in units of the batch's deviation.
    """
    if inputs.ndim == 2:
        if not noise:
            return inputs
        return inputs + noise * inputs.var(0).mean().sqrt() * torch.randn_like(inputs)
    if not warp:
        return inputs
    rows, _, height, width = inputs.shape
    maps = torch.eye(2, 3) + torch.empty(rows, 2, 3).uniform_(-warp, warp)
    grid = (maps @ _pixel_centres(height, width, inputs.device)).view(rows, 2, height, width)
    return grid_sample(inputs, grid.permute(0, 2, 3, 1), align_corners=False)


@cache
def _pixel_centres(height: int, width: int, device: torch.device) -> Tensor:
    """Return x, y and 1 for each pixel, (3, pixels), where the image spans −1 to 1."""
    y, x = torch.cartesian_prod(*((2 * torch.arange(n) + 1) / n - 1 for n in (height, width))).T
    return torch.stack([x, y, torch.ones_like(x)]).to(device)


def only(logits: Tensor, classes: tuple[int, ...]) -> Tensor:
    """Return the logits with all classes but these ruled out."""
    mask = torch.full_like(logits[0], -1e9)
    mask[list(classes)] = 0
    return logits + mask
