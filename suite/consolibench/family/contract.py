"""The base class of all methods, and the interface through which a harness calls one."""

import copy
import typing
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from consolibench.core.opened_files import Stamp
    from consolibench.records.record import Cost


class Method:
    """The base class of every family's methods.

    The harness uses `snapshot` and `restore` to undo whatever a test has changed.

    Attributes:
        scored_in_training_mode: Whether its torch modules stay in the mode that it left them in.
            By default they are put into evaluation mode before a test, which turns dropout off.
    """

    scored_in_training_mode = False

    def snapshot(self) -> object:
        """Copy all that the method has learned.

        Override this and `restore` if a deep copy of the attributes is too costly or impossible.

        Returns:
            Any object that `restore` accepts. By default, a deep copy of the instance's attributes.
        """
        return copy.deepcopy(vars(self))

    def restore(self, snapshot: Any) -> None:
        """Return the method to an earlier state.

        Args:
            snapshot: What `snapshot` returned. It may be restored again, so leave it unchanged.
        """
        vars(self).clear()
        vars(self).update(copy.deepcopy(snapshot))

    def _enter_evaluation_mode(self) -> None:
        """Prepare the method's modules for a test. The harness calls this by name."""
        from consolibench.family.modules import modules_of  # it loads torch

        if not self.scored_in_training_mode:
            for module in modules_of(self):
                module.eval()


class Learner(typing.Protocol):
    """The harness's handle on a method, which may run in this process or in another.

    Whatever goes wrong on the method's side is raised as a `MethodError`.
    """

    def call(self, name: str, /, *arguments: object) -> Any:
        """Call the method's function of that name, with tensors and plain data."""

    def delegate(self, function: str, /, *arguments: object) -> Any:
        """Run the suite's "module:function" on the method's side, as `function(learner, …)`.

        It saves the round trips of many small calls. But the method could read the arguments and
        forge the reply, so nothing that is ranked may go this way.
        """

    def place(self, device: str) -> None:
        """Set the device on which arguments arrive and new tensors are made. Call this first."""

    def seed(self, seed: int) -> None:
        """Seed the global generators of torch, NumPy and Python on the method's side."""

    def snapshot(self) -> None:
        """Keep the method's present state on its side."""

    def restore(self) -> None:
        """Return the method to the last snapshot."""

    def reset(self) -> None:
        """Start again with a new instance of the method, from its files imported anew.

        If the family `forgets_on_reset`, this ends the method's process too.
        """

    def opened_files(self) -> "dict[str, Stamp]":
        """Return the user's files that the method has read: see `core.opened_files`."""

    def guard_files(self, reason: str) -> None:
        """From now on, refuse the method a file that it wrote before a `reset`, or in another run.

        `reason` follows the file's path in the error.
        """

    def spent(self) -> "Cost":
        """Return the method's cost so far in other processes, which this one cannot measure."""


T = TypeVar("T", bound=type)

PORTABLE: dict[str, type] = {}


def portable(cls: T) -> T:
    """Mark a dataclass or a torch module as one that may be sent between harness and method.

    A dataclass is sent as its fields. A module is sent as its weights and its `config`, the
    arguments that rebuild it. No other class is ever constructed from a message.
    """
    PORTABLE[f"{cls.__module__}:{cls.__qualname__}"] = cls
    return cls
