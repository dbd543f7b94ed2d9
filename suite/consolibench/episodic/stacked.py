"""Random generators, layers and an optimiser that keep seeds apart along the first axis."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class Streams:
    """A random generator for each seed, so that its draws do not depend on the other seeds.

    Args:
        seeds: A seed for each generator. `len()` gives their number.
    """

    def __init__(self, seeds: Iterable[int]) -> None:
        self._generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def __len__(self) -> int:
        return len(self._generators)

    def uniform(self, *shape: int) -> Tensor:
        """Draw from the uniform distribution on [0, 1).

        Args:
            *shape: The shape of one seed's draws.

        Returns:
            A tensor (seeds, *shape).
        """
        return self._each(lambda generator: torch.rand(shape, generator=generator))

    def normal(self, *shape: int) -> Tensor:
        """Draw from the standard normal distribution.

        Args:
            *shape: The shape of one seed's draws.

        Returns:
            A tensor (seeds, *shape).
        """
        return self._each(lambda generator: torch.randn(shape, generator=generator))

    def integers(self, high: int, *shape: int) -> Tensor:
        """Draw integers uniformly from 0 to `high` − 1.

        Args:
            high: One more than the largest value.
            *shape: The shape of one seed's draws.

        Returns:
            A tensor (seeds, *shape).
        """
        return self._each(lambda generator: torch.randint(high, shape, generator=generator))

    def permutation(self, size: int) -> Tensor:
        """Draw an order of the numbers from 0 to `size` − 1.

        Args:
            size: How many numbers there are.

        Returns:
            A tensor (seeds, size).
        """
        return self._each(lambda generator: torch.randperm(size, generator=generator))

    def orthogonal(self, rows: int, columns: int) -> Tensor:
        """Draw a matrix whose rows or columns, whichever are fewer, are orthonormal.

        Args:
            rows: The number of rows.
            columns: The number of columns.

        Returns:
            A tensor (seeds, rows, columns).
        """
        return self._each(lambda g: nn.init.orthogonal_(torch.empty(rows, columns), generator=g))

    def _each(self, draw: Callable[[torch.Generator], Tensor]) -> Tensor:
        with torch.device("cpu"):  # so that a seed draws the same on every device
            draws = torch.stack([draw(generator) for generator in self._generators])
        return draws.to(torch.empty(0).device)  # the default, even inside `with torch.device`


class Linear(nn.Module):
    """A separate `nn.Linear` for each seed.

    Args:
        random: The generators that draw the weights, usually `setting.random`.
        inputs: The size of an input.
        outputs: The size of an output.

    Attributes:
        weight: (seeds, inputs, outputs). It starts orthogonal.
        bias: (seeds, 1, outputs). It starts at 0.1.
    """

    def __init__(self, random: Streams, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(random.orthogonal(inputs, outputs))
        self.bias = nn.Parameter(torch.full((len(random), 1, outputs), 0.1))

    def forward(self, x: Tensor) -> Tensor:
        """Apply each seed's layer.

        Args:
            x: (seeds, inputs), or (seeds, rows, inputs).

        Returns:
            (seeds, outputs), or (seeds, rows, outputs).
        """
        if x.ndim == 2:
            return torch.baddbmm(self.bias, x.unsqueeze(1), self.weight).squeeze(1)
        return torch.baddbmm(self.bias, x, self.weight)


class GRUCell(nn.Module):
    """A separate `nn.GRUCell` for each seed.

    Args:
        random: The generators that draw the weights, usually `setting.random`.
        inputs: The size of an input.
        hidden: The size of the hidden state.
    """

    def __init__(self, random: Streams, inputs: int, hidden: int) -> None:
        super().__init__()
        self.from_input = Linear(random, inputs, 3 * hidden)
        self.from_hidden = Linear(random, hidden, 3 * hidden)
        self.hidden = hidden

    def forward(self, x: Tensor, h: Tensor | None = None) -> Tensor:
        """Take one step.

        Args:
            x: The input (seeds, inputs).
            h: The hidden state (seeds, hidden). None stands for zeros.

        Returns:
            The next hidden state (seeds, hidden).
        """
        sizes = [2 * self.hidden, self.hidden]
        from_hidden = self.from_hidden.bias[:, 0] if h is None else self.from_hidden.forward(h)
        x_gates, x_new = self.from_input.forward(x).split_with_sizes(sizes, -1)
        h_gates, h_new = from_hidden.split_with_sizes(sizes, -1)
        reset, update = (x_gates + h_gates).sigmoid_().chunk(2, -1)
        new = torch.addcmul(x_new, reset, h_new).tanh_()
        return new.lerp(new.new_zeros(()) if h is None else h, update)


class Adam:
    """`torch.optim.Adam` with its default settings, but with less overhead for each call.

    It works element by element, so each seed is optimised as if it were alone.

    Args:
        weights: The tensors to optimise, each (seeds, …) and contiguous.
        lr: The learning rate.
    """

    def __init__(self, weights: Iterable[Tensor], lr: float) -> None:
        self.weights, self.lr = list(weights), lr
        if not all(weight.is_contiguous() for weight in self.weights):
            raise ValueError("Adam needs contiguous weights; call .contiguous() as you make them")
        self._means = [torch.zeros_like(weight) for weight in self.weights]
        self._squares = [torch.zeros_like(weight) for weight in self.weights]
        self._steps = [torch.zeros((), device=weight.device) for weight in self.weights]

    def minimise(self, loss: Tensor) -> None:
        """Take one step that lowers a loss.

        Args:
            loss: (seeds), computed from the weights with autograd on.
        """
        gradients = torch.autograd.grad(loss.sum(), self.weights, materialize_grads=True)
        with torch.no_grad():
            self.follow(gradients)

    def follow(self, gradients: Iterable[Tensor]) -> None:
        """Take one step against given gradients. Autograd must be off.

        Args:
            gradients: A tensor for each weight, which broadcasts to its shape.
        """
        # The fused kernel checks neither shapes nor strides.
        pairs = zip(self.weights, gradients, strict=True)
        dense = [(g if g.shape == w.shape else g.expand_as(w)).contiguous() for w, g in pairs]
        adam(
            self.weights,
            dense,
            exp_avgs=self._means,
            exp_avg_sqs=self._squares,
            max_exp_avg_sqs=[],
            state_steps=self._steps,
            fused=True,
            lr=self.lr,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0,
            amsgrad=False,
            maximize=False,
        )
