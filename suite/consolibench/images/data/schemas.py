"""The schemas of `data:` in a task file: a published data set, or a user's images or traces."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from consolibench.core.errors import UsageError
from consolibench.family.data import DataPath
from consolibench.family.task import Name, Schema, Values

MIN_ROWS = 40
MAX_CLASSES = 10_000
MAX_LATENT = 8192
MAX_SIDE = 256

# For each number of channels, the factor by which the encoder shrinks an image's sides.
STRIDES = {1: 4, 3: 8}


def _fits_an_autoencoder(shape: tuple[int, int, int]) -> tuple[int, int, int]:
    """Return `shape`, or raise if the encoder and decoder cannot work on such images."""
    height, width, channels = shape
    stride = STRIDES.get(channels)
    if stride is None or height % stride or width % stride or max(shape) > MAX_SIDE:
        raise ValueError(
            "data.shape should be [height, width, 1] with sides divisible by 4, "
            f"or [height, width, 3] with sides divisible by 8, and at most {MAX_SIDE}"
        )
    return shape


Shape = Annotated[
    tuple[PositiveInt, PositiveInt, PositiveInt], AfterValidator(_fits_an_autoencoder)
]


class Rows(Schema):
    """How many examples each split holds."""

    train: Annotated[int, Field(ge=MIN_ROWS)]
    test: Annotated[int, Field(ge=MIN_ROWS)]


class Hub(Schema):
    """A data set on the Hugging Face hub."""

    path: str
    config: str | None = None


class Published(Schema):
    """Where a published data set comes from, and how to recognise a faithful copy."""

    name: Name
    format: Literal[
        "idx", "emnist", "emnist-letters", "cifar", "cifar100", "svhn", "parquet", "digits"
    ]
    shape: Shape
    classes: Annotated[int, Field(ge=2, le=MAX_CLASSES)]
    rows: Rows | None = None
    fingerprint: str | None = None
    hub: Hub | None = None
    licence: str = ""


class Own(Schema):
    """A user's own data. Whatever the task file leaves out is inferred from the data."""

    test: DataPath | None = None  # if the test split is in another file or folder
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2  # if there is no test split
    label: str | None = None  # the column or array with the classes
    ignore: Values = ()  # columns or arrays that are not inputs
    similar_classes: Literal["join", "keep"] | None = None  # needed if there are `oak` and `Oak.`
    licence: str = ""

    @property
    @abstractmethod
    def path(self) -> Path:
        """The file or folder that holds the data."""


class OwnImages(Own):
    """A user's images, in a folder for each class, in Parquet or in `.npz`."""

    # Without a `shape`, pictures up to the first size keep it, and larger ones shrink to the
    # second. That is CIFAR's, which the autoencoders were made for.
    kept_and_shrunk_side: ClassVar[tuple[int, int]] = 64, 32

    images: DataPath
    shape: Shape | None = None
    white: PositiveFloat | None = None  # a white pixel; needed if the images are nearly black
    class_folder: Literal["outer", "inner"] | None = None  # needed if folders hold only folders

    @property
    def path(self) -> Path:
        return self.images


class OwnImagesInDetail(OwnImages):
    """A user's images as a pretrained encoder gets them."""

    kept_and_shrunk_side = MAX_SIDE, MAX_SIDE


class OwnTraces(Own):
    """Traces from a user's own encoder, in `.npz` or CSV."""

    traces: DataPath
    keep: Values = ()  # columns that are inputs, though they look like an id or a class
    # Whether to give each column mean 0 and deviation 1 on the training split. It is needed if the
    # traces are far from that scale.
    standardise: bool | None = None

    @property
    def path(self) -> Path:
        return self.traces


def data_type(content: Mapping[str, Any]) -> type[Published | Own]:
    """Choose the schema for `data:`, given the unvalidated content of a whole task file."""
    data = content.get("data")
    keys = data.keys() if isinstance(data, dict) else set()
    own = keys & {"images", "traces"}
    if not own and keys & Published.model_fields.keys() - OwnImages.model_fields.keys():
        return Published
    if len(own) != 1:
        raise UsageError(
            f"A {content['family']} task needs `data:`, and under it either `images: PATH` or "
            "`traces: PATH`."
        )
    return OwnImages if "images" in keys else OwnTraces
