"""`Document` and `Question`, as text: what every source of documents is read into."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from consolibench.core.hashing import digest

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")

_SIXTHS = 6  # one of them is for training, one for validation, and the rest for the test


class Question(BaseModel, frozen=True):
    """A prompt, and the answer that should follow it."""

    prompt: str
    answer: str  # the text that the loss is taken on
    options: tuple[str, ...] = ()  # if it is a choice; the answer is among them
    kind: str = ""  # if given, questions of this kind also get an accuracy of their own
    # For a generated reply: each thing that it must name, in the spellings that count.
    wanted: tuple[tuple[str, ...], ...] = ()
    reply_tokens: int | None = None  # if not the protocol's
    until: tuple[str, ...] = ()  # texts that end the reply


class Quiz(BaseModel, frozen=True):
    """Questions that are read as one text after the document, each with its right answer."""

    questions: tuple[Question, ...]
    paragraph: int = 0  # the last one that it needs


class Document(BaseModel, frozen=True):
    """A text with its quizzes. No quiz sees another."""

    name: str  # for messages
    paragraphs: tuple[str, ...]  # they are joined by blank lines, and it may be cut after any
    quizzes: tuple[Quiz, ...]
    split: Split = "test"

    @property
    def fingerprint(self) -> str:
        """A hash of all that decides a score."""
        return digest(self.model_dump(mode="json", exclude={"name"}, exclude_defaults=True))


def usual_prompt(question: str) -> str:
    """Return the prompt of a question whose answer stands in the document."""
    return f'\n\nQuestion: {question.strip()}\nAnswer (exact words from the text): "'


def in_order(documents: Iterable[Document]) -> list[Document]:
    """Sort documents by a hash of their text, so that the first few are a sample."""
    return sorted(documents, key=lambda document: digest(document.paragraphs))


def divided(documents: Iterable[Document]) -> list[Document]:
    """Give each of at least three documents its split, whatever their order."""
    ordered = in_order(documents)
    sixth = max(1, len(ordered) // _SIXTHS)
    return [
        document.model_copy(update={"split": SPLITS[min(number // sixth, 2)]})
        for number, document in enumerate(ordered)
    ]
