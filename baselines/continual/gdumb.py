import math
from dataclasses import dataclass
from typing import Literal

from consolibench.baselines.continual._recall import TrainsAtRecall
from pydantic import PositiveInt
from torch import Tensor

from consolibench.continual import Day, Draw, Store, Stream, uniformly_from


@dataclass
class GDumb(TrainsAtRecall):
    """Keeps a class-balanced sample of examples alone, and fits a new classifier to it.

    "GDumb: A Simple Approach that Questions Our Progress in Continual Learning". The examples are
    coarse and compressed, so that there can be many.
    """

    role = "control"
    keeps = "examples"

    bits: Literal[1, 2, 3, 4, 5, 6, 7, 8, 32] | None = None  # of a number; none chooses by budget
    resolution: PositiveInt | None = None  # an image's side or a trace's axes; none: by budget

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        return self.store(memory).fill(self.read(day.inputs), day.labels)

    def source(self, memory: dict[str, Tensor]) -> Draw:
        store = self.store(memory)
        return uniformly_from(store.inputs, store.labels)

    def store(self, memory: dict[str, Tensor]) -> Store:
        detail = 2.5 if self.classifier == "kernel" else 1  # it can use finer examples, and fewer
        bits, resolution = store_format(self.stream, 1, self.bits, self.resolution, detail)
        return Store(self.stream, memory, bits, resolution)


def store_format(
    stream: Stream,
    share: float = 1,
    bits: int | None = None,
    resolution: int | None = None,
    detail: float = 1,
) -> tuple[int, int | None]:
    """Return the bit depth and the resolution for a store that has this share of the budget.

    Those that are given are kept. Otherwise more bytes buy both more examples and finer ones, by a
    rule whose constants were chosen on validation. `detail` multiplies a trace's axes.
    """
    if stream.budget is None:
        return bits or 32, resolution
    budget, numbers = share * stream.budget, math.prod(stream.shape)
    room = budget / stream.classes  # bytes for each class
    depth = 2 if room < 500 * numbers else 8  # with that much room, most data sets fit whole
    if len(stream.shape) > 1:
        size = max(4, round(3.2 * (room / stream.shape[0]) ** 0.185))
    else:
        affordable = budget / 4 / (3 * numbers / 8)  # a quarter goes to axes, at 3 bits a number
        size = max(1, round(min(detail * 0.85 * room**0.4, affordable)))
    return bits or depth, resolution or size
