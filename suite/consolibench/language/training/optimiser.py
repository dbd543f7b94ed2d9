"""Adam that works on bfloat16 weights, without a float32 copy of them."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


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
        for weight, mean, square in self._slots:  # one by one, so that the copies stay small
            if weight.grad is None:
                continue
            # The fused kernel does not check strides.
            w, g, m, v = (x.float().contiguous() for x in (weight, weight.grad, mean, square))
            adam(
                [w],
                [g],
                exp_avgs=[m],
                exp_avg_sqs=[v],
                max_exp_avg_sqs=[],
                state_steps=[torch.full((), number - 1, dtype=w.dtype, device=w.device)],
                fused=True,
                lr=lr,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                weight_decay=0,
                amsgrad=False,
                maximize=False,
            )
            weight.grad = None
            for kept, exact in ((weight, w), (mean, m), (square, v)):
                kept.copy_(_round_stochastically(exact) if kept.dtype == torch.bfloat16 else exact)


def _round_stochastically(exact: Tensor) -> Tensor:
    """Round to bfloat16 without bias, in place.

    Rounding to the nearest value would lose every step below 1/512 of a weight.
    """
    bits = exact.view(torch.int32)
    return bits.add_(torch.randint_like(bits, 1 << 16)).bitwise_and_(-1 << 16).view(torch.float32)
