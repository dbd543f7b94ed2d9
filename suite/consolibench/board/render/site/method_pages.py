"""Collects what the site shows on each method's page: its rows, its commands and its source."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from consolibench.board.load import is_baseline
from consolibench.board.missing import source_of
from consolibench.board.render.site.commands import repeat_commands
from consolibench.board.render.site.facts import card_facts, declared_facts
from consolibench.board.tables import Row, Table
from consolibench.catalogue import lookup
from consolibench.catalogue.present import Present
from consolibench.metrics.intervals import Estimate
from consolibench.parsing.methods import MethodSpec
from consolibench.parsing.sources import ENTRY
from consolibench.records.entries import Entry, format_settings, format_value, swept_value


class Part(NamedTuple):
    """A result at one value of a sweep, such as one budget."""

    heading: str
    score: Estimate | None
    settings: list[str]  # those that are not the same at every value


class Result(NamedTuple):
    """A method's row in one table, with what it ran with."""

    table: Table
    row: Row
    settings: list[str]  # those that all its parts share, and that are not the page's defaults
    parts: list[Part]
    commands: list[str]  # they repeat it, if any can


@dataclass
class MethodPage:
    """The page of one version of a method."""

    entry: Entry
    spec: MethodSpec | None  # None if its source was not kept
    results: list[Result] = field(default_factory=list)

    @property
    def facts(self) -> list[tuple[str, str]]:
        """The heading and the text of each fact on its card, and of each declaration."""
        return [*(card_facts(self.spec) if self.spec else ()), *declared_facts(self.entry.first)]

    @property
    def file_name(self) -> str:
        """The page's file name. Except for a baseline, a hash tells the versions apart."""
        first = self.entry.first
        name = lookup.safe_name(first.method)
        if not is_baseline(first):
            name = f"{name[:50]}-{lookup.safe_name(first.provenance.method_source)[:8]}"
        return f"{first.family}-{name}.html"

    @property
    def files(self) -> list[tuple[str, str]]:
        """The name and the text of the method's file, followed by the files that it imports."""
        files = self.spec.code.source.files if self.spec else {}
        ordered = (files[module] for module in sorted(files, key=lambda module: module != ENTRY))
        return [(Path(file.path).name, file.text) for file in ordered if file.text]


def method_pages(tables: Sequence[Table], present: Present) -> dict[str, MethodPage]:
    """Return the page of each method in the tables, by `version_of` its entries."""
    pages: dict[str, MethodPage] = {}
    rows = [(table, row) for table in tables for row in table.rows if row.mean.is_one_method]
    # A page describes the method as its first row has it, so the current rows come first.
    rows.sort(key=lambda pair: (bool(pair[0].outdated), not pair[1].current))
    for table, row in rows:
        entry = row.mean.parts[0]
        key = version_of(entry)
        page = pages[key] = pages.get(key) or MethodPage(entry, source_of(entry))
        if not table.summary_tasks:
            defaults = page.spec.defaults if page.spec else {}
            page.results.append(_result(table, row, defaults, present))
    return pages


def _result(table: Table, row: Row, defaults: dict[str, Any], present: Present) -> Result:
    shared = row.mean.shared_params
    changed = {k: v for k, v in shared.items() if k not in defaults or defaults[k] != v}
    params = {format_value(swept_value(part.first)): part.first.params for part in row.mean.parts}
    parts = []
    for value, heading in table.swept_values.items():
        own = {k: v for k, v in params.get(value, {}).items() if k not in shared}
        parts.append(Part(heading, row.parts.get(value), format_settings(own)))
    return Result(table, row, format_settings(changed), parts, repeat_commands(table, row, present))


def version_of(entry: Entry) -> str:
    """Return a key that is equal for the entries that share a page. A baseline has one page."""
    first = entry.first
    version = "" if is_baseline(first) else first.provenance.method_version
    return f"{first.family}/{first.method}/{version}"
