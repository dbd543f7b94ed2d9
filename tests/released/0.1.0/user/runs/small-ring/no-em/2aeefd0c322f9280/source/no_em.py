from dataclasses import dataclass

from consolibench.baselines.episodic.em import Em
from torch import Tensor


@dataclass
class NoEm(Em):
    """`em` without its memory: inference starts from the code of the episode before."""

    ablation = None

    def retrieve(self) -> Tensor:
        return self.c

    def store(self) -> None:
        pass
