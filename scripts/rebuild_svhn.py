"""Cuts SVHN's digits out of its training photographs, and holds out whole photographs as a test.

    python scripts/rebuild_svhn.py PHOTOGRAPHS BOXES.csv data/svhn

The boxes are those of SVHN's `digitStruct.mat`, in the columns name;label;top;left;height;width.
Neighbouring digits overlap, so a division by digit would show test pixels in training.
"""

import csv
import math
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
import typer
from numpy.typing import NDArray
from PIL import Image
from scipy.io import savemat

SIDE = 32
TEST_SHARE = 0.2

Pixels = NDArray[np.uint8]


def cut(photograph: Pixels, top: int, left: int, height: int, width: int) -> Pixels:
    """Return the square about a box, as far as it is in the photograph, at SVHN's size."""
    side = max(height, width)
    top, left = math.ceil(top - (side - height) / 2), math.ceil(left - (side - width) / 2)
    digit = photograph[max(top, 0) : top + side, max(left, 0) : left + side]
    for axis in (0, 1) if digit.shape[0] >= digit.shape[1] else (1, 0):
        resized = np.tensordot(_bicubic(digit.shape[axis]), digit, (1, axis)).swapaxes(0, axis)
        digit = np.floor(resized + 0.5).clip(0, 255).astype(np.uint8)
    return digit


@cache
def _bicubic(length: int) -> NDArray[np.float64]:
    """Return the matrix that resizes a line of pixels, with antialiasing and replicated edges."""
    stretch = max(length / SIDE, 1)
    centres = (np.arange(SIDE) + 0.5) * length / SIDE - 0.5
    places = np.arange(-math.ceil(2 * stretch), length + math.ceil(2 * stretch))
    x = np.abs(centres[:, None] - places) / stretch
    near, far = 1.5 * x**3 - 2.5 * x**2 + 1, -0.5 * x**3 + 2.5 * x**2 - 4 * x + 2
    weights = np.select([x <= 1, x <= 2], [near, far])
    weights /= weights.sum(1, keepdims=True)
    matrix: NDArray[np.float64] = weights @ np.eye(length)[places.clip(0, length - 1)]
    return matrix


def rebuild(photographs: Path, boxes: Path, out: Path) -> None:
    """Write train_32x32.mat and test_32x32.mat into `out`."""
    random = np.random.default_rng(0)
    splits: dict[str, list[tuple[Pixels, int]]] = {"train": [], "test": []}
    rows = csv.DictReader(boxes.read_text().splitlines(), delimiter=";")
    for name, digits in groupby(rows, lambda row: row["name"]):
        with Image.open(photographs / name) as picture:
            photograph = np.asarray(picture.convert("RGB"))
        split = splits["test" if random.random() < TEST_SHARE else "train"]
        for digit in digits:
            box = (int(digit[key]) for key in ("top", "left", "height", "width"))
            split.append((cut(photograph, *box), int(digit["label"])))
    out.mkdir(parents=True, exist_ok=True)
    for name, split in splits.items():
        pixels, labels = zip(*split, strict=True)
        content = {"X": np.stack(pixels, -1), "y": np.array(labels, np.uint8)[:, None]}
        savemat(out / f"{name}_32x32.mat", content)
        print(f"{name}: {len(split):,} digits")


if __name__ == "__main__":
    typer.run(rebuild)
