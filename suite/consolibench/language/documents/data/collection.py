"""Loads a task's documents into the cache: read once, divided, sorted by hash and fingerprinted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace
from consolibench.family.data import DataSource, Decoded, locate, stamp, warn_of_altered_copy
from consolibench.language.data import published
from consolibench.language.documents.data import facts, own, xquad
from consolibench.language.documents.data.questions import (
    SPLITS,
    Document,
    Split,
    divided,
    in_order,
)
from consolibench.language.documents.task import Articles, DocumentTask, OwnDocuments, Sheets

_READER_REVISION = 2  # raise this when the same files would be read differently


@dataclass(frozen=True)
class Collection:
    """A task's documents in the cache."""

    folder: Path
    differs: bool  # whether it differs from the published set that the task file describes

    @property
    def fingerprint(self) -> str:
        """A hash of all the documents, with their questions and their splits."""
        return self.folder.name

    def first(self, count: int | None, split: Split) -> list[Document]:
        """Return a sample of a split, or all of it if `count` is None."""
        with (self.folder / f"{split}.jsonl").open("rb") as lines:
            return list(map(Document.model_validate_json, islice(lines, count)))

    def count(self, most: int | None, split: Split) -> int:
        """Return how many documents `first` would."""
        with (self.folder / f"{split}.jsonl").open("rb") as lines:
            return sum(1 for _ in islice(lines, most))


def find_documents(task: DocumentTask, workspace: Workspace) -> DataSource:
    """Return where the task's documents are, without reading them."""
    data = task.data
    key: list[object] = [_READER_REVISION, data.model_dump(mode="json", exclude={"licence"})]
    if isinstance(data, Sheets):
        place, read = "generated", partial(_sheets, data)
    elif isinstance(data, OwnDocuments):
        path = locate(data.documents, workspace)
        place, read = str(path), partial(own.read_documents, data, path)
        key.append(stamp([path]))
    elif copy := published.local_copy(data, workspace):
        place, read = str(copy), partial(_read_copy, data, copy)
        key.append(stamp([copy]))
    else:
        place, read = published.remote_place(data), partial(_download, data, workspace)
    is_own = isinstance(data, OwnDocuments)
    return DataSource(place, partial(_decode, read), "documents", key, workspace, is_own)


def load_documents(task: DocumentTask, workspace: Workspace, *, again: bool = False) -> Collection:
    """Return the documents from the cache, and warn if a published set has been altered.

    With `again` a user's file is read again, so that the warnings about it are shown.
    """
    source, data = find_documents(task, workspace), task.data
    folder = source.load(again=again and source.is_own)
    if isinstance(data, Articles) and data.fingerprint not in (None, folder.name):
        difference = f"fingerprint {folder.name}, not {data.fingerprint}"
        warn_of_altered_copy(data.name, source.place, difference)
        return Collection(folder, differs=True)
    return Collection(folder, differs=False)


def _sheets(data: Sheets) -> list[Document]:
    return divided(facts.sheet(number, data.facts) for number in range(data.rows))


def _read_copy(data: Articles, copy: Path) -> list[Document]:
    with published.explain_damaged_copy(data, copy):
        return divided(xquad.articles(xquad.file_rows(copy)))


def _download(data: Articles, workspace: Workspace) -> list[Document]:
    return divided(published.download(data, workspace, xquad.articles))


def _decode(read: Callable[[], list[Document]]) -> Decoded:
    documents = in_order(read())

    def save(folder: Path) -> None:
        for split in SPLITS:
            lines = (f"{d.model_dump_json()}\n" for d in documents if d.split == split)
            (folder / f"{split}.jsonl").write_text("".join(lines), "utf-8")

    return Decoded(digest([document.fingerprint for document in documents]), save)
