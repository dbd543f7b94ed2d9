"""Brings a method into being on its learner's side: new for `fit`, or with what it has learned."""

from pathlib import Path

from safetensors.torch import load_file

from consolibench.core.hashing import derive_seed
from consolibench.family.contract import Learner
from consolibench.language.contract import NUMBER
from consolibench.language.phases.phase_one import PhaseOne
from consolibench.language.plan import RunSetup
from consolibench.language.state.attributes import Changes

CHANGES = "changed attributes"  # the name of the encoded `Changes`, beside those of `state()`


class MethodLoader:
    """Creates a method, sets it up and loads it, with the same random draws each time.

    Attributes:
        has_drawn: Whether any of that has drawn a random number.
    """

    def __init__(self, setup: RunSetup, learner: Learner) -> None:
        self.setup, self.learner = setup, learner
        self.phase_one = PhaseOne(setup.phase_one, setup.protocol)
        self._create()
        created = self._generator_states()
        self._seed()
        self._seeded = self._generator_states()
        self.has_drawn = created != self._seeded

    def import_anew(self) -> None:
        """Create the method again from its files, with new globals and class attributes."""
        self.learner.reset()
        self._create()

    def set_up(self) -> None:
        """Return the method to how it was created, and call its `setup`."""
        self.learner.restore()
        self._seed()
        self.learner.call("setup", self.phase_one.facts.layout)
        self.learner.call("to", self.setup.protocol.device)

    def load(self, path: Path) -> int:
        """Set the method up and load what it has learned. Return how many numbers that is.

        From then on `restore` returns to this state, so only `import_anew` may follow.
        """
        device, learner, state = self.setup.protocol.device, self.learner, load_file(path)
        changes = state.pop(CHANGES, None)  # a fit that an earlier version cached has none
        # Plain numbers stay on the CPU, since MPS has no float64.
        tensors = {name: x.to(device) for name, x in state.items() if not name.startswith(NUMBER)}
        numbers = sum(tensor.numel() for tensor in tensors.values())
        self.set_up()
        before = learner.call("_fingerprints")
        learner.call("load", state | tensors)
        if changes is not None:
            learner.call("_apply_changes", changes, before, device)
            numbers += Changes.decoded(changes, "cpu").numbers
        self.has_drawn |= self._generator_states() != self._seeded
        learner.snapshot()
        return numbers

    def _create(self) -> None:
        self._seed()
        self.learner.snapshot()  # this creates the method, which may draw

    def _seed(self) -> None:
        self.learner.seed(derive_seed(self.setup.seed, "method"))

    def _generator_states(self) -> str:
        return str(self.learner.call("_generator_states", self.setup.protocol.device))
