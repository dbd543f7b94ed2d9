"""The checkpoint of one call of `Lesson.train`, from which it ends as if it had not stopped."""

import logging
import random
import time
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor, nn

from consolibench.core.checkpoints import resume, save_checkpoint
from consolibench.language.state.attributes import Attributes, Changes
from consolibench.language.state.plain_data import decode, encode

log = logging.getLogger(__name__)

Rows = list[dict[str, float]]

_GENERATORS = torch.Generator, np.random.Generator, np.random.RandomState, random.Random


class TrainingCheckpoint:
    """Saves the weights, the optimiser, the generators and whatever else training has changed.

    Args:
        folder: Where to keep it.
        tensors: The optimiser's tensors by name, with the trained weights.
        trained: Those weights, as the method holds them.
        hook: The function that training calls. Its method's attributes are saved.
        backbone: The model, whose buffers are saved.
    """

    def __init__(
        self,
        folder: Path,
        tensors: Mapping[str, Tensor],
        trained: list[Tensor],
        hook: object,
        backbone: nn.Module,
    ) -> None:
        self._folder, self._tensors, self._backbone = folder, tensors, backbone
        self._root = SimpleNamespace(hook=hook)
        self._weights = [*trained, *backbone.parameters()]
        self._before = self._attributes().fingerprints()
        self._last = time.monotonic()

    def resume(self, device: str) -> tuple[int, Rows]:
        """Restore the last checkpoint, if any. Return how many updates are done, and their rows."""
        if not (progress := resume(self._folder, self._tensors)):
            return 0, []
        done, rows, size = progress
        rest = torch.empty(size, dtype=torch.uint8, device="cpu")
        resume(self._folder, {"rest": rest})
        changes, buffers, python_state, numpy_state = decode(rest, device)
        self._attributes().apply(Changes(**changes))
        self._backbone.load_state_dict(buffers, strict=False)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        return done, rows

    def save_every(self, seconds: float, done: int, rows: Rows) -> None:
        """Save a checkpoint if so much time has passed since the last.

        If training changes something that cannot be saved, nothing is, and so it would start anew.
        """
        if time.monotonic() - self._last < seconds:
            return
        attributes = self._attributes()
        changes = attributes.changes_since(self._before)
        generators = [path for path, x in attributes.values.items() if isinstance(x, _GENERATORS)]
        if unsaved := [*changes.unsaved, *generators]:
            name = unsaved[0].rpartition(".")[2]
            log.warning("This training has no checkpoint, since `%s` cannot be saved.", name)
        else:
            generator_states = random.getstate(), np.random.get_state()
            rest = encode([vars(changes), self._buffers(), *generator_states])
            save_checkpoint(self._folder, {**self._tensors, "rest": rest}, [done, rows, len(rest)])
        self._last = time.monotonic()

    def _attributes(self) -> Attributes:
        return Attributes(self._root, self._weights)

    def _buffers(self) -> dict[str, Tensor]:
        state = self._backbone.state_dict()
        return {name: buffer for name, buffer in self._backbone.named_buffers() if name in state}
