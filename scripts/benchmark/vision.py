"""Measures the speed of the vision family and of its harness."""

import copy
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from scripts.benchmark.timing import Ratio, bench, in_turns, shell
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy

from consolibench.images.encoders import as_images
from consolibench.images.networks import Autoencoder, Flatten, ToPixels, Unflatten
from consolibench.images.optimiser import MAX_GRADIENT_NORM, AdamW, Rates

_REFINER = "run --method refiner --task mnist"
_TIMED_REFINER = """
import time
from dataclasses import dataclass

from consolibench.baselines.vision.refiner import Refiner


def timed(work, argument):
    start = time.perf_counter()
    result = work(argument)
    with open("seconds", "a") as file:
        print(time.perf_counter() - start, file=file)
    return result


@dataclass
class Timed(Refiner):
    def fit(self, memory):
        timed(super().fit, memory)

    def recall(self, traces):
        return timed(super().recall, traces)
"""


def against_the_authors(command: str) -> Iterator[Ratio]:
    """Time a seed of the authors' code against one of `paper`, and a further one of `standard`."""
    theirs = shell(command).cpu_seconds
    # Seed 0 would train no encoder: its recipe is that of the released one.
    ours = bench(f"{_REFINER} --protocol paper --seed 1 --jobs 1").cpu_seconds
    yield Ratio("a seed on MNIST, the authors' / paper", theirs, ours, "CPU-s", at_least=2.5)
    bench(f"{_REFINER} --seed 0")
    one_more = bench(f"{_REFINER} --jobs 1").cpu_seconds / 9
    yield Ratio("a seed on MNIST, the authors' / one more under standard", theirs, one_more)


def training_steps() -> Iterator[Ratio]:
    """Time a training step of each autoencoder on 128 images, against plain torch."""
    for name, shape, width, rounds in (
        ("grey", (28, 28, 1), 64, 41),
        ("colour, quarter width", (32, 32, 3), 16, 41),
        ("colour", (32, 32, 3), 64, 7),
    ):
        network = Autoencoder(shape, 32, width)
        images = as_images(torch.randint(256, (128, *shape), dtype=torch.uint8))
        usual, ours = in_turns(_usual_step(network, images), _step(network, images), rounds=rounds)
        yield Ratio(f"an autoencoder step, {name}, usual / ours", 1e3 * usual, 1e3 * ours, "ms")


def two_jobs() -> Iterator[Ratio]:
    """Time ten seeds of `refiner` with their readouts, on cached traces, with one job and two."""
    bench("run --method online --task mnist --seed 0 --no-track")
    seconds = []
    for jobs in (1, 2):
        shutil.rmtree(Path(os.environ["BENCH_CACHE"], "readout"))
        seconds.append(bench(f"{_REFINER} --jobs {jobs} --out runs-{jobs}").seconds)
    yield Ratio("ten seeds of refiner, --jobs 1 / --jobs 2", seconds[0], seconds[1])


def harness_share() -> Iterator[Ratio]:
    """Time the part of a command outside the method's `fit` and `recall`, with stages cached."""
    bench("run --method online --task cifar10")
    Path("timed.py").write_text(_TIMED_REFINER)
    whole = bench("run --method timed.py --task cifar10 --jobs 1").seconds
    method = sum(map(float, Path("seconds").read_text().split()))
    yield Ratio(
        "ten seeds of refiner on CIFAR-10, the harness / the command", whole - method, whole
    )


def _step(network: Autoencoder, images: Tensor) -> Callable[[], None]:
    """Return a function that takes one training step as the suite does."""
    optimiser = AdamW(network.parameters(), 1e-3, 1e-4)

    def step() -> None:
        torch.autograd.backward(network.loss(images))
        optimiser.step(Rates(1))

    return step


def _usual_step(network: Autoencoder, images: Tensor) -> Callable[[], float]:
    """Return a training step of the same network in torch's own layers and memory order."""
    layers = map(_usual_layer, copy.deepcopy([*network.encoder, *network.decoder.logits]))
    usual, images = nn.Sequential(*layers, nn.Sigmoid()), images.reshape(-1).view(images.shape)
    for weight in usual.parameters():
        weight.data = weight.data.reshape(-1).view(weight.shape)
    optimiser = torch.optim.AdamW(usual.parameters(), 1e-3, weight_decay=1e-4)

    def step() -> float:
        optimiser.zero_grad()
        loss = binary_cross_entropy(usual(images), images)
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(usual.parameters(), MAX_GRADIENT_NORM)
        optimiser.step()
        return loss.item()

    return step


def _usual_layer(layer: nn.Module) -> nn.Module:
    match layer:
        case Flatten():
            return nn.Flatten()
        case Unflatten():
            return nn.Unflatten(1, layer.unflattened_size)
        case ToPixels():
            return nn.ConvTranspose2d(layer.in_channels, layer.out_channels, 4, 2, 1)
    return layer
