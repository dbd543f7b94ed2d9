"""Calls a method's `recall` and `classify` on all splits, and checks what they return.

The splits are shuffled together and the method is restored after each batch, so it can neither
tell the test rows from the others nor learn from them.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from consolibench.core.errors import MethodError
from consolibench.core.hashing import derive_seed
from consolibench.family.contract import Learner
from consolibench.images.data.schemas import MAX_LATENT
from consolibench.images.encoders import as_images
from consolibench.vision.contract import Labelled, Recall

BATCH = 4096
BATCH_OF_IMAGES = 256
MAX_STEPS = 64
MAX_DIAGNOSTICS = 32


@dataclass(frozen=True)
class Answers:
    """A method's answers for one split. Traces are held only for its first `kept` rows.

    Attributes:
        predicted: The likeliest class, (steps, rows).
        correct: Whether that is the true one, (steps, rows).
        likelihood: The probability given to the true class, (steps, rows).
        traces: The method's traces, (steps, kept, latent).
        diagnostics: The method's own measurements by name, each (kept,).
        scored_by: The method's function that gave the probabilities: "classify" or "recall".
    """

    predicted: Tensor
    correct: Tensor
    likelihood: Tensor
    traces: Tensor
    diagnostics: dict[str, Tensor]
    scored_by: str


def recall_all(
    learner: Learner,
    splits: Mapping[str, Labelled],
    keep: Mapping[str, int],
    classes: int,
    seed: int,
) -> dict[str, Answers]:
    """Return the answers for each split, with the traces of its first `keep[name]` rows."""
    inputs, labels = (torch.cat(parts) for parts in zip(*splits.values(), strict=True))
    is_kept = [torch.arange(len(split.labels)) < keep[name] for name, split in splits.items()]
    kept = torch.cat(is_kept)
    # The shuffle depends on the labels, so a method that knows the seed still cannot undo it.
    secret = hashlib.sha256(labels.numpy().tobytes()).hexdigest()
    generator = torch.Generator().manual_seed(derive_seed(seed, "shuffle", secret))
    order = torch.randperm(len(inputs), generator=generator)

    def ask(function: str, indices: Tensor) -> Iterator[tuple[Tensor, Tensor, object]]:
        """Yield the rows of each batch, the batch, and the reply of the method's `function`."""
        for number, rows in enumerate(torch.split(indices, batch_size(inputs))):
            batch = inputs[rows] if inputs.ndim == 2 else as_images(inputs[rows])
            batch_seed = derive_seed(seed, "method", "recall", str(number))
            yield rows, batch, call_and_restore(learner, function, batch, batch_seed)

    learner.snapshot()
    found = _Collector(labels, kept)
    for rows, _, reply in ask("classify", order):
        if reply is None and not len(found.predicted):
            break
        found.score(rows, _checked_probabilities(reply, "classify", (len(rows), classes)))
    # If `classify` has scored every row, `recall` is needed only for the traces that are kept.
    classified = len(found.predicted) > 0
    for rows, batch, reply in ask("recall", order[kept[order]] if classified else order):
        traces, probabilities, diagnostics = checked_recall(reply, batch, classes)
        (found.compare if classified else found.score)(rows, probabilities)
        found.keep(rows, traces, diagnostics)

    answers, first, first_kept = {}, 0, 0
    for name, mask in zip(splits, is_kept, strict=True):
        all_rows = slice(first, first + len(mask))
        kept_rows = slice(first_kept, first_kept + int(mask.sum()))
        first, first_kept = all_rows.stop, kept_rows.stop
        answers[name] = Answers(
            found.predicted[:, all_rows],
            found.predicted[:, all_rows] == labels[all_rows],
            found.likelihood[:, all_rows],
            found.traces[:, kept_rows],
            {key: values[kept_rows] for key, values in found.diagnostics.items()},
            "classify" if classified else "recall",
        )
    return answers


def batch_size(inputs: Tensor) -> int:
    """Return how many of these traces, or images, a method is given at once."""
    return BATCH if inputs.ndim == 2 else BATCH_OF_IMAGES


def probabilities_from(
    learner: Learner, function: str, batch: Tensor, classes: int, seed: int
) -> Tensor:
    """Return the probabilities (steps, rows, classes) that "classify" or "recall" gives."""
    reply = call_and_restore(learner, function, batch, seed)
    if function == "classify":
        return _checked_probabilities(reply, function, (len(batch), classes))
    return checked_recall(reply, batch, classes)[1]


def call_and_restore(learner: Learner, function: str, batch: Tensor, seed: int) -> object:
    """Return the method's reply to a copy of `batch`, and put the method back to its snapshot."""
    learner.seed(seed)
    with torch.no_grad():
        reply = learner.call(function, batch.clone())
    learner.restore()
    return reply


class _Collector:
    """Gathers shuffled batches of answers in the examples' order. The first sets the shapes."""

    def __init__(self, labels: Tensor, kept: Tensor) -> None:
        self._labels, self._kept, self._place = labels, kept, kept.cumsum(0) - 1
        self.predicted = self.likelihood = self.traces = torch.empty(0)  # no steps yet
        self.diagnostics: dict[str, Tensor] = {}

    def score(self, rows: Tensor, probabilities: Tensor) -> None:
        """Record what the probabilities (steps, rows, classes) predict for these rows."""
        if not len(self.predicted):
            self.likelihood = torch.empty(len(probabilities), len(self._labels))
            self.predicted = torch.empty_like(self.likelihood, dtype=torch.int64)
        if len(probabilities) != len(self.predicted):
            raise MethodError("it should give the same steps for every batch")
        self.predicted[:, rows] = probabilities.argmax(-1)
        self.likelihood[:, rows] = self._true_class_probability(rows, probabilities)

    def compare(self, rows: Tensor, probabilities: Tensor) -> None:
        """Raise an error unless `recall`'s probabilities match those scored from `classify`."""
        recalled, classified = (
            self._true_class_probability(rows, probabilities),
            self.likelihood[:, rows],
        )
        if recalled.shape != classified.shape or not recalled.allclose(classified, atol=0.02):
            raise MethodError("classify and recall should give the same probabilities at each step")

    def keep(self, rows: Tensor, traces: Tensor, diagnostics: Mapping[str, Tensor]) -> None:
        """Store the traces (steps, rows, latent) and diagnostics of the rows that are kept."""
        if not len(self.traces):
            count = int(self._kept.sum())
            self.traces = torch.empty(len(traces), count, traces.shape[2])
            self.diagnostics = {name: torch.empty(count) for name in diagnostics}
        if traces.shape[2] != self.traces.shape[2] or set(diagnostics) != set(self.diagnostics):
            raise MethodError("recall should give the same sizes and diagnostics for every batch")
        wanted = self._kept[rows]
        places = self._place[rows[wanted]]
        self.traces[:, places] = traces[:, wanted]
        for name, values in diagnostics.items():
            self.diagnostics[name][places] = values[wanted]

    def _true_class_probability(self, rows: Tensor, probabilities: Tensor) -> Tensor:
        return probabilities[:, torch.arange(len(rows)), self._labels[rows]]


def checked_recall(
    reply: object, batch: Tensor, classes: int
) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
    """Check what `recall` returned for `batch`, and raise a `MethodError` if it is wrong.

    Return the traces (steps, rows, latent), the probabilities (steps, rows, classes) and the
    diagnostics, each (rows,).
    """
    if not isinstance(reply, Recall):
        raise MethodError(f"recall returned {type(reply).__name__}, not a Recall")
    rows, is_trace = len(batch), batch.ndim == 2
    latent = batch.shape[1] if is_trace else _own_trace_size(reply.traces)
    traces = _stack_steps(reply.traces, "recall", "traces", (rows, latent))
    probabilities = _checked_probabilities(reply.probabilities, "recall", (rows, classes))
    if len(traces) != len(probabilities):
        raise MethodError(
            f"recall returned traces for {len(traces)} steps "
            f"but probabilities for {len(probabilities)}"
        )
    if is_trace and not traces[0].allclose(batch, rtol=0.01, atol=1e-4):  # allows half precision
        raise MethodError(
            "recall returned other traces at step 0 than it was given; start the list with those, "
            "and do not change them in place"
        )
    if not isinstance(reply.diagnostics, Mapping) or len(reply.diagnostics) > MAX_DIAGNOSTICS:
        raise MethodError(f"recall's diagnostics should be a dict of at most {MAX_DIAGNOSTICS}")
    diagnostics = {
        str(name): _as_tensor(value, "recall", f"the diagnostic {name}", (rows,)).clone()
        for name, value in reply.diagnostics.items()
    }
    return traces, probabilities, diagnostics


def _checked_probabilities(reply: object, function: str, shape: tuple[int, int]) -> Tensor:
    """Check that each step has probabilities of `shape`, and return (steps, rows, classes)."""
    probabilities = _stack_steps(reply, function, "probabilities", shape)
    if probabilities.min() < 0 or (probabilities.sum(-1) - 1).abs().max() > 0.02:
        raise MethodError(
            f"{function} returned probabilities that are negative or do not sum to 1; "
            "apply softmax(-1) to logits"
        )
    # The tolerance above allows for half precision. Normalise, so that it cannot lower the loss.
    return probabilities / probabilities.sum(-1, keepdim=True)


def _own_trace_size(traces: object) -> int:
    """Return the size of the traces that a method on pixels made, if it is within the limits."""
    first = traces[0] if isinstance(traces, list | tuple | Tensor) and len(traces) else None
    width = first.shape[1] if isinstance(first, Tensor) and first.ndim == 2 else 0
    if not 2 <= width <= MAX_LATENT:
        raise MethodError(
            "recall should return its own traces of the images, as a list with a tensor of "
            f"(rows, 2 to {MAX_LATENT:,}) for each step"
        )
    return width


def _stack_steps(value: object, function: str, what: str, shape: tuple[int, int]) -> Tensor:
    """Check that `value` has a tensor of `shape` for each step, and stack those tensors."""
    if isinstance(value, Tensor) and value.ndim == 3:
        value = list(value)
    if not isinstance(value, list | tuple) or not 1 <= len(value) <= MAX_STEPS + 1:
        given = f"of shape {tuple(value.shape)}" if isinstance(value, Tensor) else "in another form"
        raise MethodError(
            f"{function} returned {what} {given}, not as a list with a tensor of shape {shape} "
            f"for each step from 0 to at most {MAX_STEPS}"
        )
    return torch.stack(
        [_as_tensor(step, function, f"{what} at step {t}", shape) for t, step in enumerate(value)]
    )


def _as_tensor(value: object, function: str, what: str, shape: tuple[int, ...]) -> Tensor:
    """Check that `value` is a finite tensor of `shape`, and return it as float32 on the CPU."""
    if not isinstance(value, Tensor):
        raise MethodError(f"{function} returned {what} as {type(value).__name__}, not as a tensor")
    if value.shape != shape:
        raise MethodError(
            f"{function} returned {what} with the shape {tuple(value.shape)}, not {shape}"
        )
    checked = value.detach().to("cpu", torch.float32)
    if not checked.isfinite().all():
        raise MethodError(f"{function} returned NaN or infinity in {what}")
    return checked
