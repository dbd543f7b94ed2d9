"""The source behind an entry, and the settings that give the entry again."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from consolibench.core import catalogue
from consolibench.core.entries import Entry
from consolibench.core.errors import UsageError
from consolibench.core.methods import MethodSpec, read_method


def source_of(entry: Entry) -> MethodSpec | None:
    """The method as it ran, if that was kept."""
    wanted = entry.first.provenance.method_source
    return next((spec for spec in _sources(entry) if spec.code.source.digest == wanted), None)


def changed_settings(entry: Entry) -> dict[str, list[Any]]:
    """Its parameters that are not known to be the defaults, as `--set` takes them."""
    defaults = spec.defaults if (spec := source_of(entry)) else {}
    return {k: [v] for k, v in entry.first.params.items() if (k, v) not in defaults.items()}


def _sources(entry: Entry) -> Iterator[MethodSpec]:
    name, family = entry.first.method, entry.first.family
    with suppress(UsageError):
        yield catalogue.find_method(catalogue.plain_name(name), family)
    for path in (entry.parts[0] if entry.parts else entry).folders[0].glob("source/*.py"):
        with suppress(UsageError):  # a helper, which defines no method
            yield read_method(path, name)
