"""Hands large matrix products to oneDNN, on AMD's processors with AVX-512.

torch leaves float32 products to MKL, which is half as fast there, though a little faster on
others. The results differ only by rounding. See docs/performance.md.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.forward_ad import unpack_dual
from torch.nn.functional import linear

from consolibench.core.devices import processor_features

# With fewer, a call to oneDNN costs more than it saves. For gradients it must also transpose.
_LEAST_WEIGHTS, _LEAST_ROWS, _LEAST_ROWS_BACKWARD = 100_000, 4, 128


@cache
def onednn_is_faster() -> bool:
    """Return whether torch would run MKL on an AMD processor with AVX-512, and has oneDNN too."""
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    return has_both and {"AuthenticAMD", "avx512f"} <= processor_features()


def fast_linear(
    inputs: Tensor, weight: Tensor, bias: Tensor | None = None, *, least_rows: int = _LEAST_ROWS
) -> Tensor:
    """Do what torch's `linear` does, with oneDNN where that is faster."""
    is_large = weight.numel() >= _LEAST_WEIGHTS and inputs.shape[:-1].numel() >= least_rows
    if not (is_large and _is_plain(inputs) and _is_plain(weight) and onednn_is_faster()):
        return linear(inputs, weight, bias)
    product = _Product.apply if torch.is_grad_enabled() else _by_onednn  # a cheaper call
    rows = product(inputs.flatten(end_dim=-2), weight)
    outputs: Tensor = rows.unflatten(0, inputs.shape[:-1])
    return outputs if bias is None else outputs + bias


class Linear(nn.Linear):
    """torch's linear layer, with the faster product where there is one."""

    least_rows = _LEAST_ROWS

    def forward(self, input: Tensor) -> Tensor:
        return fast_linear(input, self.weight, self.bias, least_rows=self.least_rows)


def use_fast_products(model: nn.Module) -> None:
    """Turn each of a model's ordinary linear layers into a `Linear`, in place."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear


def _is_plain(tensor: Tensor) -> bool:
    """Return whether a tensor is float32 in the CPU's memory, and is to be multiplied as that."""
    if not tensor.is_cpu or tensor.dtype != torch.float32 or torch.is_autocast_enabled("cpu"):
        return False
    try:
        tensor.data_ptr()
    except RuntimeError:  # it is sparse, or stands for other tensors, as under `vmap`
        return False
    return unpack_dual(tensor).tangent is None  # type: ignore[no-untyped-call]


def _by_onednn(left: Tensor, right: Tensor) -> Tensor:
    return linear(left.to_mkldnn(), right).to_dense()  # mkldnn is oneDNN's former name


class _Product(torch.autograd.Function):
    """`left @ right.T`, with derivatives of any order. torch's own oneDNN layer has only one."""

    generate_vmap_rule = True

    @staticmethod
    def forward(left: Tensor, right: Tensor) -> Tensor:
        return _by_onednn(left, right)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        (left, right), (for_left, for_right) = inputs, ctx.needs_input_grad
        ctx.save_for_backward(left if for_right else None, right if for_left else None)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        left, right = ctx.saved_tensors
        is_last = not torch.is_grad_enabled()  # or these gradients will have gradients too
        gains = is_last and len(gradient) >= _LEAST_ROWS_BACKWARD and _is_plain(gradient)
        product = _by_onednn if gains else linear
        for_left = None if right is None else product(gradient, right.T)
        for_right = None if left is None else product(gradient.T, left.T)
        return for_left, for_right
