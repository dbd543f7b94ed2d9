"""The parts of a task file that choose the data and the encoder. A family's schema extends them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    model_validator,
)

from consolibench.family.pretrained import folder_beside_the_task_file
from consolibench.family.task import Protocol, ProtocolName, Schema, Task
from consolibench.images.data.schemas import (
    MAX_LATENT,
    Own,
    OwnImages,
    OwnImagesInDetail,
    Published,
    Rows,
)
from consolibench.records.entries import format_value

AUTOENCODERS = "ae", "vae"


class EncoderTraining(Schema):
    """How the autoencoder is built and trained. The defaults are the paper's."""

    width: Annotated[int, Field(ge=2, le=1024)] = 64
    epochs: PositiveInt = 20
    lr: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 1e-4
    patience: PositiveInt = 5


class LabelParams(Schema):
    """The settings of `--set task.NAME=…` that make labels few or wrong, in validation too."""

    examples: Annotated[
        Annotated[int, Field(ge=3)] | None,
        Field(description="labelled ones of each class, validation included; by default all"),
    ] = None
    label_noise: Annotated[
        float, Field(ge=0, le=1, description="the share of labels drawn from the wrong classes")
    ] = 0.0


def _encoder_name(reference: str, info: ValidationInfo) -> str:
    if reference.lower() in AUTOENCODERS:
        return reference.lower()
    return folder_beside_the_task_file(reference, info)


class EncoderParams(Schema):
    """The settings of `--set task.NAME=…` that decide how images become traces."""

    latent: Annotated[int, Field(ge=2, le=MAX_LATENT, description="the size of a trace")] = 32
    encoder: Annotated[
        str,
        AfterValidator(_encoder_name),
        Field(min_length=1, description="ae, vae, or a pretrained model on the hub or in a folder"),
    ] = "ae"
    image_size: Annotated[
        Annotated[int, Field(ge=8, le=1024)] | None,
        Field(description="the side that a pretrained encoder sees; by default its own"),
    ] = None
    traces: Annotated[
        Literal["encoder", "wake"], Field(description="the codes, or wake inference from them")
    ] = "encoder"
    energy: Annotated[
        Literal["sum", "mean"], Field(description="of wake inference; mean is the authors' code's")
    ] = "sum"
    step_size: Annotated[float, Field(gt=0, description="of wake inference")] = 0.1

    @model_validator(mode="after")
    def _sets_only_what_is_used(self) -> Self:
        """Reject the options that the encoder, or the way of making traces, has no use for."""
        for name in ("latent", "traces") if self.is_pretrained else ("image_size",):
            default = type(self).model_fields[name].default
            if getattr(self, name) != default:
                kind = "an autoencoder" if self.is_pretrained else "a pretrained encoder"
                raise ValueError(
                    f"task.{name} has an effect only with {kind}; set it to {format_value(default)}"
                )
        for name in ("energy", "step_size"):
            default = EncoderParams.model_fields[name].default
            if self.traces != "wake" and getattr(self, name) != default:
                raise ValueError(f"task.{name} has an effect only with task.traces=wake")
        return self

    @property
    def is_pretrained(self) -> bool:
        """Whether the encoder is a pretrained model, and not an autoencoder of ours."""
        return self.encoder not in AUTOENCODERS

    @property
    def encodes(self) -> bool:
        """Whether the task has an encoder. If not, its inputs are the pixels."""
        return True


class ImageProtocol(Protocol):
    """One size of a task. Without `rows` it uses all the data."""

    rows: Rows | None = None
    encoder: EncoderTraining | None = None  # by default the paper's, or for colour a narrower one
    encoder_per_seed: bool = False


class ImageTask(Task):
    """A task on images or on traces. Only one with `EncoderParams` can have an encoder."""

    data: Published | Own
    params: LabelParams = LabelParams()
    protocols: Mapping[ProtocolName, ImageProtocol] = {
        "quick": ImageProtocol(
            seeds=2,
            rows=Rows(train=2000, test=500),
            encoder=EncoderTraining(width=16, epochs=8, lr=5e-3),
        ),
        "standard": ImageProtocol(seeds=10),
        "paper": ImageProtocol(seeds=50, encoder=EncoderTraining(), encoder_per_seed=True),
    }

    @property
    def pretrained_encoder(self) -> str | None:
        """The name or the folder of the task's pretrained encoder, if it has one."""
        params = self.params
        return (
            params.encoder if isinstance(params, EncoderParams) and params.is_pretrained else None
        )

    @property
    def data_to_read(self) -> Published | Own:
        """The task's `data`. A pretrained encoder gets a user's large pictures less shrunk."""
        if self.pretrained_encoder and isinstance(self.data, OwnImages):
            return OwnImagesInDetail(**dict(self.data))
        return self.data

    def facts(self) -> dict[str, str]:
        data = self.data
        if isinstance(data, Published):
            rows = f"{data.rows.train:,} train and {data.rows.test:,} test " if data.rows else ""
            held = f"{rows}images of {' × '.join(map(str, data.shape))}, in {data.classes} classes"
        else:
            held = str(data.path)
        return {"data": held, "licence": data.licence or "not stated"}

    def definition(self, protocol: str) -> dict[str, Any]:
        classes = {"classes": self.data.classes} if isinstance(self.data, Published) else {}
        definition = super().definition(protocol)
        if self.pretrained_encoder:  # a run's id has its revision, which does not depend on a path
            definition["params"].pop("encoder", None)
        return definition | classes
