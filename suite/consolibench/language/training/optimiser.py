"""Adam that works on bfloat16 weights, without a float32 copy of them."""

from collections.abc import Sequence

import torch
from torch import Tensor

_BETAS = (0.9, 0.999)
_EPSILON = 1e-8


class Adam:
    """Adam that keeps its moments in the type of the weights, and computes each step in float32."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self._slots = [(w, torch.zeros_like(w), torch.zeros_like(w)) for w in weights]
        # The weights and both moments by name, which is all that a checkpoint needs.
        self.tensors = {
            f"{name}{index}": tensor.detach()
            for index, slot in enumerate(self._slots)
            for name, tensor in zip("wmv", slot, strict=True)
        }

    @torch.no_grad()
    def step(self, number: int, lr: float) -> None:
        """Do update `number`, counted from 1, and clear the gradients."""
        first, second = _BETAS
        for weight, mean, square in self._slots:
            if weight.grad is None:
                continue
            gradient, weight.grad = weight.grad.float(), None
            m = mean.float().lerp_(gradient, 1 - first)
            v = square.float().lerp_(gradient.square_(), 1 - second)
            denominator = (v / (1 - second**number)).sqrt_().add_(_EPSILON)
            w = weight.float().addcdiv_(m, denominator, value=-lr / (1 - first**number))
            for kept, exact in ((weight, w), (mean, m), (square, v)):
                kept.copy_(_round_stochastically(exact) if kept.dtype == torch.bfloat16 else exact)


def _round_stochastically(exact: Tensor) -> Tensor:
    """Round to bfloat16 without bias, in place.

    Rounding to the nearest value would lose every step below 1/512 of a weight.
    """
    bits = exact.view(torch.int32)
    return bits.add_(torch.randint_like(bits, 1 << 16)).bitwise_and_(-1 << 16).view(torch.float32)
