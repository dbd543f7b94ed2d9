"""Finds the questions that share a context, such as a document, and so must stay in one split."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from os.path import commonprefix
from pathlib import Path
from typing import NamedTuple

from consolibench.core.errors import UsageError
from consolibench.core.hashing import digest

USUAL_NAMES = frozenset({"context", "passage", "document", "story", "article", "paragraph"})

_PASSAGE = 160  # characters: lines that start alike for so long are taken as one passage
_MAX_SHARE = 0.2  # of the questions; a text that more have in common may be an instruction


class Clues(NamedTuple):
    """What a row of a user's file says about its context."""

    question: str  # all that the model is shown
    stated: str  # the field that is known to be the context, if there is one
    leading: Sequence[str]  # fields of other names that are put above the question


def shared_contexts(rows: Sequence[Clues], path: Path, *, may_refuse: bool) -> dict[str, str]:
    """Return a name for the context of each question that shares it with another question.

    A row that states no context has the first of these that it shares with some questions but not
    with all: a leading field, a long line, or its whole text apart from spacing and letter case.
    If very many share it, it may be an instruction. That is an error if the caller `may_refuse`.
    """
    preamble = len(commonprefix([row.question for row in rows]))  # noqa: RUF071 (it is no path)
    stated = {one_spelling(row.stated) for row in rows if row.stated}
    texts: dict[str, list[str]] = defaultdict(list)
    for row in sorted(rows):
        texts[row.question] += _possible_contexts(row, preamble)
    sharers = Counter(text for own in texts.values() for text in set(own))

    contexts = {}
    for question, own in texts.items():
        for text in (text for text in own if sharers[text] > 1):
            if text in stated or sharers[text] <= _MAX_SHARE * len(texts):
                contexts[question] = digest(text)
                break
        else:
            if may_refuse:
                _refuse_common_texts(own, sharers, len(texts), path)
    return contexts


def _possible_contexts(row: Clues, preamble: int) -> list[str]:
    """Return the texts that may be a row's context. All rows start with the same `preamble`."""
    if row.stated:
        return [one_spelling(row.stated)]
    lines = map(one_spelling, row.question[preamble:].splitlines())
    passages = [line[:_PASSAGE] for line in lines if len(line) >= _PASSAGE]
    return [*map(one_spelling, row.leading), *passages, one_spelling(row.question).casefold()]


def one_spelling(text: str) -> str:
    """Give one spelling to the ways of storing an accent or a space."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _refuse_common_texts(
    texts: Iterable[str], sharers: Mapping[str, int], questions: int, path: Path
) -> None:
    """Refuse any of `texts` that several of the `questions` share, unless all of them do."""
    for text in texts:
        if 1 < sharers[text] < questions:
            raise UsageError(
                f"In {path}, {sharers[text]:,} of {questions:,} questions share {text[:40]!r}. If "
                "that is a document, name a field that tells documents apart as `context:` under "
                "`data:`; if it is an instruction, write `context: false`."
            )
