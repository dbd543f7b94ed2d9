"""The checks of `bench check` that run a method. They replace the harness in an ordinary job."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, cast

from consolibench.core.errors import MethodError
from consolibench.core.lazy import resolve
from consolibench.family.contract import Learner
from consolibench.family.interface import Family
from consolibench.family.plan import Outcome

FAULTS = "faults.json"  # for the name of each check, what the method did wrong, or null
CONTRACT = "keeps the contract"  # the name of the first check


def run(family: Family, setup: object, learner: Learner) -> dict[int, Outcome]:
    """Run the harness twice to check the method. Return outcomes that hold only a `FAULTS` file.

    A method that breaks the contract fails as it would in any run, and is not checked further.
    """
    harness, watched = family.harness(), _ArgumentWatcher(learner)
    # A method that forgets gets copies of everything, which it may change.
    first = harness(setup, learner if family.forgets_on_reset else cast(Learner, watched))
    if error := next((outcome.error for outcome in first.values() if outcome.error), None):
        raise MethodError(error)
    learner.reset()
    second = harness(setup, learner)
    faults: dict[str, str | None] = {CONTRACT: None}
    if not family.forgets_on_reset:
        faults["does not modify its inputs"] = watched.fault
    if all(first[s].scores.without_times() == second[s].scores.without_times() for s in first):
        faults["repeats"] = None
        faults["ignores its batch"] = family.batch_check()(setup, learner, first)
    else:
        faults["repeats"] = (
            "two runs with one seed differ; draw from the generators that the harness seeds, not "
            "from one of your own or the clock, and keep no files"
        )
    return dict.fromkeys(first, Outcome(artefacts={FAULTS: json.dumps(faults).encode()}))


class _ArgumentWatcher:
    """Wraps a learner, and keeps as `fault` the first call that changes its arguments in place."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self.fault: str | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._learner, name)

    def delegate(self, function: str, /, *arguments: object) -> Any:
        return resolve(function)(self, *arguments)

    def call(self, name: str, /, *arguments: object) -> Any:
        function = "consolibench.execution.conformance:watched_call"
        reply, changed = self._learner.delegate(function, name, *arguments)
        if changed and not self.fault:
            self.fault = (
                f"{name} changes {changed!s:.100}; work on a copy, from `tensor.clone()` or "
                "`copy.deepcopy(module)`"
            )
        return reply


def watched_call(learner: Learner, name: str, *arguments: object) -> tuple[object, str | None]:
    """Call the method in its own process. Return its reply, and the first argument it changed."""

    def contents() -> Iterator[tuple[str, Any]]:
        for value in arguments:
            label = type(value).__name__.lower() if is_dataclass(value) else "its argument"
            yield from _tensors(value, label)

    before = [(where, tensor.detach().clone()) for where, tensor in contents()]
    reply = learner.call(name, *arguments)
    pairs = zip(before, contents(), strict=False)
    # NaN never equals itself, and the harness has its own message for it.
    changed = (at for (at, old), (_, new) in pairs if not old.nan_to_num().equal(new.nan_to_num()))
    return reply, next(changed, None)


def _tensors(value: object, where: str) -> Iterator[tuple[str, Any]]:
    """Yield each tensor inside `value`, after a name for it that extends `where`."""
    import torch

    if isinstance(value, torch.Tensor):
        yield where, value
    elif isinstance(value, torch.nn.Module):
        yield from ((where, tensor) for tensor in value.state_dict().values())
    elif is_dataclass(value):
        for field in fields(value):
            yield from _tensors(getattr(value, field.name), f"{where}.{field.name}")
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(item, where)
