"""Reads the articles of XQuAD, from its own file or from its rows on the Hugging Face hub."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from consolibench.language.data.formats import Row
from consolibench.language.documents.data.questions import Document, Question, Quiz, usual_prompt
from consolibench.language.documents.task import MIN_DOCUMENTS

_PARAGRAPHS = 5  # of every article. The hub's rows have no titles, so this tells articles apart.


def file_rows(path: Path) -> Iterator[Row]:
    """Yield the questions of a file in the format of SQuAD, as the hub has them."""
    for article in json.loads(path.read_text("utf-8-sig"))["data"]:
        for paragraph in article["paragraphs"]:
            for asked in paragraph["qas"]:
                answers = {"text": [answer["text"] for answer in asked["answers"]]}
                yield asked | {"context": paragraph["context"], "answers": answers}


def articles(rows: Iterable[Row]) -> list[Document]:
    """Join the rows, which are in the order of the text, into articles."""
    by_paragraph = defaultdict(list)
    for row in rows:
        prompt, answer = usual_prompt(row["question"]), row["answers"]["text"][0].strip()
        by_paragraph[row["context"].strip()].append(Question(prompt=prompt, answer=answer))
    paragraphs, documents = [*by_paragraph], []
    if len(paragraphs) < MIN_DOCUMENTS * _PARAGRAPHS:
        raise ValueError(f"it has only {len(paragraphs)} paragraphs")
    for number, first in enumerate(range(0, len(paragraphs), _PARAGRAPHS), 1):
        own = tuple(paragraphs[first : first + _PARAGRAPHS])
        quizzes = tuple(
            Quiz(questions=(question,), paragraph=place)
            for place, paragraph in enumerate(own)
            for question in by_paragraph[paragraph]
        )
        documents.append(Document(name=f"Article {number}", paragraphs=own, quizzes=quizzes))
    return documents
