"""The schemas of episodic task files."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from consolibench.family.task import Protocol, ProtocolName, Schema, Task


class EpisodicProtocol(Protocol):
    """The length of the curriculum. An epoch has one block of each trained task."""

    epochs: Annotated[int, Field(ge=2, le=100)]
    trials: Annotated[int, Field(ge=1, le=2000)]  # scored in each block
    first_world: NonNegativeInt = 0  # seed k gets the world first_world + k


class EpisodicTask(Task):
    """A generated world of related tasks, some of which are held out."""

    world: str
    protocols: Mapping[ProtocolName, EpisodicProtocol]

    @property
    def kind(self) -> str:
        """The kind of world, which decides the task's plain learners."""
        return self.world

    def facts(self) -> dict[str, str]:
        return {"data": f"a {self.kind} world, generated for each seed"}

    def definition(self, protocol: str) -> dict[str, Any]:
        own = self.hashed_fields(exclude=Task.model_fields)
        return super().definition(protocol) | own


class RingParams(Schema):
    """What `--set task.NAME=…` can change."""

    angles: int = Field(
        default=12,
        ge=4,
        le=360,
        multiple_of=2,
        description="how many tasks; every other is held out",
    )
    width: int = Field(
        default=2,
        ge=2,
        le=256,
        description="the size of an input; only a random plane within it decides the label",
    )


class RingTask(EpisodicTask):
    """Binary classifications whose boundaries turn around a circle."""

    inputs: Literal["clusters", "isotropic"]
    params: RingParams = RingParams()

    @property
    def is_wide(self) -> bool:
        """Whether the inputs have more dimensions than the ring's plane."""
        return self.params.width > 2

    @property
    def kind(self) -> str:
        return "wide ring" if self.is_wide else "ring"


class CompositionalParams(Schema):
    """What `--set task.NAME=…` can change."""

    dimensions: Annotated[int, Field(ge=2, le=6, description="the binary features of a task")] = 3
    holdout: tuple[str, ...] | None = Field(
        default=None, description="the tasks held out, such as [000,111]; none means all zeros"
    )

    @property
    def held_out(self) -> list[int]:
        """The numbers of the holdout tasks: their bits, read in binary."""
        return sorted({int(bits, 2) for bits in self.holdout}) if self.holdout else [0]

    @model_validator(mode="after")
    def _check_holdout(self) -> Self:
        for bits in self.holdout or ():
            if len(bits) != self.dimensions or bits.strip("01"):
                raise ValueError(
                    f"a holdout task should be {self.dimensions} bits, one for each dimension, "
                    f"such as {'0' * self.dimensions}, not {bits!r}"
                )
        if self.holdout == () or len(self.held_out) == 2**self.dimensions:
            raise ValueError("at least one task should be held out, and at least one trained")
        return self


class CompositionalTask(EpisodicTask):
    """Sequences whose transitions depend on independent binary features of the task."""

    params: CompositionalParams = CompositionalParams()


WORLDS: dict[str, type[EpisodicTask]] = {"compositional": CompositionalTask, "ring": RingTask}
