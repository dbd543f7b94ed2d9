import random
from dataclasses import dataclass
from typing import Annotated

import torch
from consolibench.baselines.continual.finetune import Finetune
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from consolibench.continual import Day, pack, unpack


@dataclass
class SleepReplay(Finetune):
    """Keeps weights, which each night fire as a spiking network and change by a Hebbian rule.

    "Sleep-like unsupervised replay reduces catastrophic forgetting in artificial neural networks",
    as in the authors' `sleepnn_old.m`. At each step a random patch of the mean image spikes,
    or the whole mean trace. A weight w into a unit that fires rises if its input fired and falls if
    not, by a step times 2 sigmoid(−w / softness). Each night is longer by a third of the first.

    Ours are the constants, finetune's labels trick, one threshold for all layers, and their scales,
    which come from today's inputs since the earlier ones are gone. A trace can be negative, so its
    mean is that of its positive part.
    """

    keeps = "weights"
    ablation = {"sleep": 0}

    steps: PositiveInt = 100  # training steps each day
    sleep: NonNegativeInt = 200  # time steps of the first night
    rate: Annotated[float, Field(gt=0, le=1)] = 0.5  # of the most active input
    patch: Annotated[float, Field(gt=0, le=1)] = 0.4  # its share of an image's side
    threshold: PositiveFloat = 2.0  # in a layer's largest activation today
    leak: Annotated[float, Field(ge=0, le=1)] = 0.001  # the share of its voltage that a step loses
    increase: NonNegativeFloat = 1e-3  # of a weight into a unit that fires, from one that has fired
    decrease: NonNegativeFloat = 1e-3  # of a weight into it from a silent unit
    softness: PositiveFloat = 1e-3  # weights well above this do not change

    spare_bits_per_input = 4  # for the mean input

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        self.net = self.network(memory, day.inputs)
        self.learn(day.inputs, day)

        x = self.net[0](day.inputs)  # as the network reads them
        mean = x.relu().mean(0)
        if memory:
            mean = unpack(memory["rates"]).lerp(mean, 1 / (day.index + 1))
        rates = self.rate * mean / mean.max().clamp(min=1e-12)
        self.dream(x, rates.view(self.net[0].shape), round(self.sleep * (1 + day.index / 3)))
        return self.weights() | {"rates": pack(mean, self.spare_bits_per_input)}

    @torch.no_grad()
    def dream(self, x: Tensor, rates: Tensor, steps: int) -> None:
        """Run the spiking network, with each layer scaled by its largest activation on `x`."""
        layers = [layer for layer in self.net if isinstance(layer, nn.Linear)]
        gains = []
        for layer in layers:
            peak_below, x = x.max(), layer(x).relu()
            gains.append(peak_below / x.max().clamp(min=1e-12))

        voltages = [torch.zeros_like(layer.bias) for layer in layers]
        for _ in range(steps):
            pre = torch.bernoulli(self.masked(rates)).flatten()
            for layer, gain, voltage in zip(layers, gains, voltages, strict=True):
                voltage.mul_(1 - self.leak).add_(gain * (layer.weight @ pre))
                post = voltage >= self.threshold
                voltage[post] = 0
                w = layer.weight[post]
                step = self.increase * pre - self.decrease * (1 - pre)
                layer.weight[post] = w + step * 2 * torch.sigmoid(-w / self.softness)
                pre = post.float()

    def masked(self, rates: Tensor) -> Tensor:
        """Return an image's rates in a random patch, and 0 elsewhere. A trace is not masked."""
        if rates.ndim == 1:
            return rates
        rows, columns = (self.random_span(length) for length in rates.shape[1:])
        masked = torch.zeros_like(rates)
        masked[:, rows, columns] = rates[:, rows, columns]
        return masked

    def random_span(self, length: int) -> slice:
        size = max(1, round(self.patch * length))
        start = random.randint(0, length - size)
        return slice(start, start + size)
