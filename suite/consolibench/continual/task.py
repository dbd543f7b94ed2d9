"""The schemas of continual task files: a published data set, a user's images, or their traces."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, ValidationInfo, model_validator

from consolibench.family.budget import Budget, Bytes, format_bytes
from consolibench.family.task import ProtocolName
from consolibench.images.data.schemas import MAX_LATENT, OwnImages, OwnTraces, Published, Rows
from consolibench.images.task import (
    EncoderParams,
    EncoderTraining,
    ImageProtocol,
    ImageTask,
    LabelParams,
)

MAX_DAYS = 1000

# On these, the best entry is at least 5 points below `joint` at half of the budgets.
TASKS_WITH_ROOM = ("split-cifar10-pixels", "split-cifar100-dinov2")

BUDGET = Budget(
    "budget",
    format_bytes,
    meaning="memory that survives a night",
    is_exempt=lambda declarations: declarations["role"] == "reference",
)

_CLASSES_NAMED = 5  # in a message
_BUDGETS = tuple(kib << 10 for kib in (8, 32, 128, 512))


def _as_an_order(given: object) -> object:
    """Return "usual" also from the list that `--set` makes of it, and refuse all but numbers."""
    listed = given if isinstance(given, list | tuple) else [given]
    if [str(each).lower() for each in listed] == ["usual"]:
        return "usual"
    if given is not None and not (listed is given and all(str(k).isdecimal() for k in listed)):
        raise ValueError("an order is usual, or a list of the classes' numbers, such as [2,0,1]")
    return given


class StreamParams(LabelParams):
    """The settings of `--set task.NAME=…` that every continual task has."""

    budget: Annotated[
        Bytes, Field(description="the bytes that survive a night, as 8192 or 8KiB")
    ] = None
    days: Annotated[int, Field(ge=1, le=MAX_DAYS, description="that the classes arrive over")] = 5
    scenario: Annotated[
        Literal["class", "domain"],
        Field(description="each day brings new labels, or new classes under the same labels"),
    ] = "class"
    order: Annotated[
        tuple[int, ...] | Literal["usual"] | None,
        BeforeValidator(_as_an_order),
        Field(description="of the classes; usual is NumPy's with seed 1993, and none the seed's"),
    ] = None
    first_day: Annotated[
        PositiveInt | None, Field(description="its number of classes; none is as on the others")
    ] = None
    rounds: Annotated[
        PositiveInt, Field(description="how often the days come, each time with new examples")
    ] = 1

    @model_validator(mode="after")
    def _has_few_enough_nights(self) -> Self:
        if self.days * self.rounds > MAX_DAYS:
            raise ValueError(
                f"{self.rounds:,} rounds of {self.days} days pass the limit of {MAX_DAYS:,} days; "
                f"set task.rounds from 1 to {MAX_DAYS // self.days}"
            )
        return self

    def why_classes_do_not_fill(self, classes: int) -> str | None:
        """Return the reason, with what would fit, if the classes cannot be divided into days."""
        return (
            self._fault_of_days(classes)
            or self._fault_of_first_day(classes)
            or self._fault_of_order(classes)
        )

    def _fault_of_days(self, classes: int) -> str | None:
        if self.scenario == "class":
            if self.days <= classes:
                return None
            return (
                f"{classes} classes cannot fill {self.days} days; set task.days from 1 to {classes}"
            )
        fitting = [days for days in range(1, classes // 2 + 1) if classes % days == 0]
        if self.days in fitting:
            return None
        return (
            f"{classes} classes cannot fill {self.days} days with the same labels, two or more; "
            f"set task.days to {' or '.join(map(str, fitting))}"
        )

    def _fault_of_first_day(self, classes: int) -> str | None:
        least, most = 1, classes - (self.days - 1)
        if self.scenario == "domain" or self.days == 1:
            least = most = classes // self.days
        if self.first_day is None or least <= self.first_day <= most:
            return None
        alike = " with the same labels" if self.scenario == "domain" else ""
        fitting = f"to {most}" if least == most else f"from {least} to {most}"
        return (
            f"with {classes} classes and task.days={self.days}{alike}, the first day cannot have "
            f"{self.first_day}; set task.first_day {fitting}, or change task.days"
        )

    def _fault_of_order(self, classes: int) -> str | None:
        if not isinstance(self.order, tuple):
            return None
        listed = Counter(self.order)
        faults = {
            "has": [k for k in listed if k not in range(classes)],
            "repeats": [k for k, times in listed.items() if times > 1],
            "lacks": [k for k in range(classes) if k not in listed],
        }
        found = [f"{fault} {_some(which)}" for fault, which in faults.items() if which]
        if not found:
            return None
        return (
            f"task.order {' and '.join(found)}; list each class from 0 to {classes - 1} once, "
            "within brackets"
        )


def _some(classes: list[int]) -> str:
    more = len(classes) - _CLASSES_NAMED
    return ", ".join(map(str, classes[:_CLASSES_NAMED])) + (f" and {more} more" if more > 0 else "")


class ImageParams(EncoderParams, StreamParams):
    """The settings of a task on images: those of `StreamParams`, and any encoder's."""

    latent: Annotated[int, Field(ge=2, le=MAX_LATENT, description="the size of a trace")] = 128
    inputs: Annotated[
        Literal["pixels", "traces"] | None,
        Field(description="by default pixels, or the traces of a pretrained encoder"),
    ] = None

    @model_validator(mode="after")
    def _has_no_idle_encoder(self) -> Self:
        for name in EncoderParams.model_fields if not self.encodes else ():
            if getattr(self, name) != ImageParams.model_fields[name].default:
                raise ValueError(f"task.{name} has an effect only with task.inputs=traces")
        return self

    @property
    def encodes(self) -> bool:
        return self.inputs == "traces" or (self.inputs is None and self.is_pretrained)


class ContinualTask(ImageTask):
    """A task whose classes arrive over several days."""

    params: StreamParams = StreamParams()
    protocols: Mapping[ProtocolName, ImageProtocol] = {
        "quick": ImageProtocol(
            seeds=2,
            rows=Rows(train=2000, test=500),
            encoder=EncoderTraining(width=16, epochs=8, lr=5e-3),
            sweep={"budget": _BUDGETS[:2]},
        ),
        "standard": ImageProtocol(seeds=5, sweep={"budget": _BUDGETS}),
    }

    @property
    def input_kind(self) -> Literal["pixels", "traces"]:
        """What a method is given."""
        is_pixels = isinstance(self.params, ImageParams) and not self.params.encodes
        return "pixels" if is_pixels else "traces"

    @model_validator(mode="before")
    @classmethod
    def _a_budget_replaces_the_default_sweep(cls, content: Any) -> Any:
        match content:
            case {"params": {"budget": _}} if "protocols" not in content:
                defaults = cls.model_fields["protocols"].default
                unswept = {name: p.model_copy(update={"sweep": {}}) for name, p in defaults.items()}
                return {**content, "protocols": unswept}
        return content

    @model_validator(mode="after")
    def _has_no_idle_budget(self, info: ValidationInfo) -> Self:
        swept = {name for name, protocol in self.protocols.items() if "budget" in protocol.sweep}
        for name in sorted(swept):
            if "budget" in self.protocols[name].params:
                raise ValueError(f"the protocol {name} both sets and sweeps budget; keep one")
        # Only a file is read with a context. A variant of a task has each swept value in `params`.
        if info.context and self.params.budget and swept == self.protocols.keys():
            raise ValueError("params sets a budget, but every protocol sweeps its own; keep one")
        return self


class PublishedTask(ContinualTask):
    """A task on a data set that is published in a known format."""

    data: Published
    params: ImageParams = ImageParams()

    @model_validator(mode="after")
    def _classes_fill_the_days(self) -> Self:
        if reason := self.params.why_classes_do_not_fill(self.data.classes):
            raise ValueError(reason)
        return self


class OwnImagesTask(ContinualTask):
    """A task on a user's images."""

    data: OwnImages
    params: ImageParams = ImageParams()


class OwnTracesTask(ContinualTask):
    """A task on traces from a user's own encoder."""

    data: OwnTraces


# For each schema of `data:`, the schema of the whole file.
TASK_TYPES = {Published: PublishedTask, OwnImages: OwnImagesTask, OwnTraces: OwnTracesTask}
