"""Trains, saves and loads the autoencoder whose codes are the traces."""

import copy
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from consolibench.core.devices import in_bfloat16
from consolibench.core.hashing import derive_seed
from consolibench.images.data.dataset import Dataset, Partition
from consolibench.images.networks import Autoencoder
from consolibench.images.plan import Recipe, read_recipe
from consolibench.images.training import train


def as_images(pixels: Tensor | NDArray[np.uint8]) -> Tensor:
    """Convert uint8 pixels (rows, height, width, channels) to channels first, in [0, 1]."""
    if isinstance(pixels, np.ndarray):
        pixels = torch.tensor(pixels)
    return pixels.permute(0, 3, 1, 2) / 255


def as_pixels(images: Tensor) -> Tensor:
    """Undo `as_images`: return uint8 pixels (rows, height, width, channels)."""
    return (images * 255).round().byte().permute(0, 2, 3, 1).contiguous()


def train_autoencoder(
    recipe: Recipe,
    dataset: Dataset,
    path: Path,
    device: str = "cpu",
    checkpoints: Path | None = None,
    *,
    cpu_in_bfloat16: bool = False,
) -> None:
    """Train an autoencoder on the training pool, without labels. Save it to `path` in fp16."""
    torch.manual_seed(derive_seed(recipe.seed, "encoder"))
    network = _network(recipe).to(device)
    pixels, partition = dataset.split("train").inputs, Partition(recipe.rows)
    model = _Variational(network) if recipe.kind == "vae" else network

    def loss(batch: Tensor) -> Tensor:
        with in_bfloat16("cpu") if cpu_in_bfloat16 else nullcontext():
            return model.loss(as_images(batch))

    train(
        model,
        [torch.tensor(pixels[partition.pool], device=device)],
        [torch.tensor(pixels[partition.validation], device=device)],
        loss,
        schedule="cosine",
        checkpoints=checkpoints,
        **recipe.training.model_dump(exclude={"width"}),
    )
    weights = {name: value.contiguous() for name, value in network.half().state_dict().items()}
    path.write_bytes(save(weights, metadata={"recipe": recipe.model_dump_json()}))


def load_autoencoder(path: Path) -> Autoencoder:
    """Load an autoencoder that `train_autoencoder` saved, frozen and in eval mode."""
    network = _network(read_recipe(path))
    network.load_state_dict(load_file(path))
    return network.eval().requires_grad_(False)


def _network(recipe: Recipe) -> Autoencoder:
    return Autoencoder(recipe.shape, recipe.latent, recipe.training.width)


class _Variational(nn.Module):
    """Trains an autoencoder as a VAE, in which the encoder gives the posterior's mean."""

    def __init__(self, network: Autoencoder) -> None:
        super().__init__()
        *layers, self.mean = network.encoder
        self.features, self.decoder = nn.Sequential(*layers), network.decoder
        self.log_variance = copy.deepcopy(self.mean)
        for weight in self.log_variance.parameters():
            nn.init.zeros_(weight)

    def loss(self, images: Tensor) -> Tensor:
        """Return the negative ELBO, averaged over pixels."""
        features = self.features(images)
        mean, log_variance = self.mean(features), self.log_variance(features)
        z = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        kl: Tensor = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
        error = binary_cross_entropy_with_logits(self.decoder.logits(z), images)
        return error + kl / images.numel()
