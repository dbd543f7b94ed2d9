"""AdamW with clipped gradients, and its learning-rate schedules.

This calls torch's function `adamw`, and gives the same bits as `torch.optim.AdamW(fused=True)`.
The class would load torch's compiler, which takes about 2 s and 150 MB in each process that trains.
"""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils import get_total_norm
from torch.optim.adamw import adamw

Schedule = Literal["constant", "cosine", "one-cycle"]

MAX_GRADIENT_NORM = 5.0


class Rates(NamedTuple):
    """What a schedule sets for one step."""

    lr_factor: float  # multiplies the learning rate
    momentum: float = 0.9  # Adam's β₁


def rates_at(schedule: Schedule, step: int, epochs: int, steps: int) -> Rates:
    """Return the rates for a `step`, counted from 0, of `epochs` epochs of `steps` steps each."""
    if schedule == "constant":
        return Rates(1)
    if schedule == "cosine":  # to 1%, epoch by epoch
        return Rates(_anneal(1, 0.01, step // steps / epochs))
    if schedule != "one-cycle":
        raise ValueError(f"schedule should be constant, cosine or one-cycle, not {schedule!r}")
    peak, last = 0.3 * epochs * steps - 1, epochs * steps - 1  # as torch's OneCycleLR
    if step < peak:
        return Rates(_anneal(0.04, 1, step / peak), _anneal(0.95, 0.85, step / peak))
    done = (step - peak) / (last - peak)
    return Rates(_anneal(1, 4e-6, done), _anneal(0.85, 0.95, done))


def _anneal(start: float, end: float, done: float) -> float:
    """Go from `start` to `end` along half a cosine, as `done` goes from 0 to 1."""
    return end + (start - end) * (1 + math.cos(math.pi * done)) / 2


class _State(NamedTuple):
    """What Adam keeps for one weight."""

    mean: Tensor  # of its gradients
    square: Tensor  # the mean of their squares
    steps: Tensor


class AdamW:
    """AdamW that clips the gradients' norm at `MAX_GRADIENT_NORM`, without waiting for a GPU."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        self._lr, self._decay = lr, weight_decay
        self._states = {
            w: _State(torch.zeros_like(w), torch.zeros_like(w), torch.zeros((), device=w.device))
            for w in weights
        }
        if not self._states:
            raise ValueError("the module has no weights to train; call requires_grad_() on it")

    @property
    def tensors(self) -> dict[str, Tensor]:
        """The state for a checkpoint, by name: each weight's two moments and its step count."""
        return {
            f"adam {index} {name}": tensor
            for index, state in enumerate(self._states.values())
            for name, tensor in state._asdict().items()
        }

    @torch.no_grad()
    def step(self, rates: Rates) -> None:
        """Update the weights that have gradients, and clear those gradients."""
        used = {weight: weight.grad for weight in self._states if weight.grad is not None}
        if not used:
            raise ValueError("no gradient reached the module; the loss should depend on it")
        weights, gradients = list(used), list(used.values())
        states = [self._states[weight] for weight in weights]
        divisor = (get_total_norm(gradients) / MAX_GRADIENT_NORM).clamp(min=1).float()
        # The fused kernel can divide as it goes, but on MPS older versions of torch silently don't.
        kernel_divides = divisor.is_cpu or divisor.is_cuda
        if not kernel_divides:
            for gradient in gradients:
                gradient.div_(divisor)
        adamw(
            weights,
            gradients,
            exp_avgs=[state.mean for state in states],
            exp_avg_sqs=[state.square for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state.steps for state in states],
            fused=True,
            grad_scale=divisor if kernel_divides else None,
            lr=self._lr * rates.lr_factor,
            beta1=rates.momentum,
            beta2=0.999,
            eps=1e-8,
            weight_decay=self._decay,
            amsgrad=False,
            maximize=False,
        )
        for weight in weights:
            weight.grad = None
