"""Divides a user's examples into training and test, so that nothing of the test is trained on.

Examples are known here by a key, which is equal for those that must stay on one side: the copies
of an image, or the questions on one document.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from consolibench.family.data import warn

Hash = TypeVar("Hash", str, bytes)


def tested_split(splits: Collection[str | None]) -> str:
    """Return the split that is tested on. Validation stands in for a missing test split."""
    return "test" if "test" in splits else "validation"


def hold_out(hashes: Iterable[Hash], share: float, *, at_least: int = 0) -> set[Hash]:
    """Choose a `share` of the different `hashes` for the test, whatever their order.

    One is left for training, unless `at_least` needs it.
    """
    different = sorted(set(hashes))
    count = min(round(share * len(different)), len(different) - 1)
    return set(different[: max(at_least, count)])


def training_rows(
    keys: Sequence[Hashable], is_test: Sequence[bool], place: Path | str, overlap: str
) -> list[int]:
    """Return the rows that are not in the test, and whose key is not there either.

    The rows that are left out for their key are counted in a warning. `overlap` describes them
    there, as in "examples are in the test too".
    """
    tested = {key for key, test in zip(keys, is_test, strict=True) if test}
    rows = [row for row, key in enumerate(keys) if key not in tested]
    if left_out := len(keys) - sum(is_test) - len(rows):
        warn(f"In {place}, {left_out:,} {overlap}, so they are left out of training.")
    return rows
