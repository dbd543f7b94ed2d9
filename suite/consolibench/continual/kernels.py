"""A kernel that is fitted to some examples, and the choice of examples by herding."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from consolibench.continual.gradients import gradient_features
from consolibench.continual.networks import shrink

_NO_VARIANCE = 1e-5  # an axis has none if it has this share of the first axis's
_MOST_FITTED = 4000  # examples that a kernel is fitted to
_ROWS_AT_ONCE = 500


def principal_axes(traces: Tensor) -> tuple[Tensor, Tensor]:
    """Return the variances (axes,) and the axes (latent, axes) along which traces vary."""
    centred = (traces - traces.mean(0)).double()
    values, vectors = torch.linalg.eigh(centred.T @ centred / len(traces))
    varies = values >= _NO_VARIANCE * values[-1]
    return values[varies].to(traces), vectors[:, varies].to(traces)


class Kernel(nn.Module):
    """A Gaussian kernel on whitened traces, or on the `gradient_features` of images.

    Calling it maps inputs to *points* of length 1, and `between` compares points. An input gains
    a constant coordinate before it is scaled, so its size still counts, and outliers count less.

    Args:
        examples: Inputs, whose mean and covariance it takes. Larger images are shrunk to theirs.
        whitening: From 0, which leaves the axes as they are, to 1, which gives all one variance.
        sharpness: γ in exp(−γ ‖a − b‖² / 2).
    """

    mean: Tensor
    axes: Tensor

    def __init__(self, examples: Tensor, whitening: float = 0.5, sharpness: float = 3.0) -> None:
        super().__init__()
        self.sharpness, self._side = sharpness, max(examples.shape[-2:])
        traces = gradient_features(examples[torch.randperm(len(examples))[:_MOST_FITTED]])
        variances, axes = principal_axes(traces)
        scales = variances.clamp(min=1e-30) ** (-whitening / 2)
        size = (variances * scales**2).sum().sqrt().clamp(min=1e-12)
        self.register_buffer("mean", traces.mean(0))
        self.register_buffer("axes", axes * scales / size)

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the points (rows, axes + 1) of inputs."""
        traces = gradient_features(shrink(inputs, self._side))
        return normalize(pad((traces - self.mean) @ self.axes, (0, 1), value=1))

    def between(self, first: Tensor, second: Tensor) -> Tensor:
        """Return the kernel (rows of first, rows of second) between points."""
        return ((self.sharpness * first) @ second.mT).sub_(self.sharpness).exp_()

    def mean_between(self, first: Tensor, second: Tensor) -> Tensor:
        """Return the mean kernel of each of the `first` points with all of the `second`."""
        parts = torch.split(first, _ROWS_AT_ONCE)
        return torch.cat([self.between(part, second).mean(1) for part in parts])


def herd(points: Tensor, count: int, kernel: Kernel | None = None) -> Tensor:
    """Choose points one by one, so that their mean stays nearest to the mean of all.

    That is "Super-Samples from Kernel Herding", with no point chosen twice.

    Args:
        points: Vectors, (rows, numbers).
        count: How many to choose, or all if they are fewer.
        kernel: The means are in its feature space. Without one, they are plain means.

    Returns:
        Indices. The first n of them are the choice of n, for any n.
    """
    if kernel is None:
        to_all, to_itself = points @ points.mean(0), points.square().sum(1)
    else:
        to_all, to_itself = kernel.mean_between(points, points), torch.ones(len(points))
    cost, chosen = to_itself / 2, []
    for size in range(1, min(count, len(points)) + 1):
        chosen.append(best := int((cost - size * to_all).argmin()))
        cost += points @ points[best] if kernel is None else kernel.between(points[best], points)
        cost[best] = torch.inf
    return torch.tensor(chosen, dtype=torch.int64)
