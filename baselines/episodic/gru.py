from dataclasses import dataclass

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from consolibench.episodic import Adam, Context, EpisodicMethod, GRUCell, Linear, Setting


@dataclass
class Gru(EpisodicMethod):
    """A GRU with no task layer and no memory. Its task code is its state after the cue.

    The baseline of "Episodic memory supports the acquisition of structured task representations".
    """

    world = "compositional"

    units: PositiveInt = 32  # the network's hidden units
    lr: PositiveFloat = 2e-4  # the learning rate

    def setup(self, setting: Setting) -> None:
        self.setting = setting
        self.cell = GRUCell(setting.random, setting.inputs, self.units)
        self.readout = Linear(setting.random, self.units, setting.outputs)
        self.optimiser = Adam(self.weights(), self.lr)

    def begin(self, context: Context) -> None:
        self.hs: list[Tensor] = []
        self.ys: list[Tensor] = []

    def predict(self, x: Tensor) -> Tensor:
        self.hs.append(self.cell(x, self.hs[-1] if self.hs else None))
        prediction: Tensor = self.readout(self.hs[-1])
        return prediction

    def observe(self, x: Tensor, y: Tensor) -> None:
        self.ys.append(y)

    def end(self) -> None:
        if not self.frozen:
            predictions = self.readout(torch.stack(self.hs, 1))
            self.optimiser.minimise(self.setting.error(predictions, torch.stack(self.ys, 1)))
        self.after_cue, self.hs = self.hs[1].detach(), []

    def representation(self) -> Tensor:
        return self.after_cue
