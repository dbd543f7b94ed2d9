import random
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor

from consolibench.vision import Labelled, Langevin, Memory, Recall, VisionMethod


@dataclass
class Replay(VisionMethod):
    """Decodes each training trace to an image, infers it again, and trains the classifier on that.

    The paper calls this sleep. Each step is z ← z − η ∇(‖Dec(z) − x‖² + β‖z‖²) + σ N(0, I), where x
    is the decoded image. A test trace is classified as it was stored, as in the authors' code; the
    traces that `recall` returns only show what sleep does.

    From "Why the Brain Consolidates", sections 3.2 and 3.3.
    """

    needs = "autoencoder"
    ablation = "noise"

    steps: Annotated[int, Field(ge=1, le=64)] = 10  # T, the number of steps
    prior: NonNegativeFloat = 0.1  # β, which pulls a trace toward 0
    step_size: PositiveFloat = 0.1  # η, the size of a step
    noise: NonNegativeFloat = 0.05  # σ, the SD of each step's noise
    energy: Literal["sum", "mean"] = "sum"  # the paper's Eq. 16, or the mean of the authors' code
    fresh: bool = False  # sleep again in every epoch, as the authors' code does

    def fit(self, memory: Memory) -> None:
        self.inference = Langevin(self.prior, self.steps, self.step_size, self.noise, self.energy)
        self.decoder, self.seed = memory.decoder, random.getrandbits(32)
        self.readout = memory.new_readout()
        if self.fresh:
            memory.train_readout(self.readout, memory.a, perturb=self.sleep)
        else:
            traces, labels = memory.a
            memory.train_readout(self.readout, Labelled(self.sleep(traces), labels))

    def sleep(self, traces: Tensor) -> Tensor:
        return self.inference.sleep(self.decoder, traces, seed=random.getrandbits(32))

    def classify(self, traces: Tensor) -> list[Tensor]:
        return [self.readout(traces).softmax(-1)] * (self.steps + 1)

    def recall(self, traces: Tensor) -> Recall:
        slept = self.inference.sleep_steps(self.decoder, traces, self.seed)
        return Recall(slept, self.classify(traces))
