"""Hands a large backbone's matrix products to oneDNN, on AMD's processors with AVX-512.

torch leaves float32 products to MKL, which is half as fast there, though a little faster on
others. The results differ only by rounding. See docs/performance.md.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

# With fewer, a call to oneDNN costs more than it saves.
_LEAST_WIDTH, _LEAST_WEIGHTS, _LEAST_ROWS = 512, 100_000, 4
_PROCESSORS = Path("/proc/cpuinfo")


def fast_products(model: Any) -> AbstractContextManager[Any]:
    """Return a context in which the model's linear layers use oneDNN, if they gain by it."""
    is_wide = model.get_input_embeddings().embedding_dim >= _LEAST_WIDTH
    is_plain = (model.device.type, model.dtype) == ("cpu", torch.float32)
    if is_wide and is_plain and onednn_is_faster():
        return _LinearByOneDnn()
    return nullcontext()


@cache
def onednn_is_faster() -> bool:
    """Return whether torch would run MKL on an AMD processor with AVX-512, and has oneDNN too."""
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    words = _PROCESSORS.read_text().split() if _PROCESSORS.exists() else []
    return has_both and "AuthenticAMD" in words and "avx512f" in words


class _LinearByOneDnn(TorchFunctionMode):
    """Takes over the large calls of `linear`, and lets everything else pass."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is linear and not kwargs:
            return _linear(*args)
        return func(*args, **(kwargs or {}))


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if weight.numel() < _LEAST_WEIGHTS or inputs.shape[:-1].numel() < _LEAST_ROWS:
        return linear(inputs, weight, bias)
    rows = _Product.apply(inputs.flatten(end_dim=-2), weight)
    outputs: Tensor = rows.unflatten(0, inputs.shape[:-1])
    return outputs if bias is None else outputs + bias


class _Product(torch.autograd.Function):
    """`left @ right.T`. Unlike torch's own oneDNN layer, it keeps only what its gradients need."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Any:
        for_left, for_right = ctx.needs_input_grad
        ctx.save_for_backward(left if for_right else None, right if for_left else None)
        return linear(left.to_mkldnn(), right).to_dense()  # mkldnn is oneDNN's former name

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        left, right = ctx.saved_tensors
        # For oneDNN these would have to be transposed in memory, which costs more than it saves.
        for_left = None if right is None else gradient @ right
        for_right = None if left is None else gradient.T @ left
        return for_left, for_right
