from dataclasses import dataclass

import torch
from pydantic import PositiveFloat
from torch import Tensor

from consolibench.episodic import Context, EpisodicMethod, Setting


@dataclass
class Logistic(EpisodicMethod):
    """Logistic regression on a block's first observations alone. It carries nothing over."""

    world = "ring"
    role = "control"

    penalty: PositiveFloat = 0.1  # the weight of ½‖w‖² in the loss

    def setup(self, setting: Setting) -> None:
        self.w = torch.zeros(len(setting.seeds), setting.inputs, 1)

    def begin(self, context: Context) -> None:
        self.support, self.w = context.support, torch.zeros_like(self.w)
        self.signed: list[Tensor] = []  # y·x, which is all that the loss depends on

    def predict(self, x: Tensor) -> Tensor:
        return (x[:, None] @ self.w / 2).tanh()[:, 0]

    def observe(self, x: Tensor, y: Tensor) -> None:
        self.signed.append(y * x)
        if len(self.signed) == self.support:
            a, identity = torch.stack(self.signed, 1), torch.eye(x.shape[1])
            for _ in range(20):  # Newton's method
                doubt = (-a @ self.w).sigmoid()
                gradient = self.penalty * self.w - a.mT @ doubt
                hessian = self.penalty * identity + a.mT @ (doubt * (1 - doubt) * a)
                self.w = self.w - torch.linalg.solve(hessian, gradient)

    def representation(self) -> Tensor:
        return self.w[..., 0]
