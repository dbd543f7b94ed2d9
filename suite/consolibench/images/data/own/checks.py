"""Refuses data that can be read, but whose values would give a misleading score.

Where such values may be meant, the error names the key of the task file that says so.
"""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from consolibench.core.errors import UsageError
from consolibench.family.own_data import short_list
from consolibench.images.data.formats import Split
from consolibench.images.data.own.parts import listed
from consolibench.images.data.schemas import MIN_ROWS, OwnImages, OwnTraces

_DARK = 64  # of 255: the brightest pixel of 14-bit data in a 16-bit file
_MIN_SPREAD, _MAX_SIZE = 0.01, 100  # of traces; methods' step sizes and noise are set for about 1
_MIN_STEPS = 10  # of a column that counts with ties; with fewer, it may be sorted by chance


def check_splits(splits: dict[str, Split], root: Path, *, is_held_out: bool) -> None:
    """Check "train" and "test". `is_held_out` says that the test split was taken from the rest."""
    for name, (_, labels) in splits.items():
        where = f"The {name} split of {root}"
        if len(labels) < MIN_ROWS:
            fix = "change `test_share:` or add more" if is_held_out else "add more"
            raise UsageError(
                f"{where} has {len(labels)} different examples, and needs at least {MIN_ROWS}; "
                f"{fix}."
            )
        if len(np.unique(labels)) == 1:
            raise UsageError(f"{where} has one class alone; shuffle the rows before dividing them.")


def check_brightness(
    pixels: NDArray[np.uint8], is_test: NDArray[np.bool_], data: OwnImages, root: Path
) -> None:
    """Refuse images that are nearly black, unless `white` is given and fits both splits."""
    brightest = pixels.max(axis=(1, 2, 3))
    peaks = [np.median(brightest[rows]) for rows in (~is_test, is_test) if rows.any()]
    if min(peaks) > _DARK:
        return
    if max(peaks) > max(_DARK, 4 * min(peaks)):
        raise UsageError(
            f"A typical image of {root} reaches {peaks[0]:g} of 255 in the training split, and "
            f"{peaks[1]:g} in the test split; save both on one scale."
        )
    if data.white is None:
        raise UsageError(
            f"The images of {root} are nearly black: a typical one reaches {min(peaks):g} of 255; "
            "give the value of a white pixel as `white:` under `data:`, such as 4095 for 12 bits, "
            "or the largest that the files can hold if they are meant to be dark."
        )


def check_columns(
    traces: Split, sources: NDArray[np.int64], names: Sequence[str], data: OwnTraces, root: Path
) -> None:
    """Refuse columns that may tell the class without being features, unless they are kept.

    Args:
        traces: All examples, in the order of their files.
        sources: For each row, a number for its file and split, which may count its rows anew.
        names: Of the columns.
        data: The task's description of the data.
        root: Its file or folder, for the error.
    """
    inputs, labels = traces
    first_of_class = inputs[np.unique(labels, return_index=True)[1]]
    codes_class = (first_of_class[labels] == inputs).all(0) & (inputs != inputs[0]).any(0)
    longest_source = inputs[sources == np.bincount(sources).argmax()]
    numbers_rows = _counts(inputs) | _counts(longest_source)
    kept = listed(data.keep, names)
    signs = {"has one value for each class": codes_class, "seems to number the rows": numbers_rows}
    for sign, is_suspect in signs.items():
        if suspects := [name for name in compress(names, is_suspect) if name not in kept]:
            subject = suspects[0] if len(suspects) == 1 else f"each of {short_list(suspects, 50)}"
            raise UsageError(
                f"In {root}, {subject} {sign}, which may give the class away; list it under "
                "`data:` as `ignore:`, or as `keep:` if it is a true feature."
            )


def check_scale(train: NDArray[Any], root: Path) -> None:
    """Refuse traces (rows, latent) that are so small or large that a learner would not train."""
    spread = train.std(0, dtype=np.float64).max()
    size = np.abs(train).mean(0, dtype=np.float64).max()
    if spread < _MIN_SPREAD or size > _MAX_SIZE:
        raise UsageError(
            f"The columns of {root} have sizes up to {size:.2g} and deviations up to {spread:.2g}, "
            "and methods expect about 1; write `standardise: true` under `data:`, or "
            "`standardise: false` to use them as they are."
        )


def _counts(table: NDArray[Any]) -> Any:
    """Return for each column whether it is sorted, or holds whole numbers that never repeat."""
    if len(table) < MIN_ROWS:
        return np.zeros(table.shape[1], bool)
    rises, falls = (table[1:] > table[:-1]).sum(0), (table[1:] < table[:-1]).sum(0)
    is_sorted = (np.minimum(rises, falls) == 0) & (rises + falls >= _MIN_STEPS)
    never_repeats = np.diff(np.sort(table, axis=0), axis=0).all(0)
    return is_sorted | (never_repeats & (table % 1 == 0).all(0))
