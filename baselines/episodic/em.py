from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from consolibench.episodic import (
    Adam,
    Context,
    EpisodicMemory,
    EpisodicMethod,
    GRUCell,
    Inference,
    Linear,
    Setting,
    TaskLayer,
)


@dataclass
class Em(EpisodicMethod):
    """Infers a task code by gradient descent, starting from one that episodic memory retrieves.

    From "Episodic memory supports the acquisition of structured task representations". After an
    episode's first observations it retrieves a code by them, and refines it. At the episode's end
    it replays the sequence, if there is one, and stores the code under those observations.
    """

    ablation: ClassVar[str | dict[str, float] | None] = "no-em"
    replays = True

    units: PositiveInt | None = None  # none means 32 for sequences, and otherwise 8
    lr: PositiveFloat | None = None  # of the weights; none means 2e-4 for sequences, otherwise 1e-3
    inference_lr: PositiveFloat = 1e-3  # the learning rate when a task code is inferred
    tolerance: NonNegativeFloat = 0.01  # inference stops once ten losses in a row span no more

    def setup(self, setting: Setting) -> None:
        units, lr = (32, 2e-4) if setting.sequential else (8, 1e-3)
        units, lr = self.units or units, self.lr or lr
        self.setting = setting
        self.hidden = (GRUCell if setting.sequential else Linear)(
            setting.random, setting.inputs, units
        )
        self.output = TaskLayer(setting, units)
        self.optimiser = Adam(self.weights(), lr)
        self.inference = Inference(self.inference_lr, self.tolerance)
        self.c = setting.random.uniform(units)
        self.memory = EpisodicMemory()

    def begin(self, context: Context) -> None:
        self.context = context
        self.report: dict[str, Tensor] = {}
        self.episode: list[tuple[Tensor, Tensor, Tensor]] = []  # x, h and y at each step

    def predict(self, x: Tensor) -> Tensor:
        with torch.set_grad_enabled(not self.frozen):
            if self.setting.sequential:
                self.h: Tensor = self.hidden(x, self.h if self.episode else None)
            else:
                self.h = self.hidden(x).relu()
        with torch.no_grad():
            y: Tensor = self.output(self.h[:, None], self.c)
        return y[:, 0]

    def observe(self, x: Tensor, y: Tensor) -> None:
        self.episode.append((x, self.h, y))
        if len(self.episode) == self.context.support:
            self.keys = torch.stack([torch.cat([x, y], -1) for x, _, y in self.episode], 1)
            self.c, self.report["inference_steps"] = self.infer(self.retrieve())
        elif len(self.episode) > self.context.support and not self.setting.sequential:
            self.episode.pop()
            self.learn(self.h[:, None], y[:, None])

    def end(self) -> None:
        if self.setting.sequential:
            if self.replays:
                self.c, self.report["replay_steps"] = self.infer(self.c)
            self.learn(*self.so_far())
        self.store()
        del self.episode, self.h  # their gradient history cannot be copied

    def retrieve(self) -> Tensor:
        """Return the code (seeds, units) that inference starts from."""
        c = self.memory.retrieve(self.keys, default=self.c)
        self.report["retrieved"] = self.memory.retrieved
        return c

    def store(self) -> None:
        """Store the present code under the episode's first observations."""
        self.memory.store(self.keys, self.c)

    def infer(self, start: Tensor) -> tuple[Tensor, Tensor]:
        """Fit a code to the episode so far. Return it, and the steps (seeds) that it took."""
        return self.inference.descend(self.output.slope(*self.so_far()), start)

    def learn(self, hs: Tensor, ys: Tensor) -> None:
        """Update the weights on hidden states and targets (seeds, steps, …), unless frozen."""
        if not self.frozen:
            self.optimiser.minimise(self.setting.error(self.output(hs, self.c), ys))

    def so_far(self) -> tuple[Tensor, Tensor]:
        """Return the episode's hidden states (seeds, steps, units) and targets (…, outputs)."""
        _, hs, ys = zip(*self.episode, strict=True)
        return torch.stack(hs, 1), torch.stack(ys, 1)

    def representation(self) -> Tensor:
        return self.c

    def diagnostics(self) -> dict[str, Tensor]:
        return self.report
