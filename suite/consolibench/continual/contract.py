"""What a continual method is given, and what it returns.

The classes arrive over several *days*. Each *night* the method returns its *memory*, a dict of
tensors of at most a *budget* of bytes. Nothing else reaches the next day, or the test.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor

from consolibench.family.contract import Method, portable


@portable
@dataclass(frozen=True)
class Stream:
    """What a method knows at all times, at no cost in bytes.

    Attributes:
        shape: That of one input: (channels, height, width) for pixels, or (latent,) for traces.
        classes: The number of labels in the whole stream. They are numbered from 0.
        seen: The labels that have come so far, today's included, in the order in which they came.
        seed: The same on every night of a run, so what is drawn from it need not be stored.
        budget: The most bytes that a memory may take, or None if there is no limit.
    """

    shape: tuple[int, ...]
    classes: int
    seen: tuple[int, ...]
    seed: int
    budget: int | None


@portable
@dataclass(frozen=True)
class Day:
    """One day's labelled examples, in no particular order.

    Attributes:
        inputs: Pixels (rows, channels, height, width) in [0, 1], or traces (rows, latent).
        labels: Their classes, (rows,).
        validation: Further inputs and labels of this day's classes alone, for the method's choices.
        index: The number of the day, from 0.
        days: How many days there are.
        classes: The labels that occur today.
        budget: The most bytes that tonight's memory may take, or None if there is no limit.
        earlier: The labels of the earlier days, among which today's are if they have come before.
    """

    inputs: Tensor
    labels: Tensor
    validation: tuple[Tensor, Tensor]
    index: int
    days: int
    classes: tuple[int, ...]
    budget: int | None
    earlier: tuple[int, ...] = ()


class ContinualMethod(Method, ABC):
    """The base class of continual methods.

    A method is a dataclass whose fields are its hyperparameters and whose docstring is its
    description. Each night and each test has a new instance in a new process, whose global random
    generators are seeded.

    Attributes:
        stream: Set by the harness before it calls `consolidate` or `recall`.
        ablation: A class attribute that names the method with consolidation off: its own settings,
            as in `{"replay": 0}`, a file beside it, or a baseline. By default there is none.
        inputs: A class attribute, "pixels" or "traces", for a method that takes only that kind.
        keeps: A class attribute that says what its memory holds: unaltered "examples", "summaries"
            of them, a network's "weights", or a "mix". A subclass does not inherit it.
    """

    stream: Stream

    def begin(self, stream: Stream) -> None:
        """Keep `stream` on the new instance. The harness calls this first.

        Args:
            stream: What the method knows at no cost.
        """
        self.stream = stream

    @abstractmethod
    def consolidate(self, memory: dict[str, Tensor], day: Day) -> dict[str, Tensor]:
        """Learn from one day, and return all that is to survive the night.

        Args:
            memory: What the last night returned, in the same order. On the first day it is empty.
            day: Today's examples.

        Returns:
            Tensors by name, whose `memory_size` is at most `day.budget`.

        Raises:
            CannotFitError: If the method has no memory that small. It is then listed as lacking
                this budget, which is no failure.
        """

    @abstractmethod
    def recall(self, memory: dict[str, Tensor]) -> None:
        """Get ready to predict, and keep what that needs on `self`. It may train.

        Args:
            memory: What `consolidate` has just returned.
        """

    @abstractmethod
    def predict(self, inputs: Tensor) -> Tensor:
        """Classify inputs of any day so far. Gradients are off.

        Args:
            inputs: A batch, (rows, *stream.shape). A row's answer must not depend on the others.

        Returns:
            Probabilities (rows, stream.classes). The answer is the likeliest class of those seen.
        """
