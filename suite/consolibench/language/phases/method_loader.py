"""Brings a method into being on its learner's side: new for `fit`, or with what it has learned."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor

from consolibench.core.errors import MethodError
from consolibench.core.hashing import derive_seed
from consolibench.family.contract import Learner
from consolibench.language.cache.rewrites import Layout
from consolibench.language.contract import NUMBER
from consolibench.language.state.attributes import Changes
from consolibench.language.training.lesson import Lesson

CHANGES = "changed attributes"  # the name of the encoded `Changes`, beside those of `state()`

_ROUNDING = 1e-5  # of a loss
_NOT_SAVED = (
    "fit left what it learned on the class or in a global, which is not saved; make it an "
    "attribute of self in setup"
)
_NO_FILES = (
    "was written by an earlier call of the method, and nothing may pass between calls but the "
    "cache and its `carry`; if it is fixed data, make it outside of a run"
)

Tensors = dict[str, Tensor]


class MethodLoader:
    """Creates a method, sets it up, and fits or loads it, with the same random draws each time.

    Attributes:
        has_drawn: Whether creating it, setting it up or loading it has drawn a random number.
    """

    def __init__(self, learner: Learner, layout: Layout, device: str, seed: int) -> None:
        self.learner, self._layout, self._device = learner, layout, device
        self._own_seed = derive_seed(seed, "method")
        self._create()
        created = self._generator_states()
        self.seed(self._own_seed)
        self.has_drawn = created != self._seeded

    def import_anew(self) -> None:
        """Create the method again from its files, with new globals and class attributes."""
        self.learner.reset()
        self._create()

    def fit(self, lesson: Lesson) -> tuple[Tensors | None, Tensors]:
        """Set the method up and fit it. Return any weights for the backbone, and its own state."""
        self._set_up()
        before = self.learner.call("_fingerprints")
        weights = self.learner.call("fit", lesson)
        state = _checked_tensors(self.learner.call("state"), "state")
        state[CHANGES] = self.learner.call("_changes_since", before, list(state))
        return None if weights is None else _checked_tensors(weights, "fit"), state

    def load(self, state: Tensors) -> int:
        """Set the method up and hand it the `state` from `fit`. Return how many numbers that is.

        From then on `restore` returns to this state, so only `import_anew` may follow.
        """
        device, learner = self._device, self.learner
        learner.guard_files(_NO_FILES)
        changes = state.pop(CHANGES, None)  # a fit that an earlier version cached has none
        # Plain numbers stay on the CPU, since MPS has no float64.
        tensors = {name: x.to(device) for name, x in state.items() if not name.startswith(NUMBER)}
        numbers = sum(tensor.numel() for tensor in tensors.values())
        self._set_up()
        before = learner.call("_fingerprints")
        learner.call("load", state | tensors)
        if changes is not None:
            learner.call("_apply_changes", changes, before, device)
            numbers += Changes.decoded(changes, "cpu").numbers
        self.has_drawn |= self.is_ahead_of_its_seed()
        learner.snapshot()
        return numbers

    def seed(self, seed: int) -> None:
        """Seed the generators on the method's side."""
        self.learner.seed(seed)
        self._seeded = self._generator_states()

    def is_ahead_of_its_seed(self) -> bool:
        """Return whether the method has drawn a random number since it was last seeded here."""
        return self._generator_states() != self._seeded

    def _create(self) -> None:
        self.learner.seed(self._own_seed)
        self.learner.snapshot()  # this creates the method, which may draw

    def _set_up(self) -> None:
        """Return the method to how it was created, and call its `setup`."""
        self.learner.restore()
        self.seed(self._own_seed)
        self.learner.call("setup", self._layout)
        self.learner.call("to", self._device)

    def _generator_states(self) -> str:
        return str(self.learner.call("_generator_states", self._device))


def require_all_saved(loss: Callable[[], float], restart: Callable[[], None]) -> None:
    """Fail if a method, which has just been fitted, has another `loss` once it is imported anew."""

    def loss_after_a_restart() -> float:
        restart()
        try:
            return loss()
        except MethodError as error:
            raise MethodError(f"{_NOT_SAVED} (without it, {error})") from error

    agree = partial(math.isclose, rel_tol=_ROUNDING)
    fitted, restarted = loss(), loss_after_a_restart()
    # A method that draws from a generator of its own may never give the same loss twice.
    if not agree(fitted, restarted) and agree(restarted, loss_after_a_restart()):
        raise MethodError(_NOT_SAVED)


def _checked_tensors(returned: object, source: str) -> Tensors:
    """Check that the method's function `source` returned tensors by name, and copy them to save."""
    if not (
        isinstance(returned, Mapping) and all(isinstance(v, Tensor) for v in returned.values())
    ):
        raise MethodError(f"{source} should return tensors by name, not {type(returned).__name__}")
    for name, tensor in returned.items():
        if tensor.isnan().any():
            raise MethodError(f"{source} returned NaN in {name}")
    return {
        str(name): tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in returned.items()
    }
