"""What every family's readers of users' files share: the names of splits, and their messages."""

import re
from collections.abc import Iterable

from consolibench.core.errors import UsageError
from consolibench.family.data import warn

_SPLITS = {
    **dict.fromkeys(("train", "training", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval"), "validation"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}


def _words(name: str) -> list[str]:
    """Split a name such as `X_train`, `trainLabels` or `test-00001` into lower-case words."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def split_in_name(name: str) -> str | None:
    """Return the split that a name mentions, or None if it mentions none or several."""
    named = {_SPLITS[word] for word in _words(name) if word in _SPLITS}
    return named.pop() if len(named) == 1 else None


def parse_split(value: object, where: str) -> str:
    """Return the split that a row's `split` field names. `where` locates it in an error."""
    if (split := split_in_name(text := as_text(value))) is None:
        raise UsageError(f"{where} has the split {text!r:.40}; write train, validation or test.")
    return split


def without_split(name: str) -> str:
    """Remove the split from a name, so that `y_train` becomes `y`. Other names are unchanged."""
    return "_".join(w for w in _words(name) if w not in _SPLITS) if split_in_name(name) else name


def as_text(value: object) -> str:
    """Return the text of a cell, which NumPy or Arrow may hold as bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def short_list(names: Iterable[object], most: int = 6) -> str:
    """Join the first few names with commas, for a message."""
    shown = [f"{name!s:.40}" for name in names]
    return ", ".join([*shown[:most], "…"] if len(shown) > most else shown)


def warn_of(names: Iterable[object], message: str) -> None:
    """If there are any `names`, give the warning `message` with them in place of its `%s`."""
    if listed := short_list(names):
        warn(listed.join(message.rsplit("%s", 1)))  # a path in it may hold a %
