from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from consolibench.vision import Memory, Recall, VisionMethod


@dataclass
class Linear(VisionMethod):
    """Multinomial logistic regression on standardised traces, with a tuned L2 penalty.

    For each penalty λ it minimises the mean cross-entropy + λ‖W‖²/2 to convergence, starting from
    the solution for the one before. It keeps the best on validation, so it is tuned on any task.
    """

    role = "control"

    labels: Literal["A", "all"] = "A"  # train on part A of the data, or on all of it
    # the values of λ that it tries
    penalties: tuple[PositiveFloat, ...] = (10, 3, 1, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4, 1e-5)

    def fit(self, memory: Memory) -> None:
        (traces, labels), validation = memory.labelled, memory.validation
        self.mean, sd = traces.mean(0), traces.std(0, correction=0)
        sd = sd.where(sd > 0, torch.inf)  # a constant unit gets no weight
        # On the principal axes the penalty is the same, and the curvature is nearly diagonal.
        standardised = (traces - self.mean) / sd
        axes = torch.linalg.svd(standardised, full_matrices=False).Vh.T
        x, truth = standardised @ axes, one_hot(validation.labels, memory.classes)
        w, b = torch.zeros(x.shape[1], memory.classes), torch.zeros(memory.classes)
        candidates = []
        for penalty in self.penalties:
            w, b = solve(x, labels, penalty, w, b)
            self.w, self.b = axes @ w / sd[:, None], b
            # The Brier score: steadier than accuracy on a small set, and bounded, unlike the loss.
            error = (self.probabilities(validation.traces) - truth).square().sum()
            candidates.append((float(error), penalty, self.w, self.b))
        _, self.penalty, self.w, self.b = min(candidates, key=lambda candidate: candidate[0])

    def probabilities(self, traces: Tensor) -> Tensor:
        return ((traces - self.mean) @ self.w + self.b).softmax(-1)  # type: ignore[no-any-return]

    def recall(self, traces: Tensor) -> Recall:
        chosen = {"penalty": torch.full([len(traces)], float(self.penalty))}
        return Recall([traces], [self.probabilities(traces)], chosen)


def solve(x: Tensor, y: Tensor, penalty: float, w: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Descend from the weights w (units, classes) and the biases b to the minimum, by L-BFGS."""
    scale = (x.square().mean(0) + 30 * penalty).rsqrt()[:, None]  # evens out the curvature
    u, b = (w / scale).requires_grad_(), b.clone().requires_grad_()
    optimiser = torch.optim.LBFGS(
        [u, b], max_iter=500, tolerance_change=1e-12, history_size=20, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimiser.zero_grad()
        loss = cross_entropy(x @ (scale * u) + b, y) + penalty / 2 * (scale * u).square().sum()
        torch.autograd.backward(loss)
        return loss

    optimiser.step(objective)  # type: ignore[no-untyped-call]
    return (scale * u).detach(), b.detach()
