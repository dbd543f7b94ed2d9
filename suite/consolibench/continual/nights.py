"""The two things that a method is asked, each in a new process: to consolidate, and to recall."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from safetensors.torch import load
from torch import Tensor

from consolibench.continual.contract import Day, Stream
from consolibench.continual.days import Examples
from consolibench.continual.sizes import serialise
from consolibench.core.errors import MethodError, one_line, printable
from consolibench.core.hashing import derive_seed
from consolibench.family.contract import Learner
from consolibench.records.cost import Meter

Memory = dict[str, Tensor]

MAX_TENSORS = 10_000  # in a memory

_BATCH_ROWS, _BATCH_NUMBERS = 4096, 1 << 24  # the most in a batch for `predict`
_CONSOLIDATE = "consolibench.continual.handover:consolidate"
_TENSORS_NAMED = 12  # in the message about a memory that is over its budget


@contextmanager
def awake(learner: Learner, stream: Stream, seed: int, seconds: list[float]) -> Iterator[None]:
    """Start a new instance of the method, end it after the block, and note its CPU `seconds`."""
    meter, before = Meter(), learner.spent().cpu_seconds
    learner.seed(seed)
    learner.call("begin", stream)
    yield
    learner.reset()
    seconds.append(max(0, meter.read(learner.spent()).cpu_seconds - before))


@contextmanager
def explaining_lost_attributes(class_name: str) -> Iterator[None]:
    """Add the likely cause to an error about an attribute that the method's own instance lacks."""
    try:
        yield
    except MethodError as error:
        if f"AttributeError: {class_name!r} object has no attribute" in str(error):
            hint = "each night and test has a new instance, so keep what it learns in the memory"
            error.args = (f"{error}; {hint}",)
        raise


def consolidate(learner: Learner, memory: Memory, day: Day) -> tuple[Memory, int]:
    """Return tonight's memory and its bytes. Raise `MethodError` unless it is tensors that fit."""
    reply = learner.delegate(_CONSOLIDATE, copied(memory), day)
    what = f"on day {day.index}, consolidate"
    if not isinstance(reply, Mapping):
        raise MethodError(f"{what} returned {_kind(reply)}; it should return a dict of tensors")
    if len(reply) > MAX_TENSORS:
        raise MethodError(f"{what} returned {len(reply):,} tensors; the limit is {MAX_TENSORS:,}")
    for name, value in reply.items():
        if not isinstance(name, str) or name == "__metadata__":
            raise MethodError(f"{what} named a tensor {name!r:.40}; use a plain string")
        if not isinstance(value, Tensor):
            raise MethodError(
                f"{what} returned {_kind(value)} as {name!r:.40}; a memory holds only tensors"
            )
    try:
        tonight = serialise(reply)
    except Exception as error:  # safetensors raises several kinds
        raise MethodError(f"{what} returned what cannot be stored ({one_line(error)})") from error
    if day.budget is not None and len(tonight) > day.budget:
        raise MethodError(
            f"{what} returned {len(tonight):,} bytes, and the budget is {day.budget:,}: "
            + _sizes(reply, len(tonight))
        )
    stored = load(tonight)  # so only what was counted survives, in the order of the method's keys
    return {name: stored[name] for name in reply}, len(tonight)


def copied(memory: Memory) -> Memory:
    """Return a copy that the method may change."""
    # Copies also have torch's usual alignment in memory, on which rounding can depend.
    return {name: tensor.clone() for name, tensor in memory.items()}


def answers(learner: Learner, examples: Examples, stream: Stream, seed: int) -> Tensor:
    """Return the probabilities (rows, classes) that a method gives, once it has recalled.

    The rows are shuffled and the method is restored after each batch, so it can neither tell which
    split a row is from, nor learn from the test.
    """
    # The shuffle depends on the labels, so a method that knows the seed still cannot undo it.
    secret = hashlib.sha256(examples.labels.numpy().tobytes()).hexdigest()
    generator = torch.Generator().manual_seed(derive_seed(seed, "shuffle", secret))
    order = torch.randperm(len(examples), generator=generator)
    found = torch.empty(len(examples), stream.classes, dtype=torch.float64)
    learner.snapshot()
    for number, rows in enumerate(order.tensor_split(math.ceil(len(order) / batch_size(stream)))):
        found[rows] = predict(
            learner, examples[rows].inputs, stream, derive_seed(seed, str(number))
        )
    return found


def batch_size(stream: Stream) -> int:
    """Return the most rows that `predict` is given at once."""
    return min(_BATCH_ROWS, _BATCH_NUMBERS // math.prod(stream.shape))


def predict(learner: Learner, batch: Tensor, stream: Stream, seed: int) -> Tensor:
    """Return the checked probabilities for a batch, and put the method back to its snapshot."""
    learner.seed(seed)
    with torch.no_grad():
        reply = learner.call("predict", batch.clone())
    learner.restore()
    shape = len(batch), stream.classes
    if not isinstance(reply, Tensor) or reply.shape != shape or not reply.is_floating_point():
        given = f"{reply.dtype} {(*reply.shape,)}" if isinstance(reply, Tensor) else _kind(reply)
        raise MethodError(f"predict returned {given}; it should return floats {shape}")
    probabilities = reply.detach().cpu().double()
    if not probabilities.isfinite().all():
        raise MethodError("predict returned NaN or infinity")
    if (probabilities < 0).any() or ((probabilities.sum(1) - 1).abs() > 0.02).any():
        raise MethodError("predict should return rows that sum to 1, as `logits.softmax(-1)` does")
    return probabilities


def _kind(value: object) -> str:
    return "None" if value is None else f"a {type(value).__name__}"


def _sizes(memory: Mapping[str, Tensor], total: int) -> str:
    """List the bytes of each tensor, the largest first, and those of their names and shapes."""
    sizes = sorted(((tensor.nbytes, name) for name, tensor in memory.items()), reverse=True)
    parts = [f"{printable(name):.30} {size:,}" for size, name in sizes[:_TENSORS_NAMED]]
    if rest := sizes[_TENSORS_NAMED:]:
        parts.append(f"{len(rest):,} others {sum(size for size, _ in rest):,}")
    return ", ".join([*parts, f"names and shapes {total - sum(size for size, _ in sizes):,}"])
