"""`Lesson`: the examples of a phase, and the training loop that both phases use."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from consolibench.core import progress
from consolibench.core.devices import mixed_precision
from consolibench.core.hashing import derive_seed
from consolibench.family.contract import portable
from consolibench.language.cache.rewrites import Rewrite
from consolibench.language.cache.slots import Compress
from consolibench.language.cache.vectorised import vectorised
from consolibench.language.model.backbone import Backbone, Examples
from consolibench.language.model.hooks import Compressing, Hook, Rewriting
from consolibench.language.model.passes import run_pass, score
from consolibench.language.training.optimiser import Adam
from consolibench.language.training.training_checkpoint import TrainingCheckpoint

CHECKPOINT_SECONDS = 900
CURVE_POINTS = 3  # how often in an epoch the losses are evaluated

_WARM_UP = 0.1  # the share of the updates over which the learning rate rises


@portable
@dataclass
class Lesson:
    """The backbone and the examples that `fit` is given. Most methods need only `train`.

    Attributes:
        examples: The training examples. Each has `tokens` (length), and the length of its `prompt`.
        seen: A few examples of phase 1, for the curve of the training loss.
        unseen: A few held-out examples, for the curve of the validation loss.
        folder: The folder of the backbone's weights.
        dtype: The type of those weights: "float32" or "bfloat16".
        device: The device to train on.
        batch: The number of examples in one update.
        together: The most examples in one forward pass.
        checkpoints: A folder in which `train` saves its progress, and from which it resumes.
        keep: The task's budget, if it has one: the share of a text that the cache may hold.
    """

    examples: Examples
    seen: Examples
    unseen: Examples
    folder: str
    dtype: str
    device: str
    batch: int
    together: int
    checkpoints: str | None = None
    keep: float | None = None

    def __post_init__(self) -> None:
        self._trainings = self._examples_done = 0

    @cached_property
    def backbone(self) -> Backbone:
        """The method's own copy of the backbone, with transformers' `model` and `tokenizer`."""
        return Backbone(self.folder, self.dtype, self.device)

    def train(
        self, weights: Iterable[Tensor], rewrite: Rewrite | Compress | None = None, *, lr: float
    ) -> None:
        """Run one epoch of Adam on the cross-entropy of the solutions.

        The learning rate rises over the first tenth of the epoch and then falls linearly. The norm
        of the gradient is clipped at 1.

        Args:
            weights: The tensors to train, in place.
            rewrite: If given, texts are read line by line with this function called after each. A
                line's gradient reaches only the one rewrite before it. Under a budget this is the
                method's `compress`, and a slot gets the gradient of every later step.
            lr: The scale of the learning rate's schedule.
        """
        trained = [weight.requires_grad_() for weight in weights]
        if not trained:
            raise ValueError("there are no weights to train; make them nn.Parameter or modules")
        # For a range of 2³¹, older versions of torch draw other numbers. For 2³², all draw alike.
        optimiser, seed = Adam(trained), int(torch.randint(1 << 32, ())) % (1 << 31)
        batches = torch.split(torch.randperm(len(self.examples)), self.batch)
        total = len(batches)
        evaluated = {math.ceil(total * n / CURVE_POINTS) for n in range(1, CURVE_POINTS + 1)}
        self._trainings += 1
        checkpoint = None
        if self.checkpoints:
            folder, model = Path(self.checkpoints, str(self._trainings)), self.backbone.model
            checkpoint = TrainingCheckpoint(folder, optimiser.tensors, trained, rewrite, model)
        done, rows = checkpoint.resume(self.device) if checkpoint else (0, [])
        for row in rows:
            progress.report(done / total, **row)

        has_gradient = done > 0
        for number, batch in enumerate(batches[done:], done + 1):
            torch.manual_seed(derive_seed(seed, str(number)))
            self._accumulate_gradients(batch.tolist(), rewrite)
            has_gradient |= any(weight.grad is not None for weight in trained)
            if not torch.nn.utils.clip_grad_norm_(trained, 1).isfinite():
                raise FloatingPointError(f"training diverged in update {number}; lower its lr")
            warm_up = number / math.ceil(_WARM_UP * total)
            optimiser.step(number, lr * min(warm_up, 1 - (number - 1) / total))
            row = {}
            if number in evaluated:
                with progress.part(number / total, number / total):
                    row = self.losses(rewrite)
                row["examples"] = self._examples_done + min(number * self.batch, len(self.examples))
                rows.append(row)
            progress.report(number / total, **row)
            if checkpoint:
                checkpoint.save_every(CHECKPOINT_SECONDS, number, rows)
        if not has_gradient:
            raise ValueError(
                "no gradient reached the weights; pass the hook that uses them, and do not "
                "detach them"
            )
        self._examples_done += len(self.examples)
        torch.manual_seed(seed)

    def losses(self, rewrite: Rewrite | Compress | None = None) -> dict[str, float]:
        """Measure the present losses, in nats per token.

        Args:
            rewrite: If given, it is called after each step, as by `train`.

        Returns:
            The "train_loss" on `seen`, and the "val_loss" on `unseen`.
        """
        examples = [*self.seen, *self.unseen]
        losses = score(self.backbone, examples, self._hook(rewrite), self.together).loss
        seen, unseen = losses[: len(self.seen)], losses[len(self.seen) :]
        return {"train_loss": float(seen.mean()), "val_loss": float(unseen.mean())}

    def _hook(self, function: Rewrite | Compress | None) -> Hook | None:
        if function is None:
            return None
        if self.keep is not None:
            return Compressing.on(self.backbone, cast(Compress, function), self.keep)
        rewrite = cast(Rewrite, function)
        return Rewriting(rewrite, partial(vectorised, rewrite))

    def _accumulate_gradients(
        self, indices: list[int], function: Rewrite | Compress | None
    ) -> None:
        """Add the gradient of the mean loss over some examples' tokens to each weight's `grad`."""
        batch, hook = [self.examples[index] for index in indices], self._hook(function)
        tokens = sum(len(example.tokens) - example.prompt for example in batch)
        model = self.backbone.model
        precision = partial(mixed_precision, model.device)
        for first in range(0, len(batch), self.together):
            part = batch[first : first + self.together]
            with nullcontext() if hook else _train_mode(model):
                steps = run_pass(self.backbone, part, hook, precision=precision)
                losses = (step.loss.sum() for step in steps)
                # After a rewrite each step has its own graph, which is freed before the next.
                for loss in [torch.stack([*losses]).sum()] if self.keep else losses:
                    if loss.requires_grad:  # a text's first line has no hook before it
                        torch.autograd.backward(loss / tokens)


@contextmanager
def _train_mode(model: Any) -> Iterator[None]:
    """Put the model into training mode, on a GPU with gradient checkpointing so that 8B fit."""
    can_checkpoint = model.device.type != "cpu" and model.supports_gradient_checkpointing
    if can_checkpoint and not model.is_activation_checkpointing:
        model.activation_checkpointing_enable(
            activation_checkpointing_kwargs={"use_reentrant": False}
        )
    model.train()
    try:
        yield
    finally:
        model.eval()
