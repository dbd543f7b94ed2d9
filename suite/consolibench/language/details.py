"""What the figures need of a language run, beyond its record."""

from pydantic import BaseModel

REPLIES = "replies.jsonl"  # it quotes the data, and only .json files are published
FRACTION = "global_update_fraction"

Grid = list[list[float | None]]  # (steps, layers); None where no value moved


class Plane(BaseModel):
    """The value updates of one layer for the first test problem, on their principal axes."""

    layer: int
    shares: list[float]  # of the energy, on each axis
    updates: list[tuple[int, int, float, float]]  # step, position, and the two coordinates


class Details(BaseModel):
    """The content of a run's `details.json`. Its grids are means over the test problems."""

    phase_1: list[dict[str, float]]  # `train_loss` and `val_loss` after so many `examples`
    phase_2: list[dict[str, float]]  # the same, as the method's training reported them
    grids: dict[str, Grid]
    fraction_by_layer: list[float | None]  # the global update fraction, over all steps
    fraction_spread: list[float | None]  # its SD over the problems
    planes: list[Plane]


def landmarks(layers: int) -> list[int]:
    """An early and a deep layer: at the depths of the paper's 3 and 14 of 32."""
    return sorted({round(layers * depth / 32) for depth in (3, 14)})
