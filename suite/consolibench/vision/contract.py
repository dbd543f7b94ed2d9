"""What a vision method is given, and what it returns.

A *trace* is the vector that is stored of an image: its code under a frozen encoder. The
training traces are divided into A, on which the *reference readout* is trained, and B.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from consolibench.family.contract import Method, portable
from consolibench.images.langevin import Langevin as Langevin  # `consolibench.vision` exports it
from consolibench.images.networks import Decoder, Encoder
from consolibench.images.training import train


@portable
class Readout(nn.Sequential):
    """The paper's two-layer classifier, from traces (rows, latent) to logits (rows, classes).

    Args:
        latent: The size of a trace.
        classes: The number of classes.
        hidden: The size of the hidden layer.
        dropout: The probability that a hidden unit is dropped in training.
    """

    def __init__(self, latent: int, classes: int, hidden: int = 128, dropout: float = 0.1) -> None:
        super().__init__(
            nn.LayerNorm(latent),
            nn.Linear(latent, hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, classes),
        )
        self.config = {"latent": latent, "classes": classes, "hidden": hidden, "dropout": dropout}


@portable
@dataclass(frozen=True)
class Labelled:
    """Traces with their classes. It unpacks as `traces, labels`.

    Attributes:
        traces: Floats, (rows, latent).
        labels: Class numbers from 0, (rows,).
    """

    traces: Tensor
    labels: Tensor

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.traces, self.labels))


@portable
@dataclass(frozen=True)
class Memory:
    """All that a method may learn from. The networks are frozen and in eval mode.

    A method that declares `needs = "pixels"` finds images (rows, channels, height, width) in
    [0, 1] wherever another finds traces.

    Attributes:
        a: The part of the training set that the reference readout was trained on.
        b_traces: The other part, without its labels, (rows, latent).
        b_labels: The labels of B, (rows,). None unless the method declares `labels = "all"`.
        labelled: All that the method has labels for: A, or A and B.
        validation: Examples for early stopping and other choices.
        classes: The number of classes.
        readout: The reference readout, from traces (rows, latent) to logits (rows, classes).
        readout_training: The options of `train` that the reference readout was trained with.
        autoencoder: The encoder and the decoder, or None if the task has no autoencoder.
    """

    a: Labelled
    b_traces: Tensor
    b_labels: Tensor | None
    labelled: Labelled
    validation: Labelled
    classes: int
    readout: Readout
    readout_training: Mapping[str, Any]
    autoencoder: tuple[Encoder, Decoder] | None

    @property
    def b(self) -> Labelled:
        """B with its labels. The method must declare `labels = "all"`."""
        if self.b_labels is None:
            raise PermissionError('to use the labels of B, declare `labels = "all"` in the class')
        return Labelled(self.b_traces, self.b_labels)

    @property
    def encoder(self) -> Encoder:
        """Maps images (rows, channels, height, width) in [0, 1] to traces (rows, latent)."""
        return self._networks[0]

    @property
    def decoder(self) -> Decoder:
        """Maps traces (rows, latent) to images (rows, channels, height, width) in [0, 1]."""
        return self._networks[1]

    @property
    def latent(self) -> int:
        """The size of a trace."""
        return int(self.readout.config["latent"])

    def new_readout(self, dropout: float = 0.1) -> Readout:
        """Make an untrained readout of the same size as the reference one.

        Args:
            dropout: The probability that a hidden unit is dropped in training.

        Returns:
            A module from traces (rows, latent) to logits (rows, classes).
        """
        return Readout(self.latent, self.classes, int(self.readout.config["hidden"]), dropout)

    def train_readout(
        self,
        module: nn.Module,
        data: Labelled,
        loss: Callable[..., Tensor] | None = None,
        **options: Any,
    ) -> float:
        """Call `train` with `validation`, and the epochs and patience of the reference readout.

        Args:
            module: The network to train in place. It is left in eval mode.
            data: The examples to train on, such as `a` or `labelled`.
            loss: Takes a batch of traces (rows, latent) and labels (rows,), and returns a scalar.
                The default is the cross-entropy of `module(traces)`.
            **options: Keyword arguments of `train`, which override those of the task.

        Returns:
            The validation loss.
        """
        return train(module, data, self.validation, loss, **{**self.readout_training, **options})

    @property
    def _networks(self) -> tuple[Encoder, Decoder]:
        if self.autoencoder is None:
            raise LookupError('this task has no autoencoder; declare `needs = "autoencoder"`')
        return self.autoencoder


@portable
@dataclass(frozen=True)
class Recall:
    """A method's answer at each step t = 0…T of consolidation, where T is at most 64.

    Attributes:
        traces: A tensor (rows, latent) for each step. Step 0 is the traces as they were given.
        probabilities: A tensor (rows, classes) for each step, whose rows sum to 1.
        diagnostics: Optional measurements by name, each (rows,). Their test means are recorded.
    """

    traces: Sequence[Tensor]
    probabilities: Sequence[Tensor]
    diagnostics: Mapping[str, Tensor] = field(default_factory=dict)


class VisionMethod(Method, ABC):
    """The base class of vision methods.

    A method is a dataclass whose fields are its hyperparameters and whose docstring is its
    description. It may set these class attributes.

    Attributes:
        labels: The labels that it gets: "A", the default, or "all" for those of B too.
        needs: What it works on: "traces", the default, "autoencoder" or "pixels".
        ablation: The method with consolidation off: its own settings, as in `{"steps": 0}`, a
            file beside it, or a baseline. By default it has none.
        scored_in_training_mode: If true, its modules stay in the mode that `fit` left them in. By
            default the harness puts them into evaluation mode, which turns dropout off.
    """

    @abstractmethod
    def fit(self, memory: Memory) -> None:
        """Learn, and keep what `recall` needs on `self`. The global random generators are seeded.

        Args:
            memory: The training examples, the reference readout and the autoencoder.
        """

    @abstractmethod
    def recall(self, traces: Tensor) -> Recall:
        """Consolidate and classify unlabelled traces. Gradients are off.

        Args:
            traces: A batch, (rows, latent). A row's answer must not depend on the other rows.

        Returns:
            The traces and the class probabilities at each step.
        """

    def classify(self, traces: Tensor) -> Sequence[Tensor] | None:
        """Return the `probabilities` of `recall` alone. Define this if the traces cost much more.

        The harness then calls `recall` only for the traces that it measures.

        Args:
            traces: A batch, (rows, latent).

        Returns:
            A tensor (rows, classes) for each step. None, the default, leaves it all to `recall`.
        """
        return None
