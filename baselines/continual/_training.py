"""The training that the continual baselines share."""

from torch import Tensor

from consolibench.continual import Day, Stream, augment, batches, minimise, only

__all__ = ["augment", "batches", "minimise", "old_classes", "only", "past_weight", "replay_loss"]


def replay_loss(losses: Tensor, batch: int, past: float) -> Tensor:
    """Weigh the first `batch` losses, which are today's, 1 : `past` against the last `batch`."""
    return losses[:batch].mean().lerp(losses[-batch:].mean(), past / (1 + past))


def past_weight(day: Day) -> float:
    """Weigh the earlier days against today: by their classes, or by days once classes return."""
    if set(day.classes) & set(day.earlier):
        return day.index
    return len(day.earlier) / len(day.classes)


def old_classes(stream: Stream, day: Day) -> list[int]:
    """Return the labels of the earlier days, or on the first day its own."""
    return list(day.earlier or stream.seen)
