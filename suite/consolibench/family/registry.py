"""The list of task families. A new family is one more line here."""

from functools import cache
from typing import TYPE_CHECKING

from consolibench.core.errors import unknown
from consolibench.core.lazy import resolve

if TYPE_CHECKING:  # `bench --help` lists the families, and should not wait for pydantic
    from consolibench.family.interface import Family

# In the order in which boards show them.
_LOCATIONS = {
    "vision": "consolibench.vision.family:FAMILY",
    "continual": "consolibench.continual.family:FAMILY",
    "episodic": "consolibench.episodic.family:FAMILY",
    "language": "consolibench.language.family:FAMILY",
}

FAMILIES = tuple(_LOCATIONS)


@cache
def load_family(name: str) -> "Family":
    """Import the family of that name, and return it."""
    if name not in _LOCATIONS:
        raise unknown("family", name, FAMILIES)
    family: Family = resolve(_LOCATIONS[name])
    return family
