"""Reads a user's own questions and answers."""

import json
import logging
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

from consolibench.core.errors import UsageError
from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace
from consolibench.family.data import locate, stamp, warn
from consolibench.family.own_data import parse_split, split_in_name, warn_of
from consolibench.family.splits import hold_out, tested_split, training_rows
from consolibench.language.answers import Kind, as_number, final_answer, is_right
from consolibench.language.data import contexts
from consolibench.language.data.formats import Problem, Row, decimal
from consolibench.language.data.json_rows import checked_text, read_rows
from consolibench.language.task import MIN_TRAINING, Own

log = logging.getLogger(__name__)

_READER_REVISION = 4  # raise this when the same files would be read differently
# For each role, the fields that are put below each other, and for each field its usual names.
_USUAL_NAMES = {
    "question": [{"instruction"}, {"question", "problem", "prompt", "input", "query"}],
    "solution": [{"solution", "rationale", "reasoning"}],
    "answer": [{"answer", "target", "output", "response", "completion"}],
}
# Fields without which a question can seldom be answered.
_PARTS_OF_A_QUESTION = contexts.USUAL_NAMES | {"choices", "options"}

# Matches "7 apples", "14 / 2 = 7" and "So she has 7 apples.", but not "Apollo 11".
_QUANTITY = r"[-−]?\$?\d[\d,]*(?:\.\d+)?%?(?: [a-z]{2,}){0,3}"
_ENDS_IN_A_NUMBER = re.compile(rf"(?:^|= ?){_QUANTITY}\.?$| {_QUANTITY}[.!]$")
# Endings whose last number is not the whole answer.
_MORE_THAN_A_NUMBER = re.compile(
    r"""(?: \d,(?!\d{3}(?!\d))[\d,.]+                                  # 3,5
          | \d\ (?:hundred|thousand|[mb]illion|trillion|dozen)         # 5 million
          | (?<!\d)\d{1,3}\ \d{3}(?:\.\d+)? | \d,?\ (?:and|or)\ -?[\d.]+  # 1 000; 2 or 3
          | (?:^|[a-z,:]\ )[a-z]\w*\ ?=\ ?-?[\d.]+
            (?:[,;]|,?\ and|,?\ or)\ ?[a-z]\w*\ ?=\ ?-?[\d.]+           # x = 2, y = 3
        )\D*$""",
    re.VERBOSE | re.IGNORECASE,
)


class _Entry(NamedTuple):
    """A row of a user's file."""

    problem: Problem
    split: str | None  # if the row names one
    clues: contexts.Clues


def find(
    data: Own, split: str, workspace: Workspace, *, trained_on: bool
) -> tuple[str, Callable[[], list[Problem]], object]:
    """Return where a split is, a function that reads it, and a key that changes with its files.

    The test is a separate file, or else the rows whose `split` says so. With neither, part of the
    problems is held out if they are `trained_on`, and otherwise all of them are the test.
    """
    test = locate(data.test, workspace) if data.test else None
    main = test if test and not trained_on else locate(data.problems, workspace)
    read = partial(_read_split, data, split, main, test, trained_on=trained_on)
    options = data.model_dump(mode="json", exclude={"licence"})
    key = [_READER_REVISION, options, split, trained_on, stamp([main, test] if test else [main])]
    return str(test if test and split == "test" else main), read, key


def _read_split(
    data: Own, split: str, main: Path, test: Path | None, *, trained_on: bool
) -> list[Problem]:
    """Return the problems of "train" or of "test". They share no question and no context."""
    entries = _read_file(data, main) if trained_on or not test else []
    if test:
        entries = [entry._replace(split=None) for entry in entries if entry.split != "test"]
        entries += [entry._replace(split="test") for entry in _read_file(data, test)]
    problems = [entry.problem for entry in entries]
    if data.context is not False:
        clues = [entry.clues for entry in entries]
        shared = contexts.shared_contexts(clues, main, may_refuse=trained_on and not data.context)
        problems = [p._replace(context=shared.get(p.question, "")) for p in problems]

    tested = tested_split({entry.split for entry in entries})
    is_test = [entry.split == tested for entry in entries]
    if not any(is_test):
        hashes = [digest(problem.group) for problem in problems]
        held = hold_out(hashes, data.test_share, at_least=1) if trained_on else set(hashes)
        is_test = [key in held for key in hashes]
    if split == "test":
        return _without_repeats(list(compress(problems, is_test)), test or main)
    return _training_problems(problems, is_test, main)


def _without_repeats(problems: list[Problem], path: Path) -> list[Problem]:
    """Return each test problem once: its copies would count as further evidence."""
    different = list(dict.fromkeys(problems))
    if repeats := len(problems) - len(different):
        warn(f"In {path}, {repeats:,} test problems repeat another, so they are left out.")
    return different


def _training_problems(problems: list[Problem], is_test: list[bool], path: Path) -> list[Problem]:
    """Return the problems that may be trained on, or raise an error if they are too few."""
    sharing = {problem.question for problem in problems if problem.context}
    if sharing:
        log.info("%d questions share a context with another, and stay with it.", len(sharing))
    overlap = "problems have their question or context in the test too"
    rows = training_rows([problem.group for problem in problems], is_test, path, overlap)
    if (left := len({problems[row].group for row in rows})) < MIN_TRAINING:
        what = "contexts" if sharing else "questions"
        fix = "write `context: false` under `data:` if the test may share them, " if sharing else ""
        raise UsageError(
            f"{path} leaves {left} {what} to train on, and {MIN_TRAINING} are needed; add more, "
            f"{fix}or use them as a test alone with --set task.train=gsm8k."
        )
    return [problems[row] for row in rows]


def _read_file(data: Own, path: Path) -> list[_Entry]:
    """Return a file's problems, each with what its row says of its split and its context."""
    given = {"question": data.question, "solution": data.solution, "answer": data.answer}
    named = {role: [name.lower() for name in _listed(names)] for role, names in given.items()}
    ignored = {str(name).strip().lower() for name in data.ignore}
    required = {*chain(*named.values())}
    fields = {
        role: [{name} for name in named[role]] or [names - required - ignored for names in usual]
        for role, usual in _USUAL_NAMES.items()
    }
    used = set[str]().union(*chain(*fields.values()))
    context = {data.context.lower()} if data.context else set()

    rows, found = [], set[str]()
    for line, row in read_rows(path):
        where, lower = f"Line {line} of {path}", {k.strip().lower(): v for k, v in row.items()}
        if missing := (required | context) - lower.keys():
            raise UsageError(f"{where} has no field {min(missing)}, only {', '.join(row):.200}.")
        problem = _problem(row, fields, where)
        clues = _clues(problem.question, lower, named["question"], context)
        rows.append((problem, None if "split" in ignored else lower.get("split"), clues, where))
        found |= {name for name, value in lower.items() if value not in (None, "", [])}
    if not rows:
        raise UsageError(f"{path} holds no problems; it needs a JSON object on each line.")

    # Some sets call a subject or a difficulty their `split`.
    has_splits = any(split_in_name(str(split)) for _, split, _, _ in rows)
    unused = found - used - ignored - ({"split"} if has_splits else set())
    if needed := unused & _PARTS_OF_A_QUESTION:
        raise UsageError(
            f"The model would not be shown the field {min(needed)} of {path}; list the parts of "
            "the question under `data:`, as in `question: [context, question, choices]`, or write "
            f"`ignore: {min(needed)}` there."
        )
    warn_of(
        sorted(unused - context),
        f"Not used from {path}: %s. List them under `data:`, as `ignore:` or as parts of the "
        "question, as in `question: [context, question, choices]`.",
    )
    return [
        _Entry(problem, parse_split(split, where) if has_splits and split else None, clues)
        for problem, split, clues, where in rows
    ]


def _listed(names: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (names,) if names and isinstance(names, str) else tuple(names or ())


def _clues(question: str, row: Row, parts: list[str], context: set[str]) -> contexts.Clues:
    """Return what a row, whose fields are in lower case, says about its context.

    `parts` are the fields that the task lists as the question, and `context` has any that it names.
    """

    def texts(names: Iterable[str]) -> list[str]:
        values = (row[name] for name in names if row[name] not in (None, "", []))
        return [value if isinstance(value, str) else json.dumps(value) for value in values]

    stated = context or [name for name in parts if name in contexts.USUAL_NAMES]
    asking = set[str]().union(*_USUAL_NAMES["question"])
    leading = (name for name in parts[:-1] if name not in asking | _PARTS_OF_A_QUESTION)
    return contexts.Clues(question, "\n".join(texts(stated)), texts(leading))


def _problem(row: Row, fields: dict[str, list[set[str]]], where: str) -> Problem:
    """Make a problem from a row. `fields` is like `_USUAL_NAMES`, and `where` is for errors."""
    question, solution, answer = (
        "\n".join(filter(None, (_text(row, names, role, where) for names in parts)))
        for role, parts in fields.items()
    )
    if not question or not (solution or answer):
        role = "answer" if question else "question"
        raise UsageError(
            f"{where} has no {role} (its fields: {', '.join(row):.200}); fill it in, or name the "
            f"field in the task file, as in `{role}: NAME` under `data:`."
        )
    final, kind = _answer_and_kind(answer or solution)
    if solution and answer and not is_right(solution, final, kind):
        if (stated := final_answer(solution)).mark in ("hashes", "box"):
            raise UsageError(
                f"{where} has the answer {final:.40}, but its solution comes to {stated.text:.40}; "
                "correct one of them."
            )
        solution += f"\n#### {final}"  # teach the model to end with its answer
    return Problem(question, solution or answer, final, kind)


def _answer_and_kind(text: str) -> tuple[str, Kind]:
    """Return the final answer of a text, and its kind, which decides how replies are compared."""
    final = final_answer(text)
    if as_number(final.line) is not None:
        # It counts as a number only if the text, given as a reply, would be graded as that number.
        return final.line, "number" if is_right(text, final.line, "number") else "text"
    is_number = _ENDS_IN_A_NUMBER.search(final.line) and not _MORE_THAN_A_NUMBER.search(
        final.line[-200:]
    )
    if final.mark != "box" and is_number and final.number is not None:
        return decimal(final.number), "number"
    if (word := final.line.lower().rstrip(".")) in ("true", "yes", "false", "no"):
        return str(word in ("true", "yes")), "boolean"
    return final.line, "expression"


def _text(row: Row, names: set[str], role: str, where: str) -> str:
    """Return the checked text of the one field whose name is among `names`, or "" if none is."""
    keys = [key for key in row if key.strip().lower() in names and row[key] not in (None, "")]
    if len(keys) > 1:
        raise UsageError(
            f"{where} has both {keys[0]} and {keys[1]}; say which is the {role}, as in "
            f"`{role}: {keys[0]}` under `data:`."
        )
    value = row[keys[0]] if keys else ""
    if role == "question" and isinstance(value, list) and all(isinstance(v, str) for v in value):
        value = "\n".join(f"({chr(65 + n) if n < 26 else n + 1}) {v}" for n, v in enumerate(value))
    return checked_text(value, role, where).strip()
