"""Reads a published data set from the user's copy, or from the Hugging Face hub."""

import json
import logging
import tarfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path, PurePosixPath
from typing import TypeVar

from consolibench.core.errors import UsageError, one_line
from consolibench.core.workspace import Workspace
from consolibench.family.data import fetch, stamp
from consolibench.language.data.formats import FORMATS, Problem, Row
from consolibench.language.data.json_rows import read_rows
from consolibench.language.task import Findable, Hub, Published

log = logging.getLogger(__name__)

T = TypeVar("T")

_SUBJECTS = (
    *("algebra", "counting_and_probability", "geometry", "intermediate_algebra"),
    *("number_theory", "prealgebra", "precalculus"),
)

_training_set = partial(Published, split="train")

# The training sets that `--set task.train=NAME` chooses from.
TRAINING = {
    "gsm8k": _training_set(
        name="gsm8k",
        format="gsm8k",
        files=("gsm8k/train.jsonl",),
        hub=Hub(path="openai/gsm8k", configs=("main",), splits=("train",)),
        rows=7473,
        fingerprint="978a4685991c99ee",
    ),
    "math": _training_set(
        name="math",
        format="math",
        files=("math/MATH.tar.gz", "math/MATH.tar", "math/MATH", "MATH"),
        hub=Hub(path="EleutherAI/hendrycks_math", configs=_SUBJECTS, splits=("train",)),
        rows=7500,
        fingerprint="2399c98361bc8e33",
    ),
    "openmathinstruct-2": _training_set(
        name="openmathinstruct-2",
        format="openmath",
        files=("openmathinstruct-2/train.jsonl",),
        hub=Hub(path="nvidia/OpenMathInstruct-2", splits=("train_1M",)),
    ),
}


def find(data: Published, workspace: Workspace) -> tuple[str, Callable[[], list[Problem]], object]:
    """Return where a split is, a function that reads it, and a key that changes with its files.

    A copy in one of the data folders is preferred to a download.
    """
    key = data.model_dump(include={"format", "split", "hub"})
    if copy := local_copy(data, workspace):
        # Unpacked, MATH has a file for each problem.
        files = sorted(copy.glob(f"{data.split}/*/[!.]*.json")) if copy.is_dir() else [copy]
        return str(copy), partial(_read_copy, data, copy, files), [key, stamp(files)]
    return remote_place(data), partial(download, data, workspace, partial(_problems, data)), key


def local_copy(data: Findable, workspace: Workspace) -> Path | None:
    """Return the first copy of a published set in the data folders, if there is one."""
    paths = (folder / name for folder, name in product(workspace.existing_data_dirs(), data.files))
    return next((path for path in paths if path.exists()), None)


def remote_place(data: Findable) -> str:
    """Say where a published set would be downloaded from."""
    return f"{data.hub.path} on the Hugging Face hub" if data.hub else "nowhere"


def download(data: Findable, workspace: Workspace, convert: Callable[[Iterable[Row]], T]) -> T:
    """Convert the rows on the hub, or raise an error that says how to supply them by hand."""
    wanted = data.files[0] if data.files else "it"
    folder = workspace.data_dirs[0] if workspace.data_dirs else "a folder, and pass --data-dir"
    origin, by_hand = data.hub.path if data.hub else None, f"put {wanted} in {folder}"
    return fetch(data.name, origin, lambda: convert(_hub_rows(data.hub)), by_hand)


@contextmanager
def explain_damaged_copy(data: Findable, copy: Path) -> Iterator[None]:
    """Turn any error in reading a copy into a `UsageError` that names it."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # a row may hold anything in place of any field
        cause = f"no field {error}" if isinstance(error, KeyError) else one_line(error)
        raise UsageError(
            f"{copy} does not hold {data.name} as published ({cause}); replace it with a fresh "
            "copy."
        ) from error


def _read_copy(data: Published, copy: Path, files: list[Path]) -> list[Problem]:
    """Return the problems in a tar archive, or else in the JSON `files` of the copy."""
    with explain_damaged_copy(data, copy):
        if ".tar" in copy.suffixes:
            return _problems(data, _archive_rows(copy, data.split))
        return _problems(data, (row for file in files for _, row in read_rows(file)))


def _problems(data: Published, rows: Iterable[Row]) -> list[Problem]:
    """Convert rows to problems, leaving out those that need a picture."""
    found = list(map(FORMATS[data.format], rows))
    if with_picture := found.count(None):
        log.info("%d problems of %s need a picture, and are left out.", with_picture, data.name)
    if with_picture == len(found):
        raise ValueError("it has no problems")
    return [problem for problem in found if problem]


def _archive_rows(path: Path, split: str) -> Iterator[Row]:
    with tarfile.open(path) as archive:
        for member in archive:
            wanted = PurePosixPath(member.name).match(f"{split}/*/[!.]*.json")
            if wanted and (file := archive.extractfile(member)):
                yield json.load(file)


def _hub_rows(hub: Hub | None) -> Iterator[Row]:
    import datasets

    assert hub  # `fetch` has refused a data set that is not on the hub
    for config, split in product(hub.configs or [None], hub.splits):
        # Without streaming every split is fetched: 12.6 GB of OpenMathInstruct-2, for 0.64. But
        # only a plain name can be streamed, and not one such as `test[:100]`.
        streaming = split.isidentifier()
        yield from datasets.load_dataset(hub.path, config, split=split, streaming=streaming)
