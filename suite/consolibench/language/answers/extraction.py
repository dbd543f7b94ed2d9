"""Finds the part of a reply that holds its final answer."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Literal, NamedTuple, TypeVar

from consolibench.language.answers.plain_formulas import ARITHMETIC, as_latex
from consolibench.language.answers.plain_numbers import (
    MAX_CHARACTERS,
    NUMBER,
    as_number,
    without_typesetting,
)

T = TypeVar("T")

# Skip a Markdown heading, which starts with a word and has text under it.
_HASHES = re.compile(r"(?<!#)####(?!#)(?!\s*[A-Za-z]{3}.*\n\s*\S)\s*(.*)")
_BOX = re.compile(r"\\(?:boxed|fbox)\s*")
_ANSWER_IS = re.compile(r"(?:answer is|答案[是为：]|(?P<label>answer:))[:\s*]*", re.IGNORECASE)
_NEXT_QUESTION = re.compile(r"[?？]|\b(?:Question|Problem|Q):")  # which a model may make up
_END_OF_ANSWER = re.compile(r"\.\s+(?=[A-Z])|\*\*(?!\d)|(?<!\d)\*\*")  # of a sentence, or of bold

# Mathematics between delimiters. Single dollars are often prices, so they count only if they hug
# their content or it has a command, and no digit touches them from outside.
_MATH = (
    rf"\$\$(?P<display>[^$]{{1,{MAX_CHARACTERS}}})\$\$"
    rf"|\\[(\[](?P<bracketed>(?:[^\\]|\\[^()\[\]]){{1,{MAX_CHARACTERS}}})\\[)\]]"
    rf"|(?<![\\\d])\$(?P<inline>(?!\s)(?:\\.|[^\\$\n]){{1,{MAX_CHARACTERS}}}(?<!\s)"
    r"| [^$\n]{0,40}\\[a-z][^$\n]{0,200})\$(?!\d)"
)
# Mathematics with no delimiters, such as 9\pi or 2^{10}.
_BARE_MATH = (
    r"(?<![^\s=])(?:[\d.]{1,20} (?=[\\π√]))?"
    r"(?=[^\s$=]{0,40}(?:\\(?!text|mbox|mathrm)[a-z]{2}|[\^π√]))"
    r"(?!\\[(\[])(?:\{[^{}\n]{0,80}\}|[^\s$=])+"
)
_UNIT_WITH_POWER = r"(?<=\s)(?:[cmk]m|ft|in|yd|units?|(?<=\d\s)m)\^\{?[23]\}?"
_PIECE = rf"(?P<unit>{_UNIT_WITH_POWER})|(?P<bare>{_BARE_MATH})|{NUMBER.pattern}"
_QUANTITIES = re.compile(rf"{_MATH}|{_PIECE}")
# In a marked answer a sum is one quantity. An unmarked reply has its working, so there it is not.
_WHOLE_QUANTITIES = re.compile(rf"{_MATH}|{ARITHMETIC}|{_PIECE}")
_WORD = re.compile(r"(?<![\\a-zA-Z])(?!(?:and|or)\b)[a-zA-Z][a-z]+|[^\W\dπa-zA-Z_]")

_LETTER_SEPARATOR = r"(?:[\s,、，和&]|and)*"
_BRACKETED = re.compile(rf"[(（][A-Ea-e][)）](?:{_LETTER_SEPARATOR}[(（][A-Ea-e][)）])*")
# "A" before a noun or an adjective is an article.
_ARTICLE = r"A (?!(?:and|as|because|is|since)\b)[a-z]"
_CAPITALS = re.compile(
    rf"(?<![A-Za-z])(?!{_ARTICLE})[A-E](?:{_LETTER_SEPARATOR}[A-E])*(?![A-Za-z])"
)
_CHOICE = re.compile(rf"(?:{_BRACKETED.pattern}|{_CAPITALS.pattern})[.。]?")
# A line that gives an answer, and is not the start of the working.
_SHORT_ANSWER = re.compile(
    rf"(?:{_MATH}|{NUMBER.pattern}%?(?: [a-z]+){{0,3}}|{_CHOICE.pattern}|\(?[A-E][).] .*"
    r"|(?i:true|false|yes|no))[.。*\s]*"
)

_SUM = re.compile(rf"(?:{ARITHMETIC}|{_BARE_MATH})\.?")


class FinalAnswer(NamedTuple):
    """The part of a reply that holds its answer."""

    text: str
    mark: Literal["hashes", "box", "words"] | None  # if None, `text` is the whole reply

    @property
    def line(self) -> str:
        """The marked text or, if nothing is marked, the reply's last line."""
        return self.text if self.mark else self.text.rpartition("\n")[2].strip()

    @property
    def formula(self) -> str:
        """The mathematics of the answer: the whole line if it has no words, or else one piece."""
        if self.mark == "box":
            return as_latex(self.text)
        line = re.sub(r"(?<!\\)\\[()\[\]]|(?<!\\)\$|\*\*", "", as_latex(self.line)).rstrip(".! ")
        if not _has_words(line) and (self.mark or self._quantities(line)):
            return line
        return self.pick(self._quantities(self.text)) or line

    @property
    def quantity(self) -> str:
        """The one number, or formula for a number, that the answer gives. It may be empty."""
        if self.mark == "box":
            return right_side(as_latex(self.text))
        is_sum = self.mark and not _has_words(as_latex(self.text.partition("=")[0]))
        found = self._quantities(self.text)
        if is_sum and not (found and "=" in found[0]):
            found = self._quantities(self.text.rpartition("=")[2])
        return right_side(self.pick(found) or "")

    @property
    def number(self) -> float | None:
        """The value of `quantity`, if that is a plain number."""
        return as_number(self.quantity)

    @property
    def items(self) -> list[str]:
        """The quantities of an answer that is a list."""
        inside = self.pick(re.findall(r"\[([^][]*)\]", self.text)) or self.line
        parts = inside.replace("\\right", "").split(",")
        return [right_side(found) for part in parts for found in self._quantities(part)]

    @property
    def letters(self) -> set[str]:
        """The letters that a reply to a multiple-choice question chooses."""
        if re.fullmatch(r"[a-e]\.?", self.text):
            return {self.text[0].upper()}
        # The prompt ends in "Answer:", so a choice alone on the first line is marked too.
        first_line = self.text.partition("\n")[0].strip("* ")
        text = first_line if _CHOICE.fullmatch(first_line) else self.text
        bracketed, bare = (list(form.finditer(text)) for form in (_BRACKETED, _CAPITALS))
        found = sorted(bracketed + bare, key=re.Match.start) if self.mark else bracketed or bare
        chosen = self.pick([match[0] for match in found]) or ""
        return set(re.findall("[A-E]", chosen.replace("and", "").upper()))

    @property
    def is_choice(self) -> bool:
        """Whether the answer is no more than the letters of some options."""
        return bool(_CHOICE.fullmatch(self.text))

    @property
    def is_condition(self) -> bool:
        """Whether the answer is an inequality."""
        return bool(re.search(r"[<>≤≥≠]|\\(?:[lgn]eq?|[lg]t)(?![a-z])", self.formula))

    @property
    def truth(self) -> bool | None:
        """Whether the answer says true or yes, or false or no. None if it says neither."""
        word = self.pick(re.findall(r"\b(true|yes|false|no)\b", self.text.lower()))
        return None if word is None else word in ("true", "yes")

    def pick(self, found: Sequence[T]) -> T | None:
        """Return the first match in a marked answer, or the last one in an unmarked reply."""
        return found[0 if self.mark else -1] if found else None

    def _quantities(self, text: str) -> list[str]:
        """Return the numbers and formulas of a text in order, but not mere names such as `$x$`."""
        pattern = _WHOLE_QUANTITIES if self.mark else _QUANTITIES
        pieces = (
            found["display"] or found["bracketed"] or found["inline"] or found[0].rstrip(",;!*")
            for found in pattern.finditer(as_latex(text))
            if not found["unit"]
        )
        return [p.strip().rstrip(".") for p in pieces if re.search(r"[\d=+π]|\\pi|\\infty", p)]


def final_answer(reply: str, fits: Callable[[FinalAnswer], object] = bool) -> FinalAnswer:
    r"""Return what follows `####`, or else the last `\boxed`, or else what "the answer is".

    A short answer that is stated after the box replaces it, unless it only says the same again.
    Of these marked answers, one that `fits` the question is preferred. All that comes before
    `</think>` is left out, unless nothing comes after it.
    """
    reply = reply.rpartition("</think>")[2].strip() or reply.replace("</think>", "").strip()
    marked = []
    if hashes := _HASHES.search(reply):
        marked.append(_boxed(hashes[1]) or FinalAnswer(hashes[1].strip(), "hashes"))
    if box := _boxed(reply):
        later = _stated(_NEXT_QUESTION.split(_BOX.split(reply)[-1])[0])
        if later and _is_short(later.text) and not _restates(later, box):
            marked.append(later)
        marked.append(box)
    if stated := _stated(reply):
        marked.append(stated)
    return next(chain(filter(fits, marked), marked), FinalAnswer(reply, None))


def _boxed(text: str) -> FinalAnswer | None:
    box = last_box(text)
    return FinalAnswer(box.strip(), "box") if box else None


def _stated(text: str) -> FinalAnswer | None:
    """Return what follows the last "answer is", or its like."""
    for stated in reversed(list(_ANSWER_IS.finditer(text))):
        rest = text[stated.end() : stated.end() + MAX_CHARACTERS]
        math = re.match(_MATH, rest)  # which may run over several lines
        line = math[0] if math and "\n" in math[0] else rest.partition("\n")[0]
        # In the middle of a reply, "Answer:" may as well introduce the working.
        if line and (not stated["label"] or line == rest or _SHORT_ANSWER.fullmatch(line)):
            return FinalAnswer(_END_OF_ANSWER.split(line)[0].strip(), "words")
    return None


def _is_short(text: str) -> bool:
    """Return whether a text is an answer alone, and no remark such as "correct"."""
    return bool(_SHORT_ANSWER.fullmatch(text)) or bool(_SUM.fullmatch(as_latex(text)))


def _restates(later: FinalAnswer, box: FinalAnswer) -> bool:
    """Return whether a later answer is the box's again: as text, as a number, or rounded."""
    if without_typesetting(later.formula) == without_typesetting(box.formula):
        return True
    if later.number is None:
        return False
    is_exact_form = re.search(r"\\(?:sqrt|pi|[dt]?frac)|/", box.quantity)
    return later.number == box.number or bool(is_exact_form and "." in later.quantity)


def last_box(text: str) -> str | None:
    r"""Return the content of the last `\boxed`, or None if there is none or it is not closed."""
    if not (boxes := list(_BOX.finditer(text))):
        return None
    rest, depth = text[boxes[-1].end() :], 0
    if not rest.startswith("{"):
        return rest.partition("$")[0].partition("\n")[0]
    for brace in re.finditer(r"\\.|[{}]", rest):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return rest[1 : brace.start()]
    return None


def right_side(formula: str) -> str:
    """Return the right-hand side of an equation, or the whole of any other formula."""
    return re.split(r"(?<![<>!])=|≈|\\approx", formula)[-1].strip()


def _has_words(text: str) -> bool:
    """Return whether a text has words other than "and" and "or", outside any braces."""
    return bool(_WORD.search(re.sub(r"\{[^{}]*\}", "", text)))
