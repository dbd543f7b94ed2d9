"""Turns a document and its quizzes into tokens, and refuses those that the model cannot hold."""

from dataclasses import dataclass
from itertools import takewhile
from operator import eq

from consolibench.core.errors import UsageError
from consolibench.family.contract import portable
from consolibench.language.documents.data.questions import Document, Question, Quiz
from consolibench.language.model.backbone import Tokeniser


@portable
@dataclass(frozen=True)
class Asked:
    """A text that follows a document, with one or more questions and their right answers.

    Attributes:
        tokens: The text.
        answers: For each question, the start and the end of its answer among `tokens`.
    """

    tokens: list[int]
    answers: list[tuple[int, int]]

    @property
    def places(self) -> list[int]:
        """The indices of the tokens from which a token of an answer is predicted."""
        return [place - 1 for span in self.answers for place in range(*span)]


@portable
@dataclass(frozen=True)
class Tokenised:
    """A document with its questions.

    Attributes:
        tokens: The document.
        asked: The texts that follow it, each by itself.
    """

    tokens: list[int]
    asked: list[Asked]


def within(document: Document, tokeniser: Tokeniser, max_tokens: int | None) -> Document:
    """Return the document up to the last paragraph that fits, with the quizzes on that part."""
    if max_tokens is None:
        return document
    for count in range(len(document.paragraphs), 0, -1):
        quizzes = tuple(quiz for quiz in document.quizzes if quiz.paragraph < count)
        cut = {"paragraphs": document.paragraphs[:count], "quizzes": quizzes}
        if (
            quizzes
            and len(_text_tokens(part := document.model_copy(update=cut), tokeniser)) <= max_tokens
        ):
            return part
    raise UsageError(
        f"{document.name} has {len(_text_tokens(document, tokeniser)):,} tokens, and the protocol "
        f"allows {max_tokens:,}; raise its max_tokens, or shorten the document."
    )


def tokenise(document: Document, tokeniser: Tokeniser, reply_tokens: int) -> Tokenised:
    """Return the tokens of a document, if it fits into the model's context with any of its quizzes.

    `reply_tokens` is the length of a generated reply, for questions that state none.
    """
    tokens = _text_tokens(document, tokeniser)
    asked = [_asked(quiz, tokeniser) for quiz in document.quizzes]
    lengths = [len(text.tokens) for text in asked] + [
        len(tokeniser.encode(question.prompt, start=False))
        + (question.reply_tokens or reply_tokens)
        for quiz in document.quizzes
        for question in quiz.questions
        if question.wanted
    ]
    if len(tokens) + max(lengths) > tokeniser.max_positions:
        raise UsageError(
            f"{document.name} has {len(tokens):,} tokens, and its longest question with the answer "
            f"{max(lengths):,} more, but the model's context ends at {tokeniser.max_positions:,}; "
            "shorten it, or choose another model with --set task.backbone=NAME."
        )
    return Tokenised(tokens, asked)


def option_tokens(question: Question, tokeniser: Tokeniser) -> list[int]:
    """Return the token with which each of a question's options starts."""
    last_word = question.prompt.split()[-1]
    found = [_joined(last_word, option, tokeniser)[1][0] for option in question.options]
    if len(set(found)) < len(found):
        raise UsageError(
            "This task tells its answers apart by their first token, and this model's tokenizer "
            "starts several alike; choose another with --set task.backbone=NAME."
        )
    return found


def _text_tokens(document: Document, tokeniser: Tokeniser) -> list[int]:
    return tokeniser.encode("\n\n".join(document.paragraphs))


def _asked(quiz: Quiz, tokeniser: Tokeniser) -> Asked:
    text, answers = "", []
    for question in quiz.questions:
        before, answer = _joined(text + question.prompt, question.answer, tokeniser)
        answers.append((len(before), len(before) + len(answer)))
        text += question.prompt + question.answer
    return Asked(before + answer, answers)


def _joined(prompt: str, answer: str, tokeniser: Tokeniser) -> tuple[list[int], list[int]]:
    """Tokenise the two as one text. A token that has a part of each belongs to the answer."""
    before, whole = (tokeniser.encode(text, start=False) for text in (prompt, prompt + answer))
    shared = max(1, sum(takewhile(bool, map(eq, before, whole[:-1]))))
    return whole[:shared], whole[shared:]
