"""The record of one run. Every table, figure and tracker is made from records."""

import json
import math
import struct
from base64 import b64decode, b64encode
from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from consolibench.core.hashing import digest

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# The fields of a run that its id covers, besides those of its provenance.
_IN_ID = {"family", "task", "task_version", "task_params", "protocol", "method", "params", "seed"}

# Which group each test item is in: a group's number, and how many consecutive items are in it.
Groups = tuple[tuple[Annotated[int, Field(ge=0, lt=2**31)], PositiveInt], ...]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Items(_Frozen):
    """Each test item's score, in the data's canonical order and in base64."""

    count: NonNegativeInt
    bits: str | None = None  # right or wrong, eight to a byte
    floats: str | None = None  # any other score, as little-endian float32
    groups: Groups = ()  # the items of a group count as one in an interval

    @model_validator(mode="after")
    def _holds_its_count(self) -> Self:
        size = 4 * self.count if self.bits is None else -(-self.count // 8)
        packed = b64decode(self.bits or self.floats or "", validate=True)
        if len(packed) != size:
            raise ValueError("its items are not as many as their count")
        if self.bits is None and not math.isfinite(sum(struct.unpack(f"<{self.count}f", packed))):
            raise ValueError("its items are not all finite")
        if self.groups and sum(length for _, length in self.groups) != self.count:
            raise ValueError("its groups do not cover its items")
        return self

    @model_serializer(mode="wrap")
    def _without_empty_groups(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: v for name, v in serialise(self).items() if name != "groups" or self.groups}

    @classmethod
    def pack(cls, scores: "NDArray[Any]", groups: Sequence[Hashable] = ()) -> Self:
        """Encode an array (items,) of scores. A boolean array takes one bit for each item.

        `groups` names what each item shares with others, such as its document.
        """
        import numpy as np

        numbers = {name: number for number, name in enumerate(dict.fromkeys(groups))}
        stretches = tuple((numbers[name], len(list(items))) for name, items in groupby(groups))
        shared = stretches if len(numbers) < len(groups) else ()
        if scores.dtype == bool:
            bits = b64encode(np.packbits(scores).data).decode()
            return cls(count=len(scores), bits=bits, groups=shared)
        floats = b64encode(scores.astype("<f4").data).decode()
        return cls(count=len(scores), floats=floats, groups=shared)

    def unpack(self) -> "NDArray[np.float64]":
        """Return the scores as an array (items,). Right and wrong become 1 and 0."""
        import numpy as np

        if self.bits is None:
            return np.frombuffer(b64decode(self.floats or ""), "<f4").astype(np.float64)
        packed = np.frombuffer(b64decode(self.bits), np.uint8)
        return np.unpackbits(packed, count=self.count).astype(np.float64)


class Cost(_Frozen):
    """The time and memory that a run took, without the stages that it shares with other runs."""

    cpu_seconds: float = 0
    wall_seconds: float = 0
    peak_memory_mb: float = 0


class SharedInputs(_Frozen):
    """What a result depends on, besides the task file and the method."""

    data: str  # the data's fingerprint
    data_differs: bool = False  # whether it is not the copy that the task file records
    model: str | None = None  # the revision of the encoder or backbone
    family_revision: int


class Provenance(SharedInputs):
    """The data, code and software that produced a run."""

    task_definition: str
    method_source: str  # the method's text hash: see `parsing.hashes`
    method_code: str | None = None  # the code hash, which records of version 0.1.0 lack
    versions: dict[str, str] = {}
    device: str = "cpu"
    reused_from: list[str] = []  # other devices, which made weights or traces that it found cached
    container: str | None = None

    @property
    def method_version(self) -> str:
        """The code hash, or the text hash where a record has no other."""
        return self.method_code or self.method_source


class Run(_Frozen):
    """One task, protocol, method, parameter set and seed, before it has a result."""

    format: Literal[1] = 1
    id: Annotated[str, Field(pattern="^[0-9a-f]+$")]
    family: str
    task: str
    task_version: int
    task_params: dict[str, Any]  # those that differ from the task file's, or that it sweeps
    task_sweep: dict[str, list[Any]] = {}  # the sweep that the run is a part of
    protocol: str
    method: str
    params: dict[str, Any]
    declarations: dict[str, Any]
    seed: int
    provenance: Provenance

    @model_validator(mode="after")
    def _is_finite(self) -> Self:
        json.dumps([self.task_params, self.task_sweep, self.params], allow_nan=False)
        return self


class Scores(_Frozen):
    """What the harness measured in a run."""

    metrics: dict[str, float] = {}
    curves: dict[str, list[float]] = {}
    diagnostics: dict[str, float] = {}  # reported by the method itself, so never ranked
    items: dict[str, Items] = {}
    batch_dependent: bool = False  # whether a test item's answer changed with the rest of its batch

    def without_times(self) -> Self:
        """Return the scores that a second run should repeat exactly."""
        metrics = {k: v for k, v in self.metrics.items() if not k.endswith("_seconds")}
        return self.model_copy(update={"metrics": metrics})


class Record(Scores, Run):
    """A run with its result."""

    # A run is declined if its method says that it cannot fit the budget. It then has no scores.
    status: Literal["ok", "failed", "declined"]
    error: str | None = None  # why it failed or was declined
    cost: Cost
    finished: AwareDatetime


def run_id(run: Run) -> str:
    """Hash all that decides a run's result, and nothing else."""
    inputs = run.provenance.model_dump(include={*SharedInputs.model_fields, "task_definition"})
    return digest([run.model_dump(include=_IN_ID), inputs, run.provenance.method_version])
