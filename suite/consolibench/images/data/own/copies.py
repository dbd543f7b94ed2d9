"""Leaves out the copies among a user's examples.

The training split is divided again and again: into validation, into the halves A and B, into days,
and by the methods themselves. With one row for each input, no division can part a row from a copy.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from consolibench.core.errors import UsageError
from consolibench.family.data import warn
from consolibench.family.splits import training_rows
from consolibench.images.data.schemas import MIN_ROWS


def distinct_rows(
    inputs: NDArray[Any], classes: Sequence[str], is_test: Sequence[bool], root: Path
) -> list[int]:
    """Return one row for each different input, in the files' order.

    An input that is in both splits stays in the test split. Where the copies of an input differ in
    their class, the input's hash draws one of them. So a class is kept as often as it was given,
    whatever the order of the rows.
    """
    hashes = [hashlib.sha256(row.tobytes()).digest() for row in inputs]
    rows = training_rows(hashes, is_test, root, "examples are in the test split too")
    if not rows:
        raise UsageError(f"All examples of {root} are in the test split too; divide them anew.")
    rows += [row for row, test in enumerate(is_test) if test]
    copies = defaultdict(list)
    for row in sorted(rows, key=classes.__getitem__):
        copies[hashes[row]].append(row)
    if len(copies) < min(len(inputs), 2 * MIN_ROWS):
        raise UsageError(
            f"{root} has only {len(copies)} different examples in {len(inputs):,}, and each split "
            f"needs at least {MIN_ROWS}; check how it was saved, or add more."
        )
    if repeats := len(rows) - len(copies):
        warn(f"In {root}, {repeats:,} examples repeat another, so they are left out.")
    if disputed := sum(classes[same[0]] != classes[same[-1]] for same in copies.values()):
        warn(f"In {root}, {disputed:,} inputs are given several classes; one is drawn for each.")
    return sorted(same[int.from_bytes(key) % len(same)] for key, same in copies.items())
