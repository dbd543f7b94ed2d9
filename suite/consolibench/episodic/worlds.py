"""The two worlds of "Episodic memory supports the acquisition of structured task representations".

Each seed draws a world of its own, and all tensors have a leading seed axis.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from consolibench.core.hashing import derive_seed
from consolibench.episodic.contract import Setting
from consolibench.episodic.stacked import Streams
from consolibench.episodic.task import CompositionalTask, EpisodicTask, RingTask

CLUSTER_SD = 0.3


@dataclass(frozen=True)
class Block:
    """Consecutive episodes of one task. Which task it is differs from seed to seed."""

    task: Tensor  # (seeds)
    x: Tensor  # (seeds, episodes, steps, inputs)
    y: Tensor  # (seeds, episodes, steps, outputs)
    feedback: int  # at how many of an episode's steps the target is shown


class World(ABC):
    """A set of related tasks, with their true geometry. It draws blocks and scores predictions."""

    support: int  # how many observations of an episode come before the first scored prediction
    positions: Tensor  # (tasks, dimensions): the true geometry
    held_out: list[int]

    def __init__(self, seeds: Sequence[int]) -> None:
        self.seeds = seeds

    @property
    def trained(self) -> list[int]:
        """The tasks that are not held out."""
        return [task for task in range(len(self.positions)) if task not in self.held_out]

    def streams(self, *names: str) -> Streams:
        """Return the harness's random generators for the purpose that `names` identify."""
        return Streams(derive_seed(seed, "world", *names) for seed in self.seeds)

    def epoch(self, name: str, trials: int, *, test: bool) -> Iterator[Block]:
        """Yield a block of each trained task, or in a test of every task, in random order."""
        random = self.streams(name)
        tasks = torch.tensor(range(len(self.positions)) if test else self.trained)
        for task in tasks[random.permutation(len(tasks))].unbind(1):
            yield self.block(task, trials, random, test=test)

    def probes(self) -> Iterator[Block]:
        """Yield single episodes of the holdout tasks, with no feedback on the scored step."""
        return iter(())

    @abstractmethod
    def setting(self, seeds: tuple[int, ...]) -> Setting:
        """Return what a method is told, given the seeds for its own draws."""

    @abstractmethod
    def block(self, task: Tensor, trials: int, random: Streams, *, test: bool) -> Block:
        """Draw a block of `task` (seeds) with this many scored trials."""

    @abstractmethod
    def accuracy(self, block: Block, predictions: Tensor) -> Tensor:
        """Score predictions shaped as `block.y`, giving (seeds, trials). A tie counts half."""

    @abstractmethod
    def offset(self, task: Tensor, other: Tensor) -> Tensor:
        """Return how many steps task `other` lies from `task`. Neighbours are at ±1."""


class Ring(World):
    """Binary classifications of points in a plane.

    Task k labels a point by its side of a boundary that is turned by k / angles of a circle. The
    tasks with odd k are trained. If the inputs are wider than the plane, it lies among them at a
    random angle, and all other directions are noise.
    """

    support = 10

    def __init__(self, task: RingTask, seeds: Sequence[int]) -> None:
        super().__init__(seeds)
        self._isotropic, self._count = task.inputs == "isotropic", task.params.angles
        self._angles = torch.arange(self._count, dtype=torch.float64) * math.tau / self._count
        self._rotation = self.streams("rotation").uniform() * math.tau
        self._width = task.params.width
        self._plane = self.streams("plane").orthogonal(2, self._width) if task.is_wide else None
        self.positions = _direction(self._angles)
        self.held_out = list(range(0, self._count, 2))

    def setting(self, seeds: tuple[int, ...]) -> Setting:
        return Setting(seeds, inputs=self._width, outputs=1, sequential=False)

    def normal(self, task: Tensor) -> Tensor:
        """Return the unit vector (seeds, inputs) that points to the +1 side of `task` (seeds)."""
        in_plane = _direction(self._angles[task] + self._rotation).float()
        return in_plane if self._plane is None else (in_plane[:, None] @ self._plane)[:, 0]

    def block(self, task: Tensor, trials: int, random: Streams, *, test: bool) -> Block:
        steps = self.support + trials
        normal = self.normal(task)[:, None, None]
        x = random.normal(1, steps, self._width)
        if self._isotropic:
            y = torch.where((x * normal).sum(-1, keepdim=True) > 0, 1.0, -1.0)
        else:
            y = 2.0 * random.integers(2, 1, steps, 1) - 1
            x = y * normal + CLUSTER_SD * x
        return Block(task, x, y, feedback=self.support if test else steps)

    def accuracy(self, block: Block, predictions: Tensor) -> Tensor:
        return ((predictions * block.y)[:, 0, self.support :, 0].sign() + 1) / 2

    def offset(self, task: Tensor, other: Tensor) -> Tensor:
        return (other - task + self._count // 2) % self._count - self._count // 2


class Compositional(World):
    """Sequences of five tokens: start, cue, and the states s1, s2 and s3.

    The cue shows the task's bits. There is a chain for each bit, and a state has one of two units
    on in each chain: which one is the chain's parity. From s1 to s2, a chain keeps its parity where
    the task's bit is 1, and swaps it where the bit is 0. s3 repeats the parities of s1. Only s1 →
    s2 is scored, chain by chain.
    """

    support = 1
    _SCORED = 2  # the step from s1 to s2

    def __init__(self, task: CompositionalTask, seeds: Sequence[int]) -> None:
        super().__init__(seeds)
        self._chains = chains = task.params.dimensions
        self._bits = torch.arange(2**chains)[:, None] >> torch.arange(chains).flip(0) & 1
        # The cue has the first units of a token. This gives the others, as (seeds, state, chain,
        # parity), in a random order for each seed.
        self.units = chains + self.streams("units").permutation(6 * chains).view(-1, 3, chains, 2)
        self.positions = self._bits.double()
        self.held_out = task.params.held_out

    def setting(self, seeds: tuple[int, ...]) -> Setting:
        size = 7 * self._chains
        return Setting(seeds, inputs=size, outputs=size, sequential=True, unpredictable=(1,))

    def block(self, task: Tensor, trials: int, random: Streams, *, test: bool) -> Block:
        tokens = self.tokens(task, random.integers(2, trials, self._chains))
        return Block(task, tokens[:, :, :-1], tokens[:, :, 1:], feedback=4)

    def probes(self) -> Iterator[Block]:
        for number in self.held_out:
            task = torch.full((len(self.seeds),), number)
            for start in self._bits:
                tokens = self.tokens(task, start.expand(len(task), 1, -1))[:, :, : self._SCORED + 2]
                yield Block(task, tokens[:, :, :-1], tokens[:, :, 1:], feedback=self._SCORED)

    def tokens(self, task: Tensor, starts: Tensor) -> Tensor:
        """Return sequences (seeds, sequences, 5, units) of `task` (seeds).

        `starts` (seeds, sequences, chains) gives the parities of s1.
        """
        cue = self._bits[task][:, None]
        parities = torch.stack([starts, starts ^ (1 - cue), starts], 2)
        units = self.units[:, None]
        active = torch.where(parities == 1, units[..., 1], units[..., 0])
        tokens = torch.zeros(*starts.shape[:2], 5, 7 * self._chains)
        tokens[:, :, 1, : self._chains] = cue
        tokens[:, :, 2:] = one_hot(active, tokens.shape[-1]).sum(3)
        return tokens

    def accuracy(self, block: Block, predictions: Tensor) -> Tensor:
        def preference(tokens: Tensor) -> Tensor:
            """Return, for each chain, the activity of its second unit in s2 minus the first's."""
            token, pairs = tokens[:, :, self._SCORED], self.units[:, None, 1]
            return token.take_along_dim(pairs[..., 1], -1) - token.take_along_dim(pairs[..., 0], -1)

        return (((preference(predictions) * preference(block.y)).sign() + 1) / 2).mean(-1)

    def offset(self, task: Tensor, other: Tensor) -> Tensor:
        return (self._bits[task] != self._bits[other]).sum(-1)


def build_world(task: EpisodicTask, seeds: Sequence[int]) -> World:
    """Return the world that a task file describes, drawn for each of `seeds`."""
    if isinstance(task, RingTask):
        return Ring(task, seeds)
    assert isinstance(task, CompositionalTask)
    return Compositional(task, seeds)


def _direction(angles: Tensor) -> Tensor:
    return torch.stack([angles.cos(), angles.sin()], -1)
