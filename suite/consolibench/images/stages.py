"""Builds the stages that train an autoencoder, and that encode a data set with it."""

import shutil
from pathlib import Path

import torch
from safetensors.torch import save

from consolibench.core import progress
from consolibench.core.devices import note_device, processor_features
from consolibench.core.errors import UsageError
from consolibench.core.hashing import derive_seed
from consolibench.images.encoders import as_images, load_autoencoder, train_autoencoder
from consolibench.images.examples import load_stored
from consolibench.images.features import TRACES_FILE
from consolibench.images.langevin import Langevin
from consolibench.images.plan import ENCODER_FILE, EncoderSetup, TracesSetup, read_recipe

WAKE_PRIOR = 0.001

_BATCH = 250
_WAKE_BATCH = 2000  # large, since each batch begins with a test of the step size


def build_encoder(setup: EncoderSetup, folder: Path) -> None:
    """Train an encoder that has not been released."""
    has_bfloat16 = setup.device == "cpu" and "avx512_bf16" in processor_features()
    uses_bfloat16 = has_bfloat16 and not setup.is_shared
    train_autoencoder(
        setup.recipe,
        setup.dataset,
        folder / ENCODER_FILE,
        setup.device,
        setup.checkpoints,
        cpu_in_bfloat16=uses_bfloat16,
    )
    note_device(folder, setup.device, cpu_in_bfloat16=uses_bfloat16)
    shutil.rmtree(setup.checkpoints, ignore_errors=True)


def build_traces(setup: TracesSetup, folder: Path) -> None:
    """Encode the training images, the test images, and the corrupted test images."""
    assert setup.encoder
    network, examples = load_autoencoder(setup.encoder).to(setup.device), load_stored(setup)
    seed = derive_seed(read_recipe(setup.encoder).seed, "wake")
    total, done, traces = sum(map(len, examples.values())), 0, {}
    for split, pixels in examples.items():
        parts = []
        batches = torch.split(pixels.to(setup.device), _WAKE_BATCH if setup.wake else _BATCH)
        for images in map(as_images, batches):
            codes = torch.cat([network.encoder(x) for x in torch.split(images, _BATCH)])
            if setup.wake:
                inference = Langevin(WAKE_PRIOR, **setup.wake)
                try:
                    codes = inference.wake(network.decoder, images, codes, seed)
                except FloatingPointError as error:
                    raise UsageError(f"{error} with --set task.step_size=…") from error
            parts.append(codes)
            done += len(codes)
            progress.report(done / total)
        traces[split] = torch.cat(parts).cpu()
    (folder / TRACES_FILE).write_bytes(save(traces))
    note_device(folder, setup.device)
