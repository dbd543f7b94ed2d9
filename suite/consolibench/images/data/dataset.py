"""A data set in the cache: decoded once, put in a canonical order, and fingerprinted.

The canonical order is that of the examples' hashes. It is the same for every copy, and it makes
any slice of a split a random sample.
"""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.core.hashing import DIGEST_LENGTH
from consolibench.core.workspace import Workspace
from consolibench.family.data import DataSource, Decoded, stamp, warn, warn_of_altered_copy
from consolibench.images.data.formats import Split, read_digits, row_hashes
from consolibench.images.data.own.assemble import read_own
from consolibench.images.data.own.files import find_files
from consolibench.images.data.published import download, find_copy, origin
from consolibench.images.data.schemas import MIN_ROWS, Own, OwnImagesInDetail, Published, Rows

log = logging.getLogger(__name__)

# Raise one when the same files would be read differently. Published data is then fetched again.
_PUBLISHED_REVISION, _OWN_REVISION = 1, 3
_FEW_TO_VALIDATE = 10


@dataclass(frozen=True)
class Dataset:
    """Decoded examples in the cache. Every faithful copy of a data set gives the same one."""

    folder: Path

    @property
    def fingerprint(self) -> str:
        """A hash of all inputs and labels."""
        return self.folder.name

    @property
    def rows(self) -> Rows:
        """The size of each split."""
        return Rows(train=len(self.split("train").labels), test=len(self.split("test").labels))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one example: (height, width, channels), or (latent,) for traces."""
        return self.split("train").inputs.shape[1:]

    def classes(self, data: Published | Own) -> int:
        """Return the number of classes. A user's classes are numbered without gaps when read."""
        if isinstance(data, Published):
            return data.classes
        return int(self.split("train").labels.max()) + 1

    def split(self, name: str) -> Split:
        """Return the split "train" or "test", memory-mapped and in the canonical order."""
        return Split(
            *(np.load(self.folder / f"{name}-{part}.npy", mmap_mode="r") for part in Split._fields)
        )

    def difference(self, data: Published | Own) -> str | None:
        """Say how this copy differs from the one in the task file, or return None."""
        if isinstance(data, Own):
            return None
        if data.rows and self.rows != data.rows:
            return (
                f"{self.rows.train:,} + {self.rows.test:,} images, "
                f"not {data.rows.train:,} + {data.rows.test:,}"
            )
        if data.fingerprint not in (None, self.fingerprint):
            return f"fingerprint {self.fingerprint}, not {data.fingerprint}"
        return None


class Partition:
    """The fixed division of `rows` training examples, which are in a random order.

    Each of the last two parts has `size` rows, by default 5%.

    Attributes:
        pool: What the encoder and the methods are trained on.
        validation: For early stopping, and for whatever else a method wants to choose.
        held_out: What no method learns from, on which `val_accuracy` is measured.
    """

    def __init__(self, rows: int, size: int | None = None) -> None:
        size = size or rows // 20
        self.pool = slice(0, rows - 2 * size)
        self.validation = slice(rows - 2 * size, rows - size)
        self.held_out = slice(rows - size, rows)


def find_source(data: Published | Own, workspace: Workspace) -> DataSource:
    """Find where the data can be read from, without reading it. A local copy is preferred."""
    files: list[Path] = []
    read: Callable[[], dict[str, Split]]
    if isinstance(data, Own):
        main, test = find_files(data, workspace)
        place, read = str(main.root), partial(read_own, data, main, test)
        files = main.files + test.files if test else main.files
    elif data.format == "digits":
        place, read = "scikit-learn", read_digits
    elif copy := find_copy(data, workspace.existing_data_dirs()):
        place, read, files = str(copy.folder), copy.read, copy.paths
    else:
        place, read = origin(data) or "nowhere", partial(download, data, workspace)

    def decode() -> Decoded:
        if files:  # a download announces itself
            log.info("Reading %s", data.name if isinstance(data, Published) else place)
        splits = read()
        for name, split in splits.items():
            if isinstance(data, Published) and (problem := _mismatch(split, data)):
                raise UsageError(
                    f"The {name} split in {place} is not that of {data.name}: {problem}; "
                    "replace it with a fresh copy, or correct the task file."
                )
        rows = len(splits["train"].labels)
        if (few := rows - Partition(rows).held_out.start) < _FEW_TO_VALIDATE:
            warn(
                f"Of {rows} training examples only {few} validate, so early stopping and the "
                "choice among settings rest on chance."
            )
        return Decoded(_sort_and_fingerprint(splits), partial(_save, splits))

    options = data.model_dump(mode="json", exclude={"name", "rows", "fingerprint", "licence"})
    options |= {"in detail": True} if isinstance(data, OwnImagesInDetail) else {}
    revision = _OWN_REVISION if isinstance(data, Own) else _PUBLISHED_REVISION
    key = [revision, options, stamp(files)]
    return DataSource(place, decode, "data", key, workspace, is_own=isinstance(data, Own))


def load(data: Published | Own, workspace: Workspace, *, again: bool = False) -> Dataset:
    """Return the data set, decoding it into the cache if it is not there or is wanted `again`.

    An altered copy of a published data set gets a warning. A copy of another one is an error.
    """
    source = find_source(data, workspace)
    dataset = Dataset(source.load(again=again))
    if isinstance(data, Published) and (difference := dataset.difference(data)):
        tasks = map(lookup.bundled_task, lookup.task_files())
        bundled = (getattr(task, "data", None) for task in tasks)  # not every family has data
        names = {known.fingerprint: known.name for known in bundled if isinstance(known, Published)}
        if (found := names.get(dataset.fingerprint, data.name)) != data.name:
            raise UsageError(f"{source.place} holds {found}, not {data.name}; replace the files.")
        warn_of_altered_copy(data.name, source.place, difference)
    return dataset


def _mismatch(split: Split, data: Published) -> str | None:
    """Say why a split cannot belong to the published data set, or return None if it can."""
    pixels, labels = split
    if len(pixels) != len(labels):
        return f"it has {len(pixels):,} images but {len(labels):,} labels"
    if len(labels) < MIN_ROWS:
        return f"it has {len(labels)} images, and a split needs at least {MIN_ROWS}"
    if pixels.shape[1:] != data.shape or pixels.dtype != np.uint8:
        return f"its images are {pixels.dtype} {pixels.shape[1:]}, not uint8 {data.shape}"
    if labels.min() < 0 or labels.max() >= data.classes:
        return f"its labels run from {labels.min()} to {labels.max()}, not 0 to {data.classes - 1}"
    return None


def _sort_and_fingerprint(splits: dict[str, Split]) -> str:
    """Sort each of `splits` in place by its rows' hashes, and return a hash of them all."""
    whole = hashlib.sha256()
    for name in sorted(splits):
        inputs, labels = splits[name]
        hashes = row_hashes(splits[name])
        order = sorted(range(len(hashes)), key=hashes.__getitem__)
        splits[name] = Split(np.ascontiguousarray(inputs[order]), labels[order])
        whole.update(f"{name}{inputs.shape}".encode() + b"".join(sorted(hashes)))
    return whole.hexdigest()[:DIGEST_LENGTH]


def _save(splits: dict[str, Split], folder: Path) -> None:
    for name, split in splits.items():
        for part, array in split._asdict().items():
            np.save(folder / f"{name}-{part}.npy", array)
