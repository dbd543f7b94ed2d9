"""Task inference: gradient descent on the task code, with the weights held still."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from consolibench.episodic.stacked import Adam

Slope = Callable[[Tensor], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Inference:
    """A fresh Adam on the code alone.

    Each seed stops by itself, once its last `window` losses span at most `tolerance`, or are no
    longer finite.
    """

    lr: float = 1e-3
    tolerance: float = 0.01
    window: int = 10
    max_steps: int = 1000

    def minimise(self, loss: Callable[[Tensor], Tensor], start: Tensor) -> tuple[Tensor, Tensor]:
        """The code (seeds, units) that is reached from `start`, and the steps that it took.

        `loss` is any differentiable function from a code to a value for each seed.
        """

        def slope(code: Tensor) -> tuple[Tensor, Tensor]:
            with torch.inference_mode(False), torch.enable_grad():
                value = loss(code := code.clone().requires_grad_())
                return value.detach(), torch.autograd.grad(value.sum(), code)[0]

        return self.descend(slope, start)

    def descend(self, slope: Slope, start: Tensor) -> tuple[Tensor, Tensor]:
        """The same, for a function that gives the loss together with its gradient."""
        with torch.inference_mode():  # lighter than no_grad, but its tensors need a copy
            found, steps = self._search(slope, start)
        return found.clone(), steps.clone()

    def _search(self, slope: Slope, start: Tensor) -> tuple[Tensor, Tensor]:
        code = start.clone(memory_format=torch.contiguous_format)
        optimiser = Adam([code], self.lr)
        found, steps = start, torch.zeros(len(code))
        searching = torch.ones(len(code), dtype=torch.bool)
        losses = []
        for step in range(1, self.max_steps + 1):
            loss, gradient = slope(code)
            optimiser.follow([gradient])
            losses.append(loss)
            if step < min(self.window, self.max_steps):
                continue
            found = torch.where(searching[:, None], code, found)
            steps.masked_fill_(searching, step)
            low, high = torch.stack(losses[-self.window :]).aminmax(dim=0)
            searching &= high - low > self.tolerance
            if not searching.any():
                break
        return found, steps
