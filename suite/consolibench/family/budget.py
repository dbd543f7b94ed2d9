"""A budget: the parameter of a task that limits how much a method may keep.

A family declares one as `Family.budget`. Its protocols usually sweep it, and the boards then have a
column for each value. A method that cannot work within a budget raises `CannotFitError`, and its
run is recorded as declined.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from consolibench.family.plan import Request
from consolibench.records.record import Run, run_id

BUDGET = "budget"  # `--set task.budget=…` names any family's budget
MAX_BYTES = 1 << 31

_BYTE_UNITS = {
    "GiB": 2**30,
    "GB": 10**9,
    "MiB": 2**20,
    "MB": 10**6,
    "KiB": 2**10,
    "kB": 10**3,
    "B": 1,
}
_WITH_A_UNIT = re.compile(r"(\d+(?:\.\d+)?) *([a-zA-Z]+)")
_FRACTION = re.compile(r"(\d+) */ *(\d+)")


def _parse_bytes(given: object) -> object:
    """Turn a text with a unit, such as "8 KiB", into bytes, and "none" into None."""
    if not isinstance(given, str):
        return given
    text = given.strip()
    if text.lower() == "none":
        return None
    if _FRACTION.fullmatch(text):
        raise ValueError(f"{given!r} is a share, and this budget is in bytes, such as 32KiB")
    match = _WITH_A_UNIT.fullmatch(text)
    if not match:
        return given
    for unit, size in _BYTE_UNITS.items():
        if unit.lower() == match[2].lower():
            return int(Decimal(match[1]) * size)
    raise ValueError(f"{given!r} has an unknown unit; use B, kB, MB, GB, KiB, MiB or GiB")


def _parse_share(given: object) -> object:
    """Turn a fraction, such as "1/8", into a number."""
    if not isinstance(given, str):
        return given
    if _WITH_A_UNIT.fullmatch(given.strip()):
        raise ValueError(f"{given!r} has a unit, and this budget is a share, such as 1/8")
    match = _FRACTION.fullmatch(given.strip())
    return int(match[1]) / int(match[2]) if match and int(match[2]) else given


# The types of a budget's field in a task's `params`. None means that there is no budget.
Bytes = Annotated[Annotated[int, Field(ge=1, le=MAX_BYTES)] | None, BeforeValidator(_parse_bytes)]
Share = Annotated[Annotated[float, Field(gt=0, le=1)] | None, BeforeValidator(_parse_share)]


def format_bytes(count: int) -> str:
    """Write a number of bytes in the largest unit that divides it, as in "32 KiB"."""
    unit = next(unit for unit, size in _BYTE_UNITS.items() if count % size == 0)
    return f"{count // _BYTE_UNITS[unit]} {unit}"


def format_share(share: float) -> str:
    """Write a share as "1/8" if it is such a fraction, and else as a decimal number.

    A short fraction that is rounded up to three decimals counts, so 0.334 is "1/3".
    """
    n = round(1 / share)
    is_rounded_up = n < 10 and share == math.ceil(1000 / n) / 1000
    is_fraction = n > 1 and (is_rounded_up or math.isclose(share, 1 / n))
    return f"1/{n}" if is_fraction else f"{share:g}"


@dataclass(frozen=True)
class Budget:
    """How a family's tasks state their budget.

    Attributes:
        parameter: The field of the task's `params`, whose type is `Bytes` or `Share`.
        format: Writes a value with its unit: `format_bytes` or `format_share`.
        meaning: What a figure writes on the axis of budgets.
        is_exempt: Takes a method's declarations, and returns whether it is a reference that has no
            limit.
    """

    parameter: str
    format: Callable[[Any], str]
    meaning: str
    is_exempt: Callable[[Mapping[str, Any]], bool]

    def of(self, run: Run) -> Any:
        """Return the budget of a run, or None if it has none, or the task's file fixes it."""
        return run.task_params.get(self.parameter)

    def limit(self, request: Request) -> Any:
        """Return the budget that the harness must enforce, or None if the method has no limit."""
        if self.is_exempt(request.declarations):
            return None
        return getattr(request.task.params, self.parameter)

    def id_at_any_budget(self, run: Run) -> str:
        """Return a key that runs share if they differ only in their budget.

        A harness can use it to cache what does not depend on the budget, such as the scores of an
        exempt method.
        """
        others = {name: value for name, value in run.task_params.items() if name != self.parameter}
        return run_id(run.model_copy(update={"task_params": others}))

    def as_swept(self, given: object, swept: Sequence[Any]) -> object:
        """Return the swept value that a board heads with the text `given`, or else `given`.

        So "1/3" names the 0.334 of a task that sweeps it, and not a further budget.
        """
        for value in swept:
            if value and str(given).replace(" ", "") == self.format(value):
                return value
        return given
