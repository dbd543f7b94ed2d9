"""Plans the stages in which a pretrained encoder makes the traces. Nothing here imports torch.

Each stage encodes a few rows. So the work spreads over all cores or nodes, an interrupted command
loses little, and all tasks, protocols and families on the same images share what is done.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from consolibench.core.devices import AUTO, best_device
from consolibench.core.errors import UsageError
from consolibench.core.hashing import digest
from consolibench.core.lazy import resolve
from consolibench.core.workspace import Workspace, expand_user
from consolibench.family.plan import LEAST_MEMORY, Request, Stage
from consolibench.family.pretrained import PretrainedModel, find_model
from consolibench.images.data.dataset import Dataset
from consolibench.images.data.schemas import Rows

SETTING = "encoder"
SHIFTED_IMAGES = 2000  # the first test images, of which there are corrupted copies
TRACES_FILE = "traces.safetensors"

_KEY_FORMAT = 1  # raise it when the same traces would be stored otherwise
_REVISION = 2  # raise it when the same model would give other traces
# The types whose traces no revision has changed, beside timm's. Their runs stay finished.
_UNCHANGED = {"beit", "clip", "dinov2", "dinov2_with_registers", "siglip", "swin", "swinv2"}
_UNCHANGED_AT_THEIR_OWN_SIZE = {"convnext", "convnextv2", "regnet", "resnet"}

_ROWS = 2000  # in one stage
_WEIGHT_COPIES = 2  # in memory while a model loads


@dataclass(frozen=True)
class FeaturesSetup:
    """The input of a stage that encodes some rows of "train", "test" or "shifted"."""

    dataset: Dataset
    split: str
    rows: range
    model: PretrainedModel
    size: int | None  # the side of the images that the model sees, if not its own
    device: str


def find_encoder(reference: str, workspace: Workspace) -> PretrainedModel:
    """Describe the image model that NAME, NAME@REVISION or a folder refers to."""
    if "/" not in reference and not expand_user(reference).is_dir():
        raise UsageError(
            f"Unknown encoder {reference!r}; task.encoder takes ae, vae, a folder, or a model on "
            "the Hugging Face hub with its owner, such as timm/resnet18.a1_in1k."
        )
    if not all(map(find_spec, ("timm", "transformers"))):
        raise UsageError(
            f"The encoder {reference} needs the pretrained extra; run "
            "`pip install '.[pretrained]'` in your clone of consolibench."
        )
    return find_model(reference, SETTING, _examine, workspace)


def encoder_version(model: PretrainedModel, size: int | None) -> str:
    """Return what a record and the cache know the encoder by.

    That is the model's revision, followed by ours if that has changed the model's traces.
    """
    config = json.loads((model.folder / "config.json").read_bytes())
    kind = config.get("model_type", "timm_wrapper")  # timm's own files name none
    unchanged = _UNCHANGED if size else _UNCHANGED | _UNCHANGED_AT_THEIR_OWN_SIZE
    if kind == "timm_wrapper" or kind in unchanged:
        return model.revision
    return f"{model.revision}-{_REVISION}"


def plan_features(
    request: Request, dataset: Dataset, rows: Rows, model: PretrainedModel, workspace: Workspace
) -> Iterator[Stage]:
    """Yield the stages that encode the `rows` of each split, in their order."""
    size = request.task.params.image_size
    source = [_KEY_FORMAT, dataset.fingerprint, encoder_version(model, size), size]
    device = best_device() if request.stage_device == AUTO else request.stage_device
    for split, count in {**dict(rows), "shifted": min(rows.test, SHIFTED_IMAGES)}.items():
        for first in range(0, count, _ROWS):
            part = range(first, min(count, first + _ROWS))
            key = [*source, split, first, part.stop]
            yield Stage(
                f"encoding {split} images {first + 1:,} to {part.stop:,} of {request.task.name}",
                workspace.entry("features", digest(key)),
                "consolibench.images.pretrained:build_features",
                FeaturesSetup(dataset, split, part, model, size, device),
                download="consolibench.images.pretrained:download",
                fetches=model.to_download,
                device=device,
                memory=LEAST_MEMORY + _WEIGHT_COPIES * 4 * model.parameters,
            )


def _examine(name: str, folder: Path) -> int:
    return int(resolve("consolibench.images.pretrained:examine")(name, folder))
