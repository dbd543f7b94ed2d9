"""Turns the labels in a user's files into the names of classes, and those into numbers."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from consolibench.core.errors import UsageError
from consolibench.family.own_data import as_text, short_list, warn_of
from consolibench.images.data.schemas import MAX_CLASSES, Own

log = logging.getLogger(__name__)

_FEW = 5  # a class this small may be a typing mistake


def class_name(label: object, root: Path) -> str:
    """Give one spelling to 3, 3.0 and " 03", and to an accent as Linux and macOS store it."""
    text = unicodedata.normalize("NFC", as_text(label)).strip()
    if label is None or label != label or not text:
        raise UsageError(f"An example in {root} has no class; give it one, or remove it.")
    whole = re.fullmatch(r"([-+]?\d{1,18})([.,]0*)?", text)
    return str(int(whole[1])) if whole else text


def settle_spellings(
    names: list[str], is_test: NDArray[np.bool_], data: Own, root: Path
) -> list[str]:
    """Return each row's class, with one name for the spellings that are the same class.

    `A` and `a` may well be two classes, as they are in EMNIST, so the task must say.
    """
    plain = {name: _plain_spelling(name) for name in set(names)}
    if data.similar_classes == "join":
        return [plain[name] for name in names]
    spellings = defaultdict(list)
    for name in sorted(set(compress(names, ~is_test))):
        spellings[plain[name]].append(name)
    similar = ["/".join(same) for same in spellings.values() if len(same) > 1]
    if similar and data.similar_classes is None:
        raise UsageError(
            f"{root} has classes that are spelt nearly alike ({short_list(similar)}); write "
            "`similar_classes: join` or `similar_classes: keep` under `data:`."
        )
    # The test split may spell a class in its own way.
    only_spelling = {key: same[0] for key, same in spellings.items() if len(same) == 1}
    return [only_spelling.get(plain[name], name) for name in names]


def _plain_spelling(name: str) -> str:
    """Drop letter case, the width of letters, invisible marks, spacing and a final stop."""
    words = re.split(r"[\s_]+", unicodedata.normalize("NFKC", name).lower())
    return "".join(filter(str.isprintable, " ".join(words))).removesuffix(".") or name


def number_classes(names: list[str], is_test: NDArray[np.bool_], root: Path) -> NDArray[np.int64]:
    """Return each row's class number. Numeric names come first, by value, then the others."""
    counts = Counter(name for name, test in zip(names, is_test, strict=True) if not test)
    if not 2 <= len(counts) <= min(MAX_CLASSES, max(2, counts.total() // 2)):
        raise UsageError(
            f"{root} has {len(counts):,} classes ({short_list(counts)}) for {counts.total():,} "
            f"training examples; a task needs 2 to {MAX_CLASSES:,}, with several examples of each."
        )
    order = sorted(
        counts, key=lambda n: (0, int(n), n) if re.fullmatch(r"-?\d+", n) else (1, n.lower(), n)
    )
    log.info("Classes: %s.", short_list((f"{name} ({counts[name]:,})" for name in order), 20))
    rare = (name for name in order if counts[name] < _FEW)
    warn_of(rare, f"These classes have fewer than {_FEW} examples: %s.")
    numbers = {name: number for number, name in enumerate(order)}
    if untrained := {*names} - {*numbers}:
        raise UsageError(
            f"The class {min(untrained)} of {root} is in the test split alone; "
            "give it training examples of its own, under the same name, or remove it."
        )
    return np.array([numbers[name] for name in names], np.int64)
