"""Hands a wide backbone's linear layers to `core.products`, where they gain by it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

from consolibench.core.products import fast_linear, onednn_is_faster

_LEAST_WIDTH = 512  # below it, looking at every call of torch costs more than oneDNN saves


def fast_products(model: Any) -> AbstractContextManager[Any]:
    """Return a context in which the model's linear layers use oneDNN, if they gain by it."""
    is_wide = model.get_input_embeddings().embedding_dim >= _LEAST_WIDTH
    is_plain = (model.device.type, model.dtype) == ("cpu", torch.float32)
    if is_wide and is_plain and onednn_is_faster():
        return _LinearByOneDnn()
    return nullcontext()


class _LinearByOneDnn(TorchFunctionMode):
    """Takes over the large calls of `linear`, and lets everything else pass."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is linear and not kwargs:
            return fast_linear(*args)
        return func(*args, **(kwargs or {}))
