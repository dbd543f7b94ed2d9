"""`EpisodicMethod`, the base class of episodic methods, and what the harness tells it.

Many seeds run as one batch. Every tensor has a leading seed axis, and each seed must behave as if
it were alone. A method that declares `one_seed = True` runs one seed at a time instead: leave
"seeds" out of every shape below.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from consolibench.episodic.stacked import Streams
from consolibench.family.contract import Method, portable


@portable
@dataclass(frozen=True)
class Setting:
    """What a method is told about the world before it starts.

    Attributes:
        seeds: A random seed for each row of the seed axis, so `len(seeds)` is the length of that
            axis. They are derived from the runs' seeds for the method's own draws, and are not 0,
            1, 2, …. With `one_seed` there is one, and the global generators start from it.
        inputs: The size of an input: `x` is (seeds, inputs). It is `task.width` on a ring, and 7
            for each dimension of a compositional task.
        outputs: The size of a target: `y` is (seeds, outputs). On a ring it is one label, ±1. In a
            sequence it is the next token, of zeros and ones, and as large as `x`.
        sequential: Whether an episode is one sequence of tokens, rather than independent trials.
        unpredictable: The steps of a sequence whose target is random. `error` leaves them out.
    """

    seeds: tuple[int, ...]
    inputs: int
    outputs: int
    sequential: bool
    unpredictable: tuple[int, ...] = ()

    @cached_property
    def random(self) -> Streams:
        """The method's random generators, one for each of `seeds`. Their draws have the seed axis.

        Use them in place of torch's, unless the method declares `one_seed = True`.
        """
        return Streams(self.seeds)

    def error(self, predictions: Tensor, targets: Tensor) -> Tensor:
        """Compute the mean squared error of each seed.

        It is averaged over the trials, or summed over the predictable steps of a sequence.

        Args:
            predictions: (seeds, steps, outputs). A sequence must start at its first step.
            targets: (seeds, steps, outputs).

        Returns:
            The loss (seeds). If the arguments have no seed axis, it is a scalar.
        """
        return ((predictions - targets).square() * self.shares(targets.shape[-2])).sum((-2, -1))

    def shares(self, steps: int) -> Tensor:
        """Return the weights that `error` gives to the squared differences.

        Args:
            steps: The number of steps or trials.

        Returns:
            The weight (steps, 1) at each step.
        """
        if steps not in self._shares:
            with torch.inference_mode(False):
                counted = torch.tensor([[step not in self.unpredictable] for step in range(steps)])
                self._shares[steps] = counted / (self.outputs * (1 if self.sequential else steps))
        return self._shares[steps]

    @cached_property
    def _shares(self) -> dict[int, Tensor]:
        return {}


@portable
@dataclass(frozen=True)
class Context:
    """What a method is told as an episode begins.

    Attributes:
        support: How many observations come before the first prediction that is scored.
        task: The number of the true task (seeds), if the method declares `oracle = True`.
    """

    support: int
    task: Tensor | None = None


class EpisodicMethod(Method, ABC):
    """A learner that meets related tasks, one episode at a time.

    Subclass it as a dataclass, whose fields are the hyperparameters and whose docstring is the
    description. For each episode the harness calls `begin`, then `predict` and `observe` in turn,
    and then `end`.

    With the class attribute `one_seed = True`, no tensor has the seed axis, and the global random
    generators are seeded. So it can use `torch.nn` and `torch.optim` as they are.

    Attributes:
        frozen: Whether a test has started, so that `weights` must not change.
    """

    frozen = False

    @abstractmethod
    def setup(self, setting: Setting) -> None:
        """Build the untrained learner.

        Args:
            setting: The sizes of inputs and targets, the loss, and the random generators.
        """

    def begin(self, context: Context) -> None:
        """Start an episode, which may be of another task than the last.

        Args:
            context: What the method may know of the episode.
        """

    @abstractmethod
    def predict(self, x: Tensor) -> Tensor:
        """Predict the target of one step.

        Args:
            x: The input (seeds, inputs).

        Returns:
            The prediction (seeds, outputs).
        """

    @abstractmethod
    def observe(self, x: Tensor, y: Tensor) -> None:
        """Receive the target of the last prediction. A test may leave this call out.

        Args:
            x: The input (seeds, inputs) that `predict` has just been given.
            y: Its target (seeds, outputs).
        """

    def end(self) -> None:
        """Finish the episode."""

    def freeze(self) -> None:
        """Start a test. From now on `weights` must stay fixed, but inference and memory go on."""
        self.frozen = True

    def weights(self) -> Sequence[Tensor]:
        """Return the tensors that must not change in a test.

        By default these are the parameters and modules among the attributes, also inside a list,
        tuple or dict.
        """
        held = ([*v.values()] if isinstance(v, dict) else v for v in vars(self).values())
        parts = [p for item in held for p in (item if isinstance(item, list | tuple) else [item])]
        modules = nn.ModuleList(part for part in parts if isinstance(part, nn.Module))
        return [*modules.parameters(), *(part for part in parts if isinstance(part, nn.Parameter))]

    def representation(self) -> Tensor | None:
        """Return the present task code (seeds, units), or None if the method has none."""
        return None

    def diagnostics(self) -> Mapping[str, Tensor | float]:
        """Report the method's own numbers for the episode that has just ended.

        Returns:
            Tensors of shape (seeds), by name. The name "retrieved" is special: it is (seeds,
                look-ups), and gives the episode in which each retrieved memory was stored, counted
                from 0, or −1 for none. With `one_seed`, a plain number will do for a scalar.
        """
        return {}
