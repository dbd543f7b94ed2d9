"""`Problem`, and the functions that make one from a row of each published data set.

To add a format, write its function, list it in `FORMATS`, and allow its name in `Published.format`.
"""

import ast
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from consolibench.core.hashing import digest
from consolibench.language.answers import Kind, last_box

Row = Mapping[str, Any]

# Seven questions of Gaokao-MathQA, by hash, have several right options. AGIEval writes them as one
# string, "AD" or "A B D", so a copy that was converted for the hub may list only some.
_SEVERAL_ANSWERS = {
    "608a86019018f2a1": "AD",
    "28ca0997272a5655": "ACD",
    "34c78be578031d2a": "ABD",
    "8944b31d33da61fd": "AC",
    "c329f9b7574970d1": "BCD",
    "51897d283a01d6ed": "CD",
    "97d18c00691e8d2a": "AC",
}


class Problem(NamedTuple):
    """A question, the text that the loss is taken on, and the answer that a reply must give."""

    question: str
    solution: str  # worked, or the bare answer where the set has no more
    answer: str
    kind: Kind
    context: str = ""  # names the document that it shares with other questions, if there is one

    @property
    def group(self) -> str:
        """What the problems that must stay in one part of the data have in common."""
        return self.context or self.question

    @property
    def prompt(self) -> str:
        """The text that the backbone is asked to continue."""
        return f"Question: {self.question}\nAnswer:"


def decimal(value: object) -> str:
    """Write a number, given as text or not, without an exponent or trailing zeros."""
    return f"{Decimal(str(value)).normalize():f}"


def _gsm8k(row: Row) -> Problem:
    answer = decimal(row["answer"].split("####")[1].replace(",", ""))
    return Problem(row["question"].strip(), row["answer"].strip(), answer, "number")


def _math(row: Row) -> Problem:
    solution = row["solution"].strip()
    return Problem(row["problem"].strip(), solution, last_box(solution) or "", "expression")


def _openmath(row: Row) -> Problem:
    solution = row["generated_solution"].strip()
    return Problem(row["problem"].strip(), solution, row["expected_answer"], "expression")


def _svamp(row: Row) -> Problem:
    answer = decimal(row["Answer"])
    return Problem(f"{row['Body'].strip()} {row['Question'].strip()}", answer, answer, "number")


def _gsm_hard(row: Row) -> Problem:
    # The file has ten decimals, and a local copy gives them as text. The hub's gives a float.
    target = row["target"]
    answer = decimal(f"{target:.10f}" if isinstance(target, float) else target)
    return Problem(row["input"].strip(), answer, answer, "number")


def _theoremqa(row: Row) -> Problem | None:
    if row["Picture"] not in (None, "", "NONE"):
        return None
    question, given = row["Question"].strip(), str(row["Answer"]).strip()
    match row["Answer_type"]:
        case "integer" | "float" as kind:
            return Problem(question, decimal(given), decimal(given), kind)
        case "list of integer" | "list of float" as kind:
            answer = f"[{', '.join(map(decimal, ast.literal_eval(given)))}]"
            return Problem(question, answer, answer, "floats" if "float" in kind else "integers")
        case "bool":
            return Problem(question, given.title(), given.title(), "boolean")
        case "option":
            return Problem(question, given, given.strip("()").upper(), "letters")
    raise ValueError(f"the answer type {row['Answer_type']!r} is unknown")


def _agieval(row: Row) -> Problem:
    if "query" in row:  # the hub's copy, which has AGIEval's own prompt around the question
        asked = re.split(" Answer Choices: | 选项：", row["query"])[0]
        passage, question = re.split("Q: |问题：", asked, maxsplit=1)
        options, letters = row["choices"], ["ABCDE"[index] for index in row["gold"]]
    else:
        passage, question = row["passage"] or "", row["question"]
        options, letters = row["options"], re.findall("[A-E]", str(row["label"]))
    text = "\n".join(line.strip() for line in [passage, question, *options] if line.strip())
    answer = "".join(sorted(letters))
    if "query" in row and set(answer) < set(whole := _SEVERAL_ANSWERS.get(digest(text), "")):
        answer = whole
    return Problem(text, answer, answer, "letters")


# A function returns None for a problem that needs a picture.
FORMATS: dict[str, Callable[[Row], Problem | None]] = {
    "gsm8k": _gsm8k,
    "math": _math,
    "openmath": _openmath,
    "svamp": _svamp,
    "gsm-hard": _gsm_hard,
    "theoremqa": _theoremqa,
    "agieval": _agieval,
}
