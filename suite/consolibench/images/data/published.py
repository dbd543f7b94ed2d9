"""Finds a copy of a published data set in the user's folders, or downloads it."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from consolibench.core.cache import build_once
from consolibench.core.errors import UsageError
from consolibench.core.workspace import Workspace
from consolibench.family.data import fetch
from consolibench.images.data.formats import FORMATS, Format, Split, decode_table, join
from consolibench.images.data.schemas import Hub, Published

SPLITS = ("train", "test")

_BATCH = 10_000  # images that are decoded together

# torchvision keeps these straight in its root, where their file names cannot be mistaken.
_IN_TORCHVISION_ROOT = {
    "cifar": ("cifar-10-*", "cifar-10-*/*"),
    "cifar100": ("cifar-100-*", "cifar-100-*/*"),
    "svhn": ("*_32x32.mat",),
}
# By format, the part of EMNIST that it reads. All parts come in one archive.
_EMNIST_PARTS = {"emnist": "balanced", "emnist-letters": "letters"}


@dataclass(frozen=True)
class LocalCopy:
    """The files of both splits, in one format."""

    format: Format
    files: dict[str, list[Path]]

    @property
    def folder(self) -> Path:
        """The folder that holds the training files."""
        files = self.files["train"]
        return Path(os.path.commonpath([files[0].parent, files[-1].parent]))

    @property
    def paths(self) -> list[Path]:
        """The files of both splits."""
        return [path for files in self.files.values() for path in files]

    def read(self) -> dict[str, Split]:
        """Decode both splits."""
        return {split: self.format.read(files, split) for split, files in self.files.items()}


def find_copy(data: Published, data_dirs: Iterable[Path]) -> LocalCopy | None:
    """Return the first complete copy in `data_dirs`, or None if there is no copy.

    If there is only an incomplete one, raise an error, since the user meant it to be used.
    """
    incomplete = None
    for data_dir in data_dirs:
        for candidates in _candidate_files(data, data_dir):
            for form in FORMATS[data.format]:
                files = {split: form.files(candidates, split) for split in SPLITS}
                if all(files.values()):
                    return LocalCopy(form, files)
                if found := next(filter(form.has, candidates), None):
                    incomplete = incomplete or (found.parent, form)
    if incomplete:
        folder, form = incomplete
        raise UsageError(f"{folder} holds only part of {data.name}; it needs {form.wanted}.")
    return None


def _candidate_files(data: Published, data_dir: Path) -> Iterator[list[Path]]:
    """Yield the files of each place that may hold a copy, the shallowest files first."""
    names = {_normalise(data.name)} | ({"emnist"} if data.format in _EMNIST_PARTS else set())
    for folder in [*sorted(data_dir.iterdir()), data_dir]:
        if _normalise(folder.name) in names:
            yield _files(folder, ("*", "*/*", "*/*/*"))
    yield _files(data_dir, _IN_TORCHVISION_ROOT.get(data.format, ()))


def _files(folder: Path, globs: Iterable[str]) -> list[Path]:
    return [path for glob in globs for path in sorted(folder.glob(glob)) if path.is_file()]


def _normalise(name: str) -> str:
    """Give `fashion-mnist`, `fashion_mnist` and torchvision's `FashionMNIST` one spelling."""
    return re.sub(r"[-_ ]", "", name.lower())


def origin(data: Published) -> str | None:
    """Say where a download would come from, or return None if there is nowhere."""
    if data.hub:
        return f"{data.hub.path} on the Hugging Face hub"
    return "NIST, through torchvision" if data.format in _EMNIST_PARTS else None


def download(data: Published, workspace: Workspace) -> dict[str, Split]:
    """Download both splits, or raise an error that says how to supply the files by hand."""
    folder = workspace.data_dirs[0] / data.name if workspace.data_dirs else f"DIR/{data.name}"
    fix = f"put {FORMATS[data.format][0].wanted} in {folder}"
    if not workspace.data_dirs:
        fix += " and pass --data-dir DIR"
    read = partial(_from_hub, data.hub) if data.hub else partial(_from_nist, data, workspace)
    return fetch(data.name, origin(data), read, fix)


def _from_hub(hub: Hub) -> dict[str, Split]:
    import datasets

    # Without streaming every split is fetched, such as SVHN's 531,131 extra images.
    splits = datasets.load_dataset(hub.path, hub.config, streaming=True).with_format("arrow")
    return {split: join(map(decode_table, splits[split].iter(_BATCH))) for split in SPLITS}


def _from_nist(data: Published, workspace: Workspace) -> dict[str, Split]:
    """Download a part of EMNIST into the cache through torchvision, and read it."""
    from torchvision.datasets import EMNIST

    part = _EMNIST_PARTS[data.format]

    def unpack(root: Path) -> None:
        EMNIST(root, split=part, download=True)
        for path in (root / "EMNIST" / "raw").iterdir():
            if not path.name.startswith(f"emnist-{part}-"):
                path.unlink()  # the archive and its five other parts take over 2 GB

    build_once(entry := workspace.entry("downloads", data.name), unpack)
    copy = find_copy(data, [entry])
    if copy is None:
        raise FileNotFoundError(f"the archive lacks emnist-{part}")
    return copy.read()
