"""The schemas of vision task files: a published data set, a user's images, or a user's traces."""

from typing import Annotated, Any

from pydantic import Field, PositiveInt

from consolibench.family.task import Schema
from consolibench.images.data.schemas import OwnImages, OwnTraces, Published
from consolibench.images.task import EncoderParams, ImageTask, LabelParams


class ReadoutTraining(Schema):
    """How the reference readout is built and trained. The defaults are the paper's."""

    hidden: Annotated[int, Field(ge=1, le=65_536)] = 128
    epochs: PositiveInt = 15
    early_stopping: bool = True

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments for `train`."""
        return {"epochs": self.epochs, "patience": 5 if self.early_stopping else None}


class TraceParams(LabelParams):
    """The settings of `--set task.NAME=…` that every vision task has."""

    crossfit: Annotated[
        float, Field(ge=0, lt=1, description="B's share of the traces; at 0, A and B are both all")
    ] = 0.5


class ImageParams(EncoderParams, TraceParams):
    """The settings of a task on images: those of `TraceParams`, and the encoder's."""


class VisionTask(ImageTask):
    """A task whose examples are classified from their traces."""

    params: TraceParams = TraceParams()
    readout: ReadoutTraining = ReadoutTraining()

    def definition(self, protocol: str) -> dict[str, Any]:
        return super().definition(protocol) | {"readout": self.readout.hashed_fields()}


class PublishedTask(VisionTask):
    """A task on a data set that is published in a known format."""

    data: Published
    params: ImageParams = ImageParams()


class OwnImagesTask(VisionTask):
    """A task on a user's images."""

    data: OwnImages
    params: ImageParams = ImageParams()


class OwnTracesTask(VisionTask):
    """A task on traces from a user's own encoder."""

    data: OwnTraces


# For each schema of `data:`, the schema of the whole file.
TASK_TYPES = {Published: PublishedTask, OwnImages: OwnImagesTask, OwnTraces: OwnTracesTask}
