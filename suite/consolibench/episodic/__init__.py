"""The episodic family, and all that an episodic method needs to import."""

from typing import TYPE_CHECKING

from consolibench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from consolibench.episodic.classifier import bayes_point
    from consolibench.episodic.contract import Context, EpisodicMethod, Setting
    from consolibench.episodic.inference import Inference, TaskLayer
    from consolibench.episodic.memory import EpisodicMemory
    from consolibench.episodic.stacked import Adam, GRUCell, Linear, Streams

__all__ = [
    "Adam",
    "Context",
    "EpisodicMemory",
    "EpisodicMethod",
    "GRUCell",
    "Inference",
    "Linear",
    "Setting",
    "Streams",
    "TaskLayer",
    "bayes_point",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "consolibench.episodic.classifier": ["bayes_point"],
        "consolibench.episodic.contract": ["Context", "EpisodicMethod", "Setting"],
        "consolibench.episodic.inference": ["Inference", "TaskLayer"],
        "consolibench.episodic.memory": ["EpisodicMemory"],
        "consolibench.episodic.stacked": ["Adam", "GRUCell", "Linear", "Streams"],
    },
)
