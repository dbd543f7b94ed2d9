from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import affine_grid, grid_sample, pad

from consolibench.vision import Labelled, Memory, Recall, VisionMethod, train

# Small changes to an image's affine map: two shifts, a zoom and a turn.
MOVES = 0.08 * torch.tensor(
    [
        [[0, 0, 1], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 1]],
        [[1, 0, 0], [0, 1, 0]],
        [[0, -1, 0], [1, 0, 0]],
    ]
)


def moved(images: Tensor, move: Tensor) -> Tensor:
    """The images under a slightly changed affine map."""
    maps = (torch.eye(2, 3) + move).expand(len(images), 2, 3)
    grid = affine_grid(maps, list(images.shape), align_corners=False)
    return grid_sample(images, grid, padding_mode="reflection", align_corners=False)


@dataclass
class Daydream(VisionMethod):
    """Learns from altered dreams how a trace changes with the view, then replays every memory anew.

    A few dreams are moved or mirrored, and encoded again. Each change is fitted by a linear map on
    traces, so replay needs no decoder, and no memory comes back twice the same. Recall averages
    over such views.
    """

    labels = "all"
    needs = "autoencoder"
    ablation = "awake.py"

    dreams: PositiveInt = 1500  # how many examples the changes of view are fitted on
    strength: NonNegativeFloat = 0.9  # the SD of each move in replay
    reach: NonNegativeFloat = 1.2  # the size of each move in recall
    hidden: PositiveInt = 384  # the classifier's units in a hidden layer
    epochs: PositiveInt = 30  # passes over the training data
    lr: PositiveFloat = 1e-2  # the learning rate
    decay: NonNegativeFloat = 0.25  # the weight decay

    def fit(self, memory: Memory) -> None:
        traces = memory.labelled.traces
        self.mean, self.sd = traces.mean(0), traces.std(0).clamp(1e-6)
        self.dream(memory)
        self.network = nn.Sequential(
            *(nn.Linear(memory.latent, self.hidden), nn.GELU()),
            *(nn.Linear(self.hidden, self.hidden), nn.GELU()),
            nn.Linear(self.hidden, memory.classes),
        )
        data, validation = (
            Labelled(self.standardise(z), y) for z, y in (memory.labelled, memory.validation)
        )
        train(
            self.network,
            data,
            validation,
            epochs=self.epochs,
            lr=self.lr,
            weight_decay=self.decay,
            patience=None,
            batch_size=min(256, max(8, len(traces) // 32)),
            schedule="one-cycle",
            perturb=self.replay,
        )

    @torch.no_grad()
    def dream(self, memory: Memory) -> None:
        chosen = torch.randperm(len(memory.labelled.labels))[: self.dreams]
        traces, labels = (tensor[chosen] for tensor in memory.labelled)
        dreams, encode = memory.decoder(traces), memory.encoder
        # Differences of two encodings: the blur that both owe to the decoder cancels.
        changes = [(encode(moved(dreams, m)) - encode(moved(dreams, -m))) / 2 for m in MOVES]
        plain, mirrored = encode(dreams), encode(dreams.flip(-1))
        inverse = torch.linalg.pinv(pad(self.standardise(traces), (0, 1), value=1))
        self.moves = inverse @ torch.stack(changes) / self.sd
        self.mirror = inverse @ (mirrored - plain) / self.sd

        # A mirrored horse is a horse, but a mirrored 2 is not a 2.
        known = [(memory.readout(z).argmax(-1) == labels).sum() for z in (plain, mirrored)]
        if known[1] < 0.85 * known[0]:
            self.mirror.zero_()

    def replay(self, z: Tensor) -> Tensor:
        z = z.where(torch.rand(len(z), 1) < 0.5, self.mirrored(z))
        amounts = self.strength * torch.randn(len(self.moves), len(z), 1)
        return z + (amounts * (pad(z, (0, 1), value=1) @ self.moves)).sum(0)

    def mirrored(self, z: Tensor) -> Tensor:
        return z + pad(z, (0, 1), value=1) @ self.mirror

    def standardise(self, traces: Tensor) -> Tensor:
        return (traces - self.mean) / self.sd

    def recall(self, traces: Tensor) -> Recall:
        z = self.standardise(traces)
        views = [
            side + pad(side, (0, 1), value=1) @ (self.reach * move)
            for side in (z, self.mirrored(z))
            for move in (*self.moves, *-self.moves)
        ]
        logits = torch.stack([self.network(view) for view in views]).mean(0)
        return Recall([traces], [logits.softmax(-1)])
