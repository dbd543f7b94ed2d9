"""Recognises formulas that are typed as plain text, such as `4 - sqrt(2)`."""

import re

from consolibench.language.answers.plain_numbers import NUMBER

_FUNCTIONS = "sqrt|ln|log|exp|sin|cos|tan"
_CALL = rf"(?<![\\A-Za-z])({_FUNCTIONS}) ?\(([^()\n]{{1,80}})\)"
# Ways to type mathematics, each with its LaTeX, applied in this order.
_SPELLINGS = [
    *[(_CALL, r"\\\1{\2}")] * 3,  # for calls within calls
    (r"(?<![\\A-Za-z])sqrt ?(\d+)", r"\\sqrt{\1}"),
    # "pi" is the number beside a digit or an operator. Elsewhere it may be a word.
    (r"(?:(?<=[\d*/+(-])|(?<=[\d*/+-] ))pi\b|(?<![\\\w])pi(?= ?[*/+^]| - )", r"\\pi"),
    (r"(?<=\d)\*\*(\d+)", r"^{\1}"),
    (r"(?<=\d )plus(?= \d)", "+"),
    (r"(?<=\d )(?:minus|–)(?= \d)|(?<=\d)–(?=\d)", "-"),
    (r"(?<=\d )(?:times|x)(?= \d)", "*"),
]

_BRACED = r"\{(?:[^{}\n]|\{[^{}\n]{0,80}\}){0,80}\}"
_NUMBER = re.sub(r"\?P<\w+>", "?:", NUMBER.pattern)  # without the names of its groups
_SYMBOL = rf"(?:π|√\d*|\\(?:pi|[dt]?frac|{_FUNCTIONS})(?![a-z])(?:{_BRACED}){{0,2}})"
_BRACKETED = r"-?\([-+*/^\d. ]{1,80}\)"
_POWER = rf"(?:\^(?:{_BRACED}|-?\d+))?"
_FACTOR = rf"(?:(?>{_NUMBER})!?|{_SYMBOL}|{_BRACKETED}){_POWER}(?: ?{_SYMBOL}{_POWER}){{0,5}}"
_VARIABLE = rf"(?!(?:a|I) [a-z]{{2}})[A-Za-z](?![\w']){_POWER}"  # "a" or "I" may be a word
_TERM = rf"(?>{_FACTOR}(?:[xyz]\b{_POWER})?|{_VARIABLE})"
# A letter after a slash is a unit, as in $5/h. A bracket multiplies only if no space precedes it.
_OPERATOR = r"(?: ?(?:[-−+×÷·]|\*(?!\*)|/(?! ?[A-Za-z])|\\times|\\cdot|\\div) ?|(?=\())"
# Two or more terms with operators between them.
ARITHMETIC = rf"(?<!\w){_TERM}(?:{_OPERATOR}{_TERM}){{1,50}}"


def as_latex(text: str) -> str:
    r"""Spell the mathematics in a text as LaTeX does: `sqrt(2)` becomes `\sqrt{2}`."""
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text)
    return text
