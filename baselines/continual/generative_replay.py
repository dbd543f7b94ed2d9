import math
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from consolibench.baselines.continual._training import (
    augment,
    batches,
    minimise,
    old_classes,
    past_weight,
    replay_loss,
)
from consolibench.baselines.continual.finetune import Finetune
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from consolibench.continual import (
    CannotFitError,
    Day,
    bytes_for_values,
    pack_module,
    shrink,
    unpack_module,
)


class Decoder(nn.Module):
    """Maps a code and a class to an input like those in `examples`."""

    scale: Tensor

    def __init__(self, examples: Tensor, latent: int, classes: int, hidden: int) -> None:
        super().__init__()
        self.shape, self.classes = examples.shape[1:], classes
        outputs = nn.Linear(hidden, math.prod(self.shape))
        self.f = nn.Sequential(nn.Linear(latent + classes, hidden), nn.ReLU(), outputs)
        self.register_buffer("scale", examples.std())

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        x: Tensor = self.f(torch.cat([z, one_hot(y, self.classes)], 1)).view(-1, *self.shape)
        return x.sigmoid() if x.ndim == 4 else x * self.scale


@dataclass
class GenerativeReplay(Finetune):
    """Keeps weights, and the decoder of a conditional VAE that dreams the earlier days for both.

    "Continual Learning with Deep Generative Replay", with the VAE and the weighting of "Three types
    of incremental learning". The encoder is learned anew each day, so it costs no bytes.
    """

    keeps = "weights"
    ablation = {"replay": 0}

    share: Annotated[float, Field(gt=0, le=1)] = 0.3  # of the budget, for the classifier
    lr: PositiveFloat = 3e-3
    outputs: Literal["today", "seen", "all"] = "seen"
    replay: NonNegativeFloat = 1.0  # the weight of an earlier day, against today's
    side: PositiveInt = 14  # of the images that both networks work on
    latent: PositiveInt = 16  # the size of the VAE's code
    vae_steps: PositiveInt = 300  # the VAE's training steps each day
    vae_lr: PositiveFloat = 1e-2  # the VAE's learning rate
    sigma: PositiveFloat = 1.0  # of the decoder's Gaussian, in deviations of the inputs
    noise: NonNegativeFloat = 1.0  # on traces that the classifier trains on, in their deviations

    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        x = shrink(day.inputs, self.side)
        self.old = torch.tensor(old_classes(self.stream, day))
        self.yesterday, self.decoder = self.decoder_in(memory, x), self.decoder_in(memory, x)
        self.learn_vae(x, day)
        self.net = self.network(memory, day.inputs)
        self.learn(day.inputs, day)
        return self.weights() | {"vae": pack_module(self.decoder)}

    def learn_vae(self, x: Tensor, day: Day) -> None:
        """Maximise the evidence lower bound on today's `x` and on yesterday's dreams."""
        self.encoder = nn.Sequential(
            nn.Linear(x[0].numel() + self.stream.classes, self.hidden),
            nn.ReLU(),
            nn.Linear(self.hidden, 2 * self.latent),
        )
        today = batches(len(x), self.batch)

        def elbo_loss() -> Tensor:
            rows = next(today)
            inputs, y = self.with_dreams(x[rows], day.labels[rows], day)
            decoded, kl = self.autoencode(inputs, y)
            error = ((decoded - inputs) / (self.sigma * self.decoder.scale)).flatten(1)
            return replay_loss(error.square().sum(1) / 2 + kl, self.batch, past_weight(day))

        vae = nn.ModuleList([self.encoder, self.decoder])
        minimise(vae, elbo_loss, self.vae_steps, self.vae_lr)

    def loss(self, x: Tensor, y: Tensor, day: Day) -> Tensor:
        x, y = self.with_dreams(shrink(x, self.side), y, day)
        logits = self.competing(self.net(augment(x, 0, self.noise)), day)
        losses = cross_entropy(logits, y, reduction="none")
        return replay_loss(losses, self.batch, self.replay * past_weight(day))

    @torch.no_grad()
    def with_dreams(self, x: Tensor, y: Tensor, day: Day) -> tuple[Tensor, Tensor]:
        """Return a batch followed by as many of yesterday's dreams, if there was a yesterday."""
        if not day.index:
            return x, y
        dreamt = self.old[torch.randint(len(self.old), y.shape)]
        dreams = self.yesterday(torch.randn(len(y), self.latent), dreamt)
        return torch.cat([x, dreams]), torch.cat([y, dreamt])

    def autoencode(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return what a draw from q(z | x, y) decodes to, and that posterior's KL from N(0, I)."""
        given = torch.cat([x.flatten(1) / self.decoder.scale, one_hot(y, self.stream.classes)], 1)
        mean, log_variance = self.encoder(given).chunk(2, 1)
        z = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        return self.decoder(z, y), (mean**2 + log_variance.exp() - log_variance - 1).sum(1) / 2

    def decoder_in(self, memory: dict[str, Tensor], x: Tensor) -> Decoder:
        """Return the decoder in the memory, or a new one that is as wide as its share allows."""
        width, d = self.hidden, x[0].numel()
        if self.stream.budget:
            share = int((1 - self.share) * self.stream.budget)
            weights = (
                bytes_for_values(share, tensors=5) - d
            )  # a byte each, less the output's biases
            width = min(width, weights // (self.latent + self.stream.classes + 1 + d))
        if width < 1:
            raise CannotFitError("no decoder fits beside its network")
        decoder = Decoder(x, self.latent, self.stream.classes, width)
        if memory:
            unpack_module(decoder, memory["vae"])
        return decoder

    def finest_side(self) -> int:
        return self.side
