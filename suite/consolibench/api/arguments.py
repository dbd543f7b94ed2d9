"""Checks the arguments of the Python interface, and converts them to what the catalogue takes."""

import inspect
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from pydantic import TypeAdapter, ValidationError

from consolibench.api.classes import method_of_class
from consolibench.catalogue.references import split_references
from consolibench.core.errors import UsageError, suggest
from consolibench.family import contract
from consolibench.parsing.methods import MethodSpec

Method = str | Path | type  # `method_of_class` says why a class is no method
Methods = Method | Sequence[Method]
References = str | Path | Sequence[str | Path]

P = ParamSpec("P")
R = TypeVar("R")

_IN_WORDS: dict[Any, str] = {
    Method: "the name, file or class of one method",
    Methods: "the name, file or class of a method, or a list of them",
    References: "a name or a file, or a list of them",
    str | Path: "a name or a path",
    Mapping[str, object]: "a dict of values by name",
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
}


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function raise `UsageError` for arguments that do not fit its signature."""
    signature = inspect.signature(function)

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        for name in keywords.keys() - signature.parameters.keys():
            hint = suggest(name, signature.parameters)
            raise UsageError(f"{function.__name__} has no argument {name!r}; {hint}")
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError as error:
            positional = (n for n, p in signature.parameters.items() if p.kind != p.KEYWORD_ONLY)
            raise UsageError(
                f"{function.__name__} takes {' and '.join(positional)}, and then keywords; "
                f"here: {error}."
            ) from None
        for name, value in bound.arguments.items():
            bound.arguments[name] = _validated(signature.parameters[name], value)
        return function(*bound.args, **bound.kwargs)

    return call


def methods_of(methods: Methods) -> list[str | MethodSpec]:
    """Return the names and paths in an argument as text, and read each of its classes."""
    found: list[str | MethodSpec] = []
    for method in dict.fromkeys([methods] if isinstance(methods, str | Path | type) else methods):
        found += [method_of_class(method)] if isinstance(method, type) else split_references(method)
    return found


def sweep_of(params: Mapping[str, object] | None) -> dict[str, list[object]]:
    """Return the values of each parameter. A list is a sweep, and anything else is one value."""
    return {k: v if isinstance(v, list) else [v] for k, v in (params or {}).items()}


def _validated(parameter: inspect.Parameter, given: object) -> object:
    """Return a value as the parameter's type, which is one in `_IN_WORDS`, or that or None."""
    kind, value = parameter.annotation, _plain(given)
    if kind is bool and value in (0, 1, None):
        return bool(value)
    try:
        return TypeAdapter(kind).validate_python(value, strict=True)
    except ValidationError:
        wanted = next(words for known, words in _IN_WORDS.items() if kind in (known, known | None))
        message = f"`{parameter.name}` should be {wanted}, not {reprlib.repr(value)}."
        raise UsageError(message) from None


def _plain(value: Any) -> object:
    """Convert NumPy's and torch's values, and any path or collection, to Python's plain types."""
    if isinstance(value, contract.Method):
        cls = type(value).__name__
        raise UsageError(
            f"That is an instance of {cls}, and each run makes its own; pass the class {cls}, "
            "with its settings in `params`."
        )
    if isinstance(value, str | bytes | type):
        return value
    if isinstance(value, PathLike):
        return Path(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # a number or an array
        return value.tolist()
    if isinstance(value, Iterable):
        return [_plain(item) for item in value]
    is_device = (type(value).__module__, type(value).__name__) == ("torch", "device")
    return str(value) if is_device else value
