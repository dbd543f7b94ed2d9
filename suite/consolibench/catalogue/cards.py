"""Reads a submission's `card.yaml`, which gives its authors, licence and requirements."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from consolibench.core.errors import UsageError, describe_invalid, printable
from consolibench.family.task import Schema
from consolibench.parsing.methods import MethodSpec
from consolibench.parsing.yaml_files import read_yaml

CARD = "card.yaml"
METHOD = "method.py"

_SPELLINGS = {"author": "authors", "license": "licence"}


def _plain_requirement(text: str) -> str:
    """Accept only a package's name and versions. An option, URL or path could run any code."""
    with suppress(InvalidRequirement):
        parsed = Requirement(text)
        if not (parsed.url or parsed.marker or parsed.name.endswith((".whl", ".zip", ".gz"))):
            return str(parsed)
    raise ValueError(
        f"{text!r:.60} is no requirement; list names on PyPI, one to a line, such as scipy>=1.13"
    )


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def _listed_or_none(given: Any) -> Any:
    return [] if str(given).lower() in ("none", "no", "n/a") else _listed(given)


_Line = Annotated[
    str,
    Field(min_length=1, max_length=500),
    AfterValidator(lambda text: printable(" ".join(text.split()))),
]
_Requirement = Annotated[_Line, AfterValidator(_plain_requirement)]


class Card(Schema):
    """Who made a method, and what it needs besides the suite."""

    authors: Annotated[tuple[_Line, ...], Field(min_length=1), BeforeValidator(_listed)]
    paper: _Line | None = None
    licence: _Line
    requirements: Annotated[
        tuple[_Requirement, ...], Field(max_length=20), BeforeValidator(_listed_or_none)
    ] = ()


def read_card(folder: Path) -> Card:
    """Read and validate the card in a submission's folder."""
    path, content = folder / CARD, {}
    for key, value in read_yaml(path).items():
        name = _SPELLINGS.get(key.lower(), key.lower())
        if name in content:
            raise UsageError(f"{path} gives {name} twice; keep one.")
        content[name] = value
    try:
        return Card.model_validate(content)
    except ValidationError as error:
        raise UsageError(f"{path} is not a valid card: {describe_invalid(error)}.") from error


def card_of(method: MethodSpec) -> Card | None:
    """Return the card beside a method, or None if the method is not a submission."""
    path = Path(method.path)
    return read_card(path.parent) if path.name == METHOD and path.with_name(CARD).exists() else None
