from dataclasses import dataclass

from consolibench.baselines.episodic.em import Em


@dataclass
class Blend(Em):
    """Trusts its memory only in part."""

    ablation = "em"

    trust: float = 0.5

    def retrieve(self):
        return self.c.lerp(super().retrieve(), self.trust)
