"""The hooks that are the same for every family whose tasks are `ImageTask`s."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from consolibench.core.workspace import Workspace
from consolibench.family.interface import Family
from consolibench.family.plan import SetupT
from consolibench.images.data.dataset import find_source
from consolibench.images.data.schemas import Own
from consolibench.images.features import find_encoder
from consolibench.images.plan import dataset_of, prepare_data
from consolibench.images.task import ImageTask

ImageTaskT = TypeVar("ImageTaskT", bound=ImageTask)


class ImageFamily(Family[ImageTaskT, SetupT]):
    """A family that learns from images or from their traces."""

    def data_status(self, task: ImageTaskT, workspace: Workspace) -> str:
        return find_source(task.data_to_read, workspace).status

    def prepare_data(self, task: ImageTaskT, workspace: Workspace) -> dict[str, str]:
        return prepare_data(task, workspace)

    def fetchers(self, task: ImageTaskT, workspace: Workspace) -> list[Callable[[], object]]:
        fetchers: list[Callable[[], object]] = [partial(dataset_of, task, workspace)]
        if task.pretrained_encoder:
            fetchers.append(partial(find_encoder, task.pretrained_encoder, workspace))
        return fetchers

    def own_data_fingerprint(self, task: ImageTaskT, workspace: Workspace) -> str | None:
        return dataset_of(task, workspace).fingerprint if isinstance(task.data, Own) else None
