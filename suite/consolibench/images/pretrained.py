"""A frozen image model from the hub or a folder, which gives each image its trace.

This file needs the `pretrained` extra. transformers loads the models of timm too.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import save
from torch import Tensor
from transformers import AutoConfig, AutoImageProcessor, AutoModel, BitImageProcessor

from consolibench.core import progress
from consolibench.core.devices import note_device
from consolibench.core.errors import UsageError
from consolibench.family.pretrained import (
    PretrainedModel,
    cause,
    choose_another,
    download_files,
    explain_failed_download,
)
from consolibench.images.corruptions import corrupt
from consolibench.images.data.schemas import MAX_LATENT
from consolibench.images.features import SETTING, SHIFTED_IMAGES, TRACES_FILE, FeaturesSetup

_BATCH = 20  # a larger one is slower on a CPU, whose cache it does not fit
_CONVNEXT_WARPS_FROM = 384  # at this side and above, its processor resizes and crops nothing
_ANOTHER = f"{choose_another(SETTING)}, such as timm/resnet18.a1_in1k"


class PretrainedEncoder:
    """Maps uint8 pixels (rows, height, width, channels) to traces (rows, latent) on the CPU.

    A trace is what a classifier on the model would read: its pooled output, or for CLIP the
    projection of that. A transformer that does not pool gives its class token, or if it has none
    the mean of its patches.

    `size` is the side that the model sees, in place of its own. The rest of its preprocessing
    stays as it is, the share that it crops included.
    """

    def __init__(self, folder: Path, size: int | None, device: str) -> None:
        transformers.logging.set_verbosity_error()  # it would list the classifier as unused
        transformers.logging.disable_progress_bar()
        self._preprocess, self._device = _preprocessing(folder, size), device
        config = _config(folder)
        model, loaded = _model_class(config).from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        names = [name for name, _ in model.named_parameters()]
        # A ViT's "pooler" is a layer with a tanh on top of the class token, which no head reads.
        self._pools = not loaded["missing_keys"] and "pooler.dense.weight" not in names
        self._has_class_token = any(name.endswith("cls_token") for name in names)
        if missing := [name for name in loaded["missing_keys"] if not name.startswith("pooler.")]:
            raise ValueError(f"its weights lack {min(missing)}")
        model = model.to(device, memory_format=torch.channels_last).eval()
        self._forward = getattr(model, "get_image_features", model)  # CLIP has a text model too
        self._patches_to_order = None
        if config.model_type == "vit_mae":
            self._patches_to_order = model.embeddings.patch_embeddings.num_patches

    @torch.no_grad()
    def __call__(self, pixels: NDArray[np.uint8]) -> Tensor:
        colour = np.broadcast_to(pixels, (*pixels.shape[:3], 3))
        inputs = self._preprocess(list(map(Image.fromarray, colour))).to(self._device)
        if self._patches_to_order:  # MAE sorts its patches by this, which by default is random
            order = torch.arange(self._patches_to_order, device=self._device)
            inputs["noise"] = order.float().expand(len(pixels), -1)
        pooled = self._pool(self._forward(**inputs))
        if pooled is None or pooled[0].numel() > MAX_LATENT:
            raise ValueError(f"it pools an image to no one vector of at most {MAX_LATENT} numbers")
        if not pooled.isfinite().all():
            raise ValueError("its output is not finite")
        traces: Tensor = pooled.flatten(1).cpu()
        return traces

    def _pool(self, output: Mapping[str, Tensor]) -> Tensor | None:
        """Return the vector of each image in a model's output, or None if it has none."""
        if "image_embeds" in output:
            return output["image_embeds"]
        if self._pools and "pooler_output" in output:
            return output["pooler_output"]
        tokens = output.get("last_hidden_state")
        if tokens is None or tokens.ndim != 3:
            return None
        return tokens[:, 0] if self._has_class_token else tokens.mean(1)


def examine(name: str, folder: Path) -> int:
    """Build the model without weights, check that it takes images, and count its parameters."""
    with _explain(f"{name} is no image model that transformers or timm can build", _ANOTHER):
        config = _config(folder)
        with torch.device("meta"):
            model = AutoModel.from_config(config, trust_remote_code=False)
    if not (model.main_input_name == "pixel_values" or hasattr(model, "get_image_features")):
        raise UsageError(
            f"{name} is a {config.model_type} model, which takes no images; {_ANOTHER}."
        )
    return int(model.num_parameters())


def download(setup: FeaturesSetup) -> None:
    """Fetch the model, and try it on one image, so that no worker starts on one that fails."""
    _download_and_try(setup.model, setup.size, setup.dataset.shape)


def build_features(setup: FeaturesSetup, folder: Path) -> None:
    """Encode some rows of one split."""
    encoder = PretrainedEncoder(setup.model.folder, setup.size, setup.device)
    if setup.split == "shifted":
        pixels = corrupt(setup.dataset.split("test").inputs[:SHIFTED_IMAGES]).numpy()
    else:
        pixels = setup.dataset.split(setup.split).inputs
    pixels, parts = pixels[setup.rows.start : setup.rows.stop], []
    for first in range(0, len(pixels), _BATCH):
        parts.append(encoder(pixels[first : first + _BATCH]))
        progress.report(min(1, (first + _BATCH) / len(pixels)))
    (folder / TRACES_FILE).write_bytes(save({setup.split: torch.cat(parts)}))
    note_device(folder, setup.device)


@cache  # all the stages of a task ask for the same
def _download_and_try(model: PretrainedModel, size: int | None, shape: tuple[int, ...]) -> None:
    if model.is_on_the_hub:
        fix = "it needs safetensors weights, and its first use needs a connection"
        with explain_failed_download(model.name, SETTING, fix):
            download_files(model, ["preprocessor_config.json", "processor_config.json"])
    fix = f"set task.image_size=none for its own size, or {_ANOTHER}" if size else _ANOTHER
    with _explain(f"{model.name} cannot encode an image", fix):
        PretrainedEncoder(model.folder, size, "cpu")(np.zeros((1, *shape), np.uint8))


def _config(folder: Path) -> Any:
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    # timm saves the size of the head among these, where transformers gives its own.
    (getattr(config, "model_args", None) or {}).pop("num_classes", None)
    if config.model_type == "vit_mae":
        config.mask_ratio = 0.0  # it would hide most of each image, as in its training
    return config


def _model_class(config: Any) -> Any:
    """Return the class that loads a model without its head, but with any projection of CLIP's."""
    for name in config.architectures or ():
        if name.endswith("VisionModelWithProjection"):
            return getattr(transformers, name)
    return AutoModel


def _preprocessing(folder: Path, size: int | None) -> Callable[[list[Image.Image]], Any]:
    """Return the model's image processor, with all its sizes scaled so that it gives `size`."""
    load = partial(AutoImageProcessor.from_pretrained, folder, trust_remote_code=False)
    processor = load()
    if size and hasattr(processor, "data_config"):  # it is timm's
        resized = processor.data_config | {"input_size": (3, size, size)}
        processor = type(processor)(pretrained_cfg=resized)
    elif size and type(processor).__name__.startswith("ConvNext"):
        processor = _like_convnext(processor, size)
    elif size:
        own = processor(Image.new("RGB", (size, size)), return_tensors="pt").pixel_values.shape[-1]
        sides = {k: dict(v) for k in ("size", "crop_size") if (v := getattr(processor, k, None))}
        scaled = {k: {n: round(x * size / own) for n, x in v.items()} for k, v in sides.items()}
        processor = load(**scaled)
    return partial(processor, return_tensors="pt")


def _like_convnext(own: Any, size: int) -> Any:
    """Return a processor that gives `size`, and the share of an image that ConvNeXt's `own` does.

    That one chooses by its size whether to crop, so scaling its size is not enough.
    """
    crops, square = (
        own.size["shortest_edge"] < _CONVNEXT_WARPS_FROM,
        {"height": size, "width": size},
    )
    kept = "resample", "do_rescale", "rescale_factor", "do_normalize", "image_mean", "image_std"
    return BitImageProcessor(
        size={"shortest_edge": int(size / own.crop_pct)} if crops else square,
        do_center_crop=crops,
        crop_size=square,
        **{name: getattr(own, name) for name in kept},
    )


@contextmanager
def _explain(fault: str, fix: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a model's files may hold anything
        raise UsageError(f"{fault} ({cause(error)}); {fix}.") from error
