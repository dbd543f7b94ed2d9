"""Scores multiple-choice problems by which of their options' letters the model finds likeliest."""

import re
from collections.abc import Sequence

from torch import Tensor

from consolibench.language.data.formats import Problem
from consolibench.language.model.backbone import Backbone

_LETTERS = "ABCDE"
_OPTION = re.compile(rf"^\(?([{_LETTERS}])[).]", re.MULTILINE)  # "(A) …" or "A. …"


def letter_tokens(problems: Sequence[Problem], backbone: Backbone) -> list[int]:
    """Return each letter's token as an answer, or nothing unless all answers are letters."""
    if any(problem.answer.strip(_LETTERS) for problem in problems):
        return []
    examples = (backbone.answer_example(problems[0]._replace(answer=x)) for x in _LETTERS)
    tokens = [int(example.tokens[example.prompt]) for example in examples]
    return tokens if len(set(tokens)) == len(tokens) else []


def is_likeliest_right(problems: Sequence[Problem], logits: Tensor) -> list[bool]:
    """Return for each problem whether the likeliest of its options is a right one.

    `logits` (problems, letters) are those of `letter_tokens`. A question that lists no options has
    all five.
    """
    right = []
    for problem, row in zip(problems, logits.tolist(), strict=True):
        offered = sorted({*_OPTION.findall(problem.question)}) or _LETTERS
        likeliest = max(offered, key=dict(zip(_LETTERS, row, strict=True)).__getitem__)
        right.append(likeliest in problem.answer)
    return right
