"""The training loop of "Why the Brain Consolidates", Appendix B.3."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from consolibench.core import progress
from consolibench.core.checkpoints import resume, save_checkpoint
from consolibench.core.devices import mixed_precision
from consolibench.images.optimiser import AdamW, Schedule, rates_at

_VALIDATION_BATCH = 512


def train(
    module: nn.Module,
    data: Iterable[Tensor],
    validation: Iterable[Tensor],
    loss: Callable[..., Tensor] | None = None,
    *,
    epochs: int = 15,
    lr: float = 5e-4,
    weight_decay: float = 5e-4,
    patience: int | None = 5,
    batch_size: int | None = None,
    schedule: Schedule = "constant",
    perturb: Callable[[Tensor], Tensor] | None = None,
    checkpoints: Path | None = None,
) -> float:
    """Train a module with AdamW, gradients clipped to a norm of 5, and early stopping.

    The defaults are the paper's for the readout. The module is left in eval mode, with the weights
    of its best epoch, or of its last if `patience` is None.

    Args:
        module: The network. Its parameters that require gradients are trained in place.
        data: Tensors with a row for each training example, such as `memory.a`.
        validation: The same tensors for the validation examples.
        loss: Takes a batch of each tensor, and returns their mean loss as a scalar. The default
            takes traces and labels, and is the cross-entropy of `module(traces)`.
        epochs: The largest number of passes over `data`.
        lr: The learning rate, at its peak if there is a schedule.
        weight_decay: AdamW's decoupled weight decay.
        patience: Stop after this many epochs without a lower validation loss. None never stops.
        batch_size: The default is 128. With few rows it is smaller, down to 8, so that an epoch
            still has 32 steps.
        schedule: "constant", "cosine" (down to 1%, epoch by epoch) or "one-cycle".
        perturb: Applied to the first tensor of each training batch, and never in validation.
        checkpoints: A folder. With it, a training that was stopped resumes after its last epoch.

    Returns:
        The validation loss of the weights that the module is left with.
    """
    if isinstance(data, Tensor) or isinstance(validation, Tensor):
        raise TypeError("train takes several tensors, such as memory.a; put a single one in a list")
    data, validation = tuple(data), tuple(validation)
    correct: list[Tensor] = []

    def classification(traces: Tensor, labels: Tensor) -> Tensor:
        logits = module(traces)
        if module.training:
            correct.append(logits.argmax(-1) == labels)
        return cross_entropy(logits, labels)

    loss = _with_mixed_precision(loss or classification, module)
    rows, device = len(data[0]), data[0].device
    steps = math.ceil(rows / (batch_size or min(128, max(8, rows // 32))))
    optimiser = AdamW((w for w in module.parameters() if w.requires_grad), lr, weight_decay)
    state = _TrainingState(module, optimiser, checkpoints)
    module.zero_grad()

    for epoch in range(len(state.losses) + 1, epochs + 1):
        if patience is not None and state.epochs_since_best >= max(1, patience):
            break
        module.train()
        losses = []
        # Batches of nearly equal size: a last one of a single row would break batch norm.
        batches = torch.randperm(rows, device="cpu").to(device).tensor_split(steps)
        for step, batch in enumerate(batches):
            inputs, *others = (tensor[batch] for tensor in data)
            value = loss(perturb(inputs) if perturb else inputs, *others)
            torch.autograd.backward(value)
            optimiser.step(rates_at(schedule, (epoch - 1) * steps + step, epochs, steps))
            losses.append(value.detach())
            if step % 32 == 31:
                progress.report((epoch - 1 + step / steps) / epochs)

        train_loss, val_loss = _mean(losses, batches), _validate(module, loss, validation)
        if not math.isfinite(train_loss + val_loss):
            raise FloatingPointError(f"the loss is NaN or infinite in epoch {epoch}, at lr={lr}")
        row = {"epoch": epoch, "train_loss": train_loss, "val_loss": val_loss}
        if correct:  # measured during training: with dropout and noise on, and weights changing
            row["train_accuracy"] = int(torch.cat(correct).sum()) / rows
            correct.clear()
        state.end_epoch(val_loss)
        progress.report(epoch / epochs, **row)

    module.eval()
    if patience is None:
        return state.losses[-1]
    module.load_state_dict(state.best)
    return min(state.losses)


class _TrainingState:
    """The validation losses and the best weights so far, resumed from any checkpoint."""

    def __init__(self, module: nn.Module, optimiser: AdamW, checkpoints: Path | None) -> None:
        self._module, self._optimiser, self._checkpoints = module, optimiser, checkpoints
        self.best = copy.deepcopy(module.state_dict())
        self.losses: list[float] = resume(checkpoints, self._tensors()) or []  # on validation

    @property
    def epochs_since_best(self) -> int:
        return len(self.losses) - 1 - self.losses.index(min(self.losses)) if self.losses else 0

    def end_epoch(self, loss: float) -> None:
        """Record an epoch's validation loss, keep the weights if best, and save a checkpoint."""
        self.losses.append(loss)
        if not self.epochs_since_best:
            self.best = copy.deepcopy(self._module.state_dict())
        if self._checkpoints:
            save_checkpoint(self._checkpoints, self._tensors(), self.losses)

    def _tensors(self) -> dict[str, Tensor]:
        """Return the tensors of a checkpoint, which `resume` fills in place."""
        best = {f"best {name}": tensor for name, tensor in self.best.items()}
        return self._module.state_dict() | best | self._optimiser.tensors


def _with_mixed_precision(loss: Callable[..., Tensor], module: nn.Module) -> Callable[..., Tensor]:
    """Wrap `loss` in mixed precision if the module has convolutions.

    Those gain from it, while small dense layers would only pay for the casts.
    """
    if not any(isinstance(layer, nn.Conv2d) for layer in module.modules()):
        return loss

    def mixed(*batch: Tensor) -> Tensor:
        with mixed_precision(batch[0].device):
            return loss(*batch)

    return mixed


@torch.no_grad()
def _validate(module: nn.Module, loss: Callable[..., Tensor], data: tuple[Tensor, ...]) -> float:
    """Put the module in eval mode, and return its mean loss on `data`."""
    module.eval()
    parts = [torch.split(tensor, _VALIDATION_BATCH) for tensor in data]
    return _mean([loss(*batch) for batch in zip(*parts, strict=True)], parts[0])


def _mean(losses: list[Tensor], batches: Sequence[Tensor]) -> float:
    """Return the mean over rows, given each batch's mean. Only this waits for the device."""
    return fmean(torch.stack(losses).flatten().tolist(), [len(batch) for batch in batches])
