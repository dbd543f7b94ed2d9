"""Hands a backbone's linear layers to `core.products`, where they gain by it."""

from torch import Tensor, nn

from consolibench.core.products import fast_linear


class Linear(nn.Linear):
    """A linear layer that uses oneDNN where that is faster."""

    def forward(self, input: Tensor) -> Tensor:
        return fast_linear(input, self.weight, self.bias)


def use_fast_products(model: nn.Module) -> None:
    """Turn each of the model's ordinary linear layers into one of those, in place."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear
