"""Readers for the formats that the image data sets are published in."""

import gzip
import hashlib
import io
import math
import pickle
import re
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from consolibench.core.errors import UsageError, one_line

T = TypeVar("T")


class Split(NamedTuple):
    """Examples, with a class for each."""

    inputs: NDArray[Any]  # uint8 images (rows, height, width, channels), or float32 traces
    labels: NDArray[np.int64]


@dataclass(frozen=True)
class Format:
    """How one format names its files, and how a split is read from them."""

    wanted: str  # the files that a copy needs, for messages
    patterns: dict[str, tuple[str, ...]]  # by split, a regular expression for each file
    read: Callable[[Sequence[Path], str], Split]
    sharded: bool = False  # whether several files that match one pattern are all needed

    def has(self, path: Path) -> bool:
        """Return whether a file is named as one of this format's."""
        patterns = (pattern for split in self.patterns.values() for pattern in split)
        return bool(re.fullmatch("|".join(patterns), path.name, re.I))

    def files(self, candidates: Sequence[Path], split: str) -> list[Path]:
        """Return a split's files among `candidates`, or an empty list if one is missing."""
        files = []
        for pattern in self.patterns[split]:
            found = [path for path in candidates if re.fullmatch(pattern, path.name, re.I)]
            if not found:
                return []
            shards = [path for path in found if path.parent == found[0].parent]
            files += shards if self.sharded else found[:1]
        return files


class ClassFolders(Format):
    """A format whose files are in a folder for each class, within one for each split."""

    def has(self, path: Path) -> bool:
        return path.parts[-3:][0].lower() in self.patterns and super().has(path)

    def files(self, candidates: Sequence[Path], split: str) -> list[Path]:
        return [
            path for path in candidates if path.parts[-3:][0].lower() == split and self.has(path)
        ]


def join(parts: Iterable[Split]) -> Split:
    """Concatenate the rows of several splits."""
    inputs, labels = zip(*parts, strict=True)
    return Split(np.concatenate(inputs), np.concatenate(labels))


def row_hashes(split: Split) -> list[bytes]:
    """Return a hash of each example together with its class."""
    rows = zip(*split, strict=True)
    return [hashlib.sha256(row.tobytes() + b"%d" % label).digest() for row, label in rows]


def read_digits() -> dict[str, Split]:
    """Read scikit-learn's 1,797 digits. With no official split, the last 500 are the test."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    pixels = np.rint(digits.images * 255 / 16).astype(np.uint8)[..., None]
    labels = digits.target.astype(np.int64)
    return {
        "train": Split(pixels[:-500], labels[:-500]),
        "test": Split(pixels[-500:], labels[-500:]),
    }


def decode_table(table: Any) -> Split:
    """Decode the images and labels of an Arrow table in the Hugging Face hub's layout."""
    from PIL import Image

    columns = {name.lower(): name for name in table.column_names}
    image = columns.get("image") or columns.get("img")
    label = columns.get("label") or columns.get("fine_label")  # CIFAR-100 has coarse ones too
    if image is None or label is None:
        raise ValueError(f"its columns are {', '.join(table.column_names)}, not image and label")
    opened = (Image.open(io.BytesIO(cell["bytes"])) for cell in table[image].to_pylist())
    pixels = np.stack([np.atleast_3d(np.asarray(picture)) for picture in opened])
    return Split(pixels, table[label].to_numpy().astype(np.int64, casting="safe"))


def parse_file(path: Path, parse: Callable[[Path], T]) -> T:
    """Return `parse(path)`. If that fails, raise a `UsageError` that names the file."""
    try:
        return parse(path)
    except UsageError:
        raise
    except Exception as error:  # each decoder has its own dozen ways of saying "corrupt"
        raise UsageError(
            f"Cannot read {path}, which is truncated, damaged or of another kind "
            f"({one_line(error)}); replace it with a fresh copy."
        ) from error


def _idx_array(path: Path, dimensions: int) -> NDArray[np.uint8]:
    raw = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    if raw[:4] != bytes([0, 0, 8, dimensions]):
        raise ValueError(f"it does not start as an idx{dimensions} file does")
    shape = np.frombuffer(raw, ">u4", dimensions, offset=4).tolist()
    body = np.frombuffer(raw, np.uint8, offset=4 + 4 * dimensions)
    if body.size != math.prod(shape):
        raise ValueError(f"it holds {body.size:,} of the {math.prod(shape):,} bytes it announces")
    return body.reshape(shape)


def _read_idx(files: Sequence[Path], split: str) -> Split:
    pixels = parse_file(files[0], lambda path: _idx_array(path, 3))
    labels = parse_file(files[1], lambda path: _idx_array(path, 1))
    return Split(pixels[..., None], labels.astype(np.int64))


def _read_emnist(first_label: int, files: Sequence[Path], split: str) -> Split:
    pixels, labels = _read_idx(files, split)
    return Split(pixels.swapaxes(1, 2), labels - first_label)  # it stores each image transposed


def _read_svhn(files: Sequence[Path], split: str) -> Split:
    from scipy.io import loadmat

    def parse(path: Path) -> Split:
        content = loadmat(path)
        labels = content["y"].ravel().astype(np.int64)
        # SVHN calls the digit 0 class 10.
        return Split(content["X"].transpose(3, 0, 1, 2), np.where(labels == 10, 0, labels))

    return parse_file(files[0], parse)


def _read_parquet(files: Sequence[Path], split: str) -> Split:
    from pyarrow import parquet

    total = re.search(r"-of-(\d+)", files[0].name)
    if total and int(total[1]) != len(files):
        raise UsageError(
            f"{files[0].parent} holds {len(files)} of the {int(total[1])} Parquet files of the "
            f"{split} split; add those that are missing."
        )
    return join(
        parse_file(file, lambda path: decode_table(parquet.read_table(path))) for file in files
    )


class _ArrayUnpickler(pickle.Unpickler):
    """Loads CIFAR's pickled batches. It can build NumPy arrays, and call nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if (module, name) not in {
            ("numpy", "ndarray"),
            ("numpy", "dtype"),
            ("numpy._core.multiarray", "_reconstruct"),
            ("numpy._core.numeric", "_frombuffer"),
            ("_codecs", "encode"),
        }:
            raise pickle.UnpicklingError(f"it calls {module}.{name}, which no CIFAR batch does")
        return super().find_class(module, name)


def _cifar_batch(name: str, raw: bytes) -> Split:
    if name.endswith(".bin"):
        start = 1 if "batch" in name.lower() else 2  # CIFAR-100 has a coarse label first
        rows = np.frombuffer(raw, np.uint8).reshape(-1, start + 3 * 32 * 32)
        data, labels = rows[:, start:], rows[:, start - 1]
    else:
        batch = _ArrayUnpickler(io.BytesIO(raw), encoding="latin1").load()
        batch = {key if isinstance(key, str) else key.decode(): v for key, v in batch.items()}
        data, labels = batch["data"], batch["fine_labels" if "fine_labels" in batch else "labels"]
    return Split(data.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), np.array(labels, np.int64))


def _read_cifar(files: Sequence[Path], split: str) -> Split:
    return join(
        parse_file(file, lambda path: _cifar_batch(path.name, path.read_bytes())) for file in files
    )


def _read_cifar_archive(members: Format, files: Sequence[Path], split: str) -> Split:
    def batches(path: Path) -> Iterator[Split]:
        with tarfile.open(path) as archive:
            for member in archive:
                name = Path(member.name).name
                wanted = any(re.fullmatch(pattern, name) for pattern in members.patterns[split])
                if wanted and (file := archive.extractfile(member)):
                    yield _cifar_batch(name, file.read())

    return parse_file(files[0], lambda path: join(batches(path)))


def _packed_cifar(classes: int, members: Format) -> Format:
    archive = (rf"cifar-{classes}-(python|binary)\.tar(\.gz)?",)
    read = partial(_read_cifar_archive, members)
    return Format(f"cifar-{classes}-python.tar.gz", {"train": archive, "test": archive}, read)


def _read_cifar100_pictures(files: Sequence[Path], split: str) -> Split:
    """Read a PNG file for each image. The official numbers of the classes follow their names."""
    from PIL import Image

    def parse(path: Path) -> NDArray[np.uint8]:
        with Image.open(path) as picture:
            return np.asarray(picture.convert("RGB")).reshape(32, 32, 3)

    names, labels = np.unique([path.parent.name.lower() for path in files], return_inverse=True)
    if len(names) != 100:
        raise UsageError(
            f"{files[0].parents[1]} has pictures in {len(names)} folders, and CIFAR-100 has 100 "
            "classes; add those that are missing, or remove the others."
        )
    return Split(np.stack([parse_file(file, parse) for file in files]), labels.astype(np.int64))


def _idx_patterns(train: str, test: str) -> dict[str, tuple[str, ...]]:
    return {
        split: (rf"{stem}-images[-.]idx3-ubyte(\.gz)?", rf"{stem}-labels[-.]idx1-ubyte(\.gz)?")
        for split, stem in (("train", train), ("test", test))
    }


def _emnist(part: str, first_label: int) -> Format:
    stem = f"emnist-{part}-{{train,test}}"
    return Format(
        f"{stem}-images-idx3-ubyte.gz and {stem}-labels-idx1-ubyte.gz",
        _idx_patterns(f"emnist-{part}-train", f"emnist-{part}-test"),
        partial(_read_emnist, first_label),
    )


_CIFAR_BATCHES = {
    "train": tuple(rf"data_batch_{number}(\.bin)?" for number in range(1, 6)),
    "test": (r"test_batch(\.bin)?",),
}

_PARQUET = Format(
    "train-*.parquet and test-*.parquet",
    {split: (rf"{split}\b.*\.parquet",) for split in ("train", "test")},
    _read_parquet,
    sharded=True,
)
_IDX = Format(
    "train-images-idx3-ubyte.gz, train-labels-idx1-ubyte.gz, t10k-images-idx3-ubyte.gz and "
    "t10k-labels-idx1-ubyte.gz",
    _idx_patterns("train", "t10k"),
    _read_idx,
)
_SVHN = Format(
    "train_32x32.mat and test_32x32.mat",
    {split: (rf"{split}_32x32\.mat",) for split in ("train", "test")},
    _read_svhn,
)
_CIFAR = Format("data_batch_1 to data_batch_5 and test_batch", _CIFAR_BATCHES, _read_cifar)
_CIFAR100 = Format(
    "the files train and test of cifar-100-python",
    {split: (rf"{split}(\.bin)?",) for split in ("train", "test")},
    _read_cifar,
)
_CIFAR100_PICTURES = ClassFolders(
    "train/CLASS/*.png and test/CLASS/*.png",
    dict.fromkeys(("train", "test"), (r"[^.].*\.png",)),
    _read_cifar100_pictures,
)

# For each `data.format` of a task file, the forms that a copy may take.
FORMATS: dict[str, tuple[Format, ...]] = {
    "idx": (_IDX, _PARQUET),
    # A Parquet copy of EMNIST would not say whether its images are transposed.
    "emnist": (_emnist("balanced", first_label=0),),
    "emnist-letters": (_emnist("letters", first_label=1),),
    "svhn": (_SVHN, _PARQUET),
    "cifar": (_CIFAR, _packed_cifar(10, _CIFAR), _PARQUET),
    "cifar100": (_CIFAR100, _packed_cifar(100, _CIFAR100), _PARQUET, _CIFAR100_PICTURES),
    "parquet": (_PARQUET,),
}
