"""Loads a task's problems into the cache: read once, sorted by hash, and fingerprinted."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace
from consolibench.family.data import DataSource, Decoded, warn_of_altered_copy
from consolibench.family.splits import training_rows
from consolibench.language.data import chains, own, published
from consolibench.language.data.formats import Problem
from consolibench.language.task import REVISION, Generated, LanguageTask, Own, Published

_PROBLEMS = "problems.jsonl"


@dataclass(frozen=True)
class Corpus:
    """One split's problems in the cache. They are sorted by hash, so the first n are a sample."""

    folder: Path
    rows: int
    differs: bool  # whether it differs from the published set that the task file describes

    @property
    def fingerprint(self) -> str:
        """A hash of all the problems."""
        return self.folder.name

    def __iter__(self) -> Iterator[Problem]:
        with (self.folder / _PROBLEMS).open() as lines:
            yield from (Problem(*json.loads(line)) for line in lines)


@dataclass(frozen=True)
class Split:
    """The training or the test split of a task, found but not yet read."""

    data: Published | Own | Generated  # its description in the task file
    source: DataSource
    own_test: "Split | None" = None  # a user's test, whose questions a published set may hold too

    def load(self, *, own_again: bool = False) -> Corpus:
        """Return the split from the cache, and warn if a published set has been altered.

        With `own_again` a user's file is read again, so that the warnings about it are shown.
        """
        data, difference = self.data, ""
        folder = self.source.load(again=own_again and isinstance(data, Own))
        rows = _count(folder)
        if isinstance(data, Published):
            if data.rows not in (None, rows):
                difference = f"{rows:,} problems, not {data.rows:,}"
            elif data.fingerprint not in (None, folder.name):
                difference = f"fingerprint {folder.name}, not {data.fingerprint}"
            if difference:
                warn_of_altered_copy(data.name, self.source.place, difference)
        corpus = Corpus(folder, rows, differs=bool(difference))
        return self._without(corpus, self.own_test.load()) if self.own_test else corpus

    def _without(self, train: Corpus, test: Corpus) -> Corpus:
        """Return `train` without the questions of `test`. If it has none, that is `train`."""

        def read() -> list[Problem]:
            problems = [*train, *test]
            questions = [" ".join(problem.question.split()) for problem in problems]
            is_test = [False] * train.rows + [True] * test.rows
            rows = training_rows(questions, is_test, self.source.place, "problems are in your test")
            return [problems[row] for row in rows]

        key = ["without", train.fingerprint, test.fingerprint]
        folder = replace(self.source, read=partial(_decode, read), key=key).load()
        return replace(train, folder=folder, rows=_count(folder))


def find_splits(task: LanguageTask, workspace: Workspace) -> dict[str, Split]:
    """Return the task's "train" and "test" splits, and any "longer", without reading them."""
    train, splits = published.TRAINING.get(task.params.train, task.data), {}
    further = {"longer": task.data} if isinstance(task.data, Generated) else {}
    for name, data in {"train": train, **further, "test": task.data}.items():
        if isinstance(data, Generated):
            place, read, key = chains.find(data, name)
        elif isinstance(data, Published):
            place, read, key = published.find(data, workspace)
        else:
            place, read, key = own.find(data, name, workspace, trained_on=train is task.data)
        decode, is_own = partial(_decode, read), isinstance(data, Own)
        source = DataSource(place, decode, "problems", [REVISION, key], workspace, is_own)
        splits[name] = Split(data, source)
    if isinstance(task.data, Own) and train is not task.data:
        splits["train"] = replace(splits["train"], own_test=splits["test"])
    return splits


def _count(folder: Path) -> int:
    with (folder / _PROBLEMS).open("rb") as lines:
        return sum(1 for _ in lines)


def _decode(read: Callable[[], list[Problem]]) -> Decoded:
    """Read the problems and sort them by hash, so that the order of a file does not matter."""
    # An empty context is not written, so it is no part of the fingerprint.
    rows = (problem if problem.context else problem[:-1] for problem in read())
    problems = sorted(rows, key=digest)

    def save(folder: Path) -> None:
        with (folder / _PROBLEMS).open("w") as file:
            file.writelines(json.dumps(problem) + "\n" for problem in problems)

    return Decoded(digest(list(map(digest, problems))), save)
