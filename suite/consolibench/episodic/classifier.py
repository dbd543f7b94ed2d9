"""`bayes_point`: the linear classifier that some labelled points suggest, for each seed."""

import math

import torch
from torch import Tensor

_ROUNDS = 20
_STEP = 0.5  # all points are updated at once, so a full step would overshoot


def bayes_point(signed: Tensor, noise: float) -> Tensor:
    """Estimate the posterior mean of the weights w of a probit regression with the prior N(0, I).

    It uses expectation propagation, which replaces each point's likelihood by a Gaussian in its
    margin. For the prior N(0, BBᵀ), take `B @ bayes_point(signed @ B, noise)`.

    Args:
        signed: The points x, each times its label y of ±1: (seeds, points, features).
        noise: The variance of the noise that is added to w·x before its sign gives the label.

    Returns:
        The weights (seeds, features, 1).
    """
    identity = torch.eye(signed.shape[-1])
    precisions = shifts = torch.zeros_like(signed[..., :1])  # of each point's Gaussian
    for _ in range(_ROUNDS):
        gains = torch.linalg.inv(identity + signed.mT @ (precisions * signed)) @ signed.mT
        w: Tensor = gains @ shifts

        # What all the other points say of each one's margin.
        variance = (signed * gains.mT).sum(-1, keepdim=True)
        others = 1 - precisions * variance
        mean, variance = (signed @ w - shifts * variance) / others, variance / others

        # The slope and curvature of the log probability of its label, as that mean varies.
        spread = (variance + noise).sqrt()
        slope = math.sqrt(2 / math.pi) / torch.special.erfcx(-mean / spread / math.sqrt(2)) / spread
        curvature = slope * (slope + mean / spread**2)

        remaining = 1 - curvature * variance
        precisions = precisions.lerp(curvature / remaining, _STEP)
        shifts = shifts.lerp((slope + curvature * mean) / remaining, _STEP)
    return w
