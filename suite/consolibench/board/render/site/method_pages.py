"""Collects what the site shows on each method's page: its rows, its commands and its source."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from consolibench.board.load import is_baseline
from consolibench.board.missing import source_of
from consolibench.board.render.site.commands import repeat_commands
from consolibench.board.tables import Row, Table
from consolibench.catalogue import lookup
from consolibench.catalogue.present import Present
from consolibench.parsing.methods import MethodSpec
from consolibench.parsing.sources import ENTRY
from consolibench.records.entries import Entry


@dataclass
class MethodPage:
    """The page of one version of a method."""

    entry: Entry
    spec: MethodSpec | None  # None if its source was not kept
    results: list[tuple[Table, Row]] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)  # they repeat the results, where any can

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
    for table in sorted(tables, key=lambda table: bool(table.summary_tasks)):
        for row in (row for row in table.rows if row.mean.is_one_method):
            entry = row.mean.parts[0]
            key = version_of(entry)
            if key not in pages:
                pages[key] = MethodPage(entry, source_of(entry))
            if not table.summary_tasks:
                pages[key].results.append((table, row))
                pages[key].commands += repeat_commands(table, row, present)
    return pages


def version_of(entry: Entry) -> str:
    """Return a key that is equal for the entries that share a page. A baseline has one page."""
    first = entry.first
    version = "" if is_baseline(first) else first.provenance.method_version
    return f"{first.family}/{first.method}/{version}"
