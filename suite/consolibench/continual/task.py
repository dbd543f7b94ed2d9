"""The schemas of continual task files: a published data set, a user's images, or their traces."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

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

BUDGET = Budget(
    "budget",
    format_bytes,
    meaning="memory that survives a night",
    is_exempt=lambda declarations: declarations["role"] == "reference",
)

_BUDGETS = tuple(kib << 10 for kib in (8, 32, 128, 512))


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

    def why_classes_do_not_fill(self, classes: int) -> str | None:
        """Return the reason, with what would fit, if the classes cannot be divided into days."""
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
