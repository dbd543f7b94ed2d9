from dataclasses import dataclass

from consolibench.baselines.vision.ponder import Ponder


@dataclass
class ShortPonder(Ponder):
    """The adaptive refiner, small and briefly trained."""

    hidden: int = 16
    epochs: int = 1
