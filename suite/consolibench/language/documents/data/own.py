"""Reads a user's own documents, in the forms that kvpress's RULER and LongBench files have too."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from consolibench.core.errors import UsageError
from consolibench.family.data import warn
from consolibench.family.own_data import parse_split, warn_of
from consolibench.language.data.contexts import one_spelling
from consolibench.language.data.formats import Row
from consolibench.language.data.json_rows import checked_text, read_rows
from consolibench.language.documents.data.questions import (
    SPLITS,
    Document,
    Question,
    Quiz,
    divided,
    usual_prompt,
)
from consolibench.language.documents.task import MIN_DOCUMENTS, OwnDocuments

_NAMES = {
    "context": ("context", "document", "passage", "article", "story"),
    "question": ("question", "questions", "input", "query"),
    "answer": ("answer", "answers"),
}
_OPTIONAL = {"answer_prefix", "max_new_tokens", "task", "split"}
_OF_NO_USE = {"id", "_id", "title", "length", "dataset", "language", "all_classes"}
_MAX_REPLY = 4096  # tokens


def read_documents(data: OwnDocuments, path: Path) -> list[Document]:
    """Return the file's documents in their splits. Rows with one context make one document."""
    ignored = {str(name).strip().lower() for name in data.ignore}
    lines, texts, fields = dict[str, int](), dict[str, str](), set[str]()
    questions, splits = defaultdict[str, list[Question]](list), defaultdict[str, set[Any]](set)
    for line, given in read_rows(path):
        where = f"Line {line} of {path}"
        named = ((name.strip().lower(), value) for name, value in given.items())
        row = {k: v for k, v in named if k not in ignored and v not in (None, "", [])}
        text = _text(row[_field(row, "context", where)], "context", where)
        # Copies that differ only in spacing are one document, or they could lie in two splits.
        context = one_spelling(text)
        texts[context] = min(text, texts.get(context, text))
        lines.setdefault(context, line)
        questions[context] += _questions(row, where)
        splits[context].add(parse_split(row["split"], where) if "split" in row else None)
        fields |= row.keys()
    if not lines:
        raise UsageError(f"{path} holds no questions; it needs a JSON object on each line.")
    unused = fields.difference(_OPTIONAL, _OF_NO_USE, *_NAMES.values())
    warn_of(sorted(unused), f"Not used from {path}: %s. List them under `data:`, as `ignore:`.")
    if repeats := sum(len(asked) - len(set(asked)) for asked in questions.values()):
        warn(f"In {path}, {repeats:,} questions repeat another, so they are left out.")

    documents = []
    for context, line in lines.items():
        name = f"The document on line {line} of {path}"
        if len(splits[context]) > 1:
            raise UsageError(f"{name} is in several splits; give all its rows the same one.")
        asked = sorted(set(questions[context]), key=Question.model_dump_json)
        quizzes = tuple(Quiz(questions=(question,)) for question in asked)
        split = splits[context].pop() or "test"
        paragraphs = (texts[context],)
        documents.append(Document(name=name, paragraphs=paragraphs, quizzes=quizzes, split=split))
    return _in_splits(documents, path)


def _in_splits(documents: list[Document], path: Path) -> list[Document]:
    """Divide the documents, unless their rows have named other splits than the test."""
    if len(documents) < MIN_DOCUMENTS:
        raise UsageError(
            f"{path} has {len(documents)} different contexts, and training, validation and the "
            "test need one each; add more."
        )
    if (named := {document.split for document in documents}) == {"test"}:
        return divided(documents)
    for split in (split for split in SPLITS if split not in named):
        raise UsageError(
            f"No row of {path} has the split {split}; give it to some, or write `ignore: split` "
            "under `data:`."
        )
    return documents


def _field(row: Row, role: str, where: str) -> str:
    """Return the name of the one field that has a role."""
    names = [name for name in _NAMES[role] if name in row]
    if not names:
        raise UsageError(
            f"{where} has no {role} (its fields: {', '.join(row):.200}); fill it in, under the "
            f"name `{role}`."
        )
    if len(names) > 1:
        raise UsageError(
            f"{where} has both {names[0]} and {names[1]}; list the one that is not the {role} "
            "under `data:`, as `ignore:`."
        )
    return names[0]


def _questions(row: Row, where: str) -> Iterator[Question]:
    """Yield a row's one question, or each of its list."""
    # In LongBench's completion of code, the `answer_prefix` is all that is asked.
    is_prefix_alone = "answer_prefix" in row and row.keys().isdisjoint(_NAMES["question"])
    asked = "" if is_prefix_alone else row[_field(row, "question", where)]
    answers = row[name := _field(row, "answer", where)]
    if not isinstance(asked, list):
        asked, answers = [asked], [answers]
    if not isinstance(answers, list) or len(asked) != len(answers):
        raise UsageError(
            f"{where} has {len(asked)} questions, and needs a list of as many answers."
        )
    # RULER lists under `answer` the parts that a reply must all have, except in its tasks of QA.
    has_parts = name == "answer" and not str(row.get("task", "")).startswith("qa")
    for question, answer in zip(asked, answers, strict=True):
        texts = _answer_texts(answer, where)
        text = _text(question, "question", where)
        if not (text.strip() or is_prefix_alone):
            raise UsageError(f"{where} has an empty question; fill it in.")
        if "answer_prefix" in row:
            prompt = f"{text}\n{_text(row['answer_prefix'], 'answer_prefix', where)}"
        else:
            prompt = usual_prompt(text)
        space = "" if prompt[-1].isspace() or prompt[-1] == '"' else " "
        yield Question(
            prompt=prompt,
            answer=space + (", ".join(texts) if has_parts else texts[0]),
            wanted=tuple((part,) for part in texts) if has_parts else (tuple(texts),),
            reply_tokens=_reply_tokens(row, where),
            until=() if "answer_prefix" in row else ("\n",),
        )


def _text(value: object, role: str, where: str) -> str:
    """Return a field with its accents composed, as a tokenizer expects and a model writes them."""
    return unicodedata.normalize("NFC", checked_text(value, role, where))


def _answer_texts(answer: Any, where: str) -> list[str]:
    """Return the texts of an answer, which is one text, a list, or SQuAD's `{"text": […]}`."""
    answer = answer.get("text") if isinstance(answer, dict) else answer
    listed = answer if isinstance(answer, list) else [answer]
    texts = [_text(each, "answer", where).strip() for each in listed]
    if not (texts and all(texts)):
        raise UsageError(f"{where} has an empty answer; fill it in, or remove the question.")
    return texts


def _reply_tokens(row: Row, where: str) -> int | None:
    if "max_new_tokens" not in row:
        return None
    given = str(row["max_new_tokens"]).strip().removesuffix(".0")
    if not (given.isdecimal() and len(given) < 9 and 1 <= int(given) <= _MAX_REPLY):
        raise UsageError(f"{where} should have max_new_tokens from 1 to {_MAX_REPLY:,}.")
    return int(given)
