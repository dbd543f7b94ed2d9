"""Decides whether a reply gives the reference's answer, by the rule for that kind of answer."""

import json
import math
import re
from collections.abc import Callable
from functools import partial
from typing import Literal

from consolibench.language.answers import algebra
from consolibench.language.answers.extraction import FinalAnswer, final_answer, right_side
from consolibench.language.answers.plain_formulas import as_latex
from consolibench.language.answers.plain_numbers import (
    MAX_CHARACTERS,
    as_number,
    without_typesetting,
    without_unit,
)

Kind = Literal[
    "number", "integer", "float", "integers", "floats", "boolean", "letters", "expression", "text"
]

# For each kind of number, whether the reply's x is close enough to the reference's y.
_AGREE: dict[str, Callable[[float, float], bool]] = {
    # A whole number must match exactly. Others get a tolerance, because GSM-Hard's answers are a
    # program's output, to 16 digits.
    "number": lambda x, y: abs(x - y) <= (0 if y.is_integer() else 1e-3 * min(1, abs(y))),
    # TheoremQA's own rules.
    "integer": lambda x, y: abs(x - y) < 0.5,
    "float": lambda x, y: abs(x - y) <= 0.04 * abs(y),
}
_EXACT_FLOATS = 2**53  # beyond this, two integers may be the same float


def is_right(reply: str, answer: str, kind: Kind) -> bool:
    """Return whether a reply gives the reference's answer. It may be called from any thread.

    Args:
        reply: All that the model wrote. If it has no answer of that `kind`, it is wrong.
        answer: The reference's final answer alone.
        kind: The kind of `answer`, which decides how the two are compared.
    """
    final = final_answer(reply, partial(_fits, answer, kind))
    match kind:
        case "number" | "integer" | "float":
            given, value = _value(final.quantity, final), as_number(answer)
            return given is not None and value is not None and _AGREE[kind](given, value)
        case "integers" | "floats":
            return _gives_list(final, answer, _AGREE[kind[:-1]])
        case "boolean":
            return final.truth == (answer == "True")
        case "letters":
            return final.letters == set(answer)
        case "expression":
            return _gives_expression(final, answer)
        case "text":  # a user's number whose spaces matter, unless they group thousands
            spelt = {re.sub(r"(?<=\d)\s(?=\d{3}\b)|\.$", "", t) for t in (final.line, answer)}
            return len(spelt) == 1


def _fits(answer: str, kind: Kind, final: FinalAnswer) -> bool:
    """Return whether a marked answer is of the reference's kind, be it right or wrong."""
    if kind == "letters":
        return bool(final.letters)
    if kind == "boolean":
        return final.truth is not None
    if final.is_choice:
        return re.fullmatch("[a-e]+", _as_text(answer)) is not None
    return not (final.is_condition and (as_number(answer) is not None or _is_words(answer)))


def _value(formula: str, final: FinalAnswer) -> float | None:
    """Return the real number that a formula of the `final` answer comes to, if any."""
    value = as_number(formula)
    if value is None and _may_be_worked_out(formula, final):
        return algebra.value(without_unit(formula))
    return value


def _may_be_worked_out(formula: str, final: FinalAnswer) -> bool:
    """Allow algebra on marked answers alone, or a reply could just repeat "Evaluate $2^{10}$"."""
    return final.mark is not None and 0 < len(formula) <= MAX_CHARACTERS


def _gives_list(final: FinalAnswer, answer: str, agree: Callable[[float, float], bool]) -> bool:
    """Compare two lists in sorted order, as TheoremQA does."""
    items, expected = final.items, sorted(json.loads(answer, parse_int=float))
    if len(items) != len(expected):
        return False
    given = sorted(value for item in items if (value := _value(item, final)) is not None)
    return len(given) == len(expected) and all(map(agree, given, expected))


def _gives_expression(final: FinalAnswer, answer: str) -> bool:
    """Compare as text, then as plain numbers, and leave what that cannot decide to math-verify."""
    formula = final.formula
    if _as_text(answer) in (_as_text(final.line), _as_text(formula)):
        return True
    answer = as_latex(answer)
    if not final.mark:
        formula = right_side(formula)
    given, value = as_number(formula), as_number(answer)
    if given is not None and value is not None and abs(value) < _EXACT_FLOATS:
        return given == value or _are_same_share(formula, given, answer, value)
    if len(answer) > MAX_CHARACTERS or (value is None and _is_words(answer)):
        return False
    answer, formula = without_unit(answer), without_unit(formula)
    if _may_be_worked_out(formula, final):
        return algebra.are_equal(answer, formula)
    return _as_text(formula) == re.sub(r"^[a-z]=(?!.*=)", "", _as_text(answer))


def _are_same_share(formula: str, given: float, answer: str, value: float) -> bool:
    """Return whether one number is the other as a percentage, as 25% is 0.25."""
    x, y = (n / 100 if "%" in text else n for text, n in ((formula, given), (answer, value)))
    return ("%" in formula) != ("%" in answer) and math.isclose(x, y)


def _as_text(text: str) -> str:
    """Spell a text so that those which look alike in print are equal."""
    text = re.sub(r"\b([ap])\.m\b\.?", r"\1m", text).replace("π", r"\pi")
    text = without_typesetting(re.sub(r"(?<!\\)\\[()\[\]]", "", text))
    text = re.sub(r"\\[dt]frac", r"\\frac", text)
    return re.sub(r"\{(\w)\}|^\((\w)\)$", r"\1\2", text)


def _is_words(answer: str) -> bool:
    """Return whether an answer is words, or a time of day, rather than mathematics.

    math-verify would read "Paris" as a product that equals "Pairs", and 4:30 as a ratio.
    """
    text = re.sub(r"\\(?:text[a-z]*|mbox)\s*\{([^{}]*)\}|\\[!,;: ]", r" \1", answer)
    has_word = re.search(r"\b(?!(?:and|or)\b)[^\W\d_]{2,}\b|\b[ap]\.m\b", text)
    return bool(has_word) and not re.search(r"[\\^_=+*/<>]", text)
