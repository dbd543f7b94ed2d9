"""Layers and an optimiser that hold a separate network for each seed, along the first axis."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from consolibench.episodic.streams import Streams


class Linear(nn.Module):
    """`nn.Linear` for each seed, on (seeds, inputs) or (seeds, rows, inputs).

    Weights start orthogonal, and biases at 0.1.
    """

    def __init__(self, random: Streams, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(random.orthogonal(inputs, outputs))
        self.bias = nn.Parameter(torch.full((len(random), 1, outputs), 0.1))

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 2:
            return torch.baddbmm(self.bias, x.unsqueeze(1), self.weight).squeeze(1)
        return torch.baddbmm(self.bias, x, self.weight)


class GRUCell(nn.Module):
    """`nn.GRUCell` for each seed: from x (seeds, inputs) and h (seeds, hidden) to the next h."""

    def __init__(self, random: Streams, inputs: int, hidden: int) -> None:
        super().__init__()
        self.from_input = Linear(random, inputs, 3 * hidden)
        self.from_hidden = Linear(random, hidden, 3 * hidden)
        self.hidden = hidden

    def forward(self, x: Tensor, h: Tensor | None = None) -> Tensor:
        sizes = [2 * self.hidden, self.hidden]
        from_hidden = self.from_hidden.bias[:, 0] if h is None else self.from_hidden.forward(h)
        x_gates, x_new = self.from_input.forward(x).split_with_sizes(sizes, -1)
        h_gates, h_new = from_hidden.split_with_sizes(sizes, -1)
        reset, update = (x_gates + h_gates).sigmoid_().chunk(2, -1)
        new = torch.addcmul(x_new, reset, h_new).tanh_()
        return new.lerp(new.new_zeros(()) if h is None else h, update)


class Adam:
    """`torch.optim.Adam` with its default settings, at a fraction of its cost for each call.

    It works element by element, so each seed is optimised as if it were alone.
    """

    def __init__(self, weights: Iterable[Tensor], lr: float) -> None:
        self.weights, self.lr = list(weights), lr
        if not all(weight.is_contiguous() for weight in self.weights):
            raise ValueError("Adam needs contiguous weights; call .contiguous() as you make them")
        self._means = [torch.zeros_like(weight) for weight in self.weights]
        self._squares = [torch.zeros_like(weight) for weight in self.weights]
        self._steps = torch.zeros(())

    def minimise(self, loss: Tensor) -> None:
        """Take one step down `loss`, which has a value for each seed."""
        gradients = torch.autograd.grad(loss.sum(), self.weights, materialize_grads=True)
        with torch.no_grad():
            self.follow(gradients)

    def follow(self, gradients: Iterable[Tensor]) -> None:
        """Take one step against a gradient for each weight. Autograd must be off."""
        # The kernel of `torch.optim.Adam(fused=True)`, which checks neither shapes nor strides.
        pairs = zip(self.weights, gradients, strict=True)
        torch._fused_adam_(
            self.weights,
            [(g if g.shape == w.shape else g.expand_as(w)).contiguous() for w, g in pairs],
            *(self._means, self._squares, [], [self._steps.add_(1)] * len(self.weights)),
            lr=self.lr,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0,
            amsgrad=False,
            maximize=False,
        )
