"""What a user asks to see of a board: which rows and columns, and under which names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from consolibench.board.comparators import came_with_its_method
from consolibench.board.compare import matches
from consolibench.board.labels import comparator_label, mean_settings, with_plain_name
from consolibench.board.leaderboard import Board
from consolibench.board.tables import ABLATION, Comparator, Row, Table
from consolibench.core.errors import UsageError, unknown
from consolibench.records.entries import Entry, format_settings, is_own_ablation

_NAMING = re.compile(r"([^=]+?(?:\s+[\w-]+=[^\s=]+)*)\s*=\s*(\S.*)", re.DOTALL)


@dataclass(frozen=True)
class View:
    """The options of a display. A method is given as `matches` takes it: "dropout p=0.8"."""

    methods: Sequence[str] = ()  # by default, all
    columns: Sequence[str] = ()  # by default, those of the format
    names: Mapping[str, str] = field(default_factory=dict)  # display names, by method
    all_versions: bool = False
    diagnostics: bool = False  # whether to show every column, in a format that would not

    def require_known(self, entries: Sequence[Entry]) -> None:
        """Raise `UsageError` if a method that is asked for or renamed is none of the `entries`."""
        for reference in (*self.methods, *self.names):
            if not any(matches(entry, reference, any_version=True) for entry in entries):
                known = {name for entry in entries for name in (entry.first.method, entry.label)}
                raise unknown("method among the results", reference, known)

    def wants(self, entry: Entry) -> bool:
        """Return whether the entry is of a method asked for."""
        any_version = self.all_versions or not self._names_a_version
        return not self.methods or any(
            matches(entry, reference, any_version=any_version) for reference in self.methods
        )

    def narrowed(self, board: Board) -> Board:
        """Return the board with only the methods asked for, and their own ablations."""
        self.require_known([e for t in board.tables for row in t.rows for e in row.mean.parts])
        if not self.methods:
            return board
        tables = [table for table in map(self._narrowed, board.tables) if table.rows]
        return replace(board, tables=tables, not_run=[])

    def shown(self, board: Board) -> Board:
        """Return the board as people see it: narrowed, without earlier versions, and renamed."""
        board, all_versions = self.narrowed(board), self.all_versions or self._names_a_version
        tables = [self.renamed(table.shown(all_versions=all_versions)) for table in board.tables]
        return replace(board, tables=tables)

    def renamed(self, table: Table) -> Table:
        """Return the table with display names. The settings that they hide become a note."""
        among = [part for row in table.rows for part in row.mean.parts]
        rows, notes = [], list(table.ranking.notes)
        for row in table.rows:
            mean = row.mean.renamed(partial(self.renamed_entry, among=among))
            comparators = {
                role: comparator._replace(name=self._comparator_name(comparator, row))
                for role, comparator in row.comparators.items()
            }
            rows.append(replace(row, mean=mean, comparators=comparators))
            said = {*mean_settings(mean), *table.ranking.declared}
            hidden = {k: v for k, v in mean_settings(row.mean).items() if k not in said}
            if hidden and mean.is_one_method and row.remark != ABLATION:
                notes.append(f"{table.name(rows[-1])} has {' '.join(format_settings(hidden))}.")
        return replace(table, rows=rows, ranking=replace(table.ranking, notes=tuple(notes)))

    def renamed_entry(self, entry: Entry, among: Sequence[Entry]) -> Entry:
        """Return the entry under its display name, if it has one.

        It keeps only the settings that tell it from its namesakes `among` the other entries.
        """
        reference = self._naming(entry)
        if reference is None:
            return entry
        first, name, is_ablation = entry.first, self._name(entry), is_own_ablation(entry)
        namesakes = [
            other.first.params
            for other in among
            if (other.first.method, self._name(other)) == (first.method, name)
            and is_own_ablation(other) == is_ablation
        ]
        switches = first.declarations["ablation"] if is_ablation else ()
        settings = {
            key: value
            for key, value in entry.settings.items()
            if any(params.get(key) != value for params in namesakes)
            or (key in switches and f" {key}=" not in reference.replace("-", "_"))
        }
        return replace(entry, name=name, settings=settings)

    @property
    def _names_a_version(self) -> bool:
        return any("@" in reference for reference in self.methods)

    def _naming(self, entry: Entry) -> str | None:
        """Return the most specific of the keys of `names` that the entry matches."""
        found = (key for key in self.names if matches(entry, key, any_version=True))
        return max(found, key=lambda key: ("@" in key, key.count("=")), default=None)

    def _name(self, entry: Entry) -> str:
        """Return the entry's display name, or "". An earlier version keeps its hash."""
        reference = self._naming(entry)
        if reference is None:
            return ""
        is_clear = entry.current or "@" in reference
        version = "" if is_clear else f"@{entry.first.provenance.method_source[:6]}"
        return self.names[reference] + version

    def _comparator_name(self, comparator: Comparator, row: Row) -> str:
        if not any(map(self._naming, comparator.mean.parts)):
            return comparator.name
        named = comparator.mean.renamed(lambda part: self.renamed_entry(with_plain_name(part), []))
        # A method's own ablation is called by its settings, unless it has a display name itself.
        if is_own_ablation(named.parts[0]) and mean_settings(named):
            return comparator.name
        return comparator_label(row.mean, named)

    def _wants_row(self, row: Row) -> bool:
        wanted = map(self.wants, row.mean.parts)
        return any(wanted) if row.mean.is_one_method else all(wanted)

    def _narrowed(self, table: Table) -> Table:
        asked = list(filter(self._wants_row, table.rows))
        keys = {row.mean.key for row in asked}
        for row in asked:
            ablation = row.comparators.get(ABLATION)
            if ablation and came_with_its_method(ablation.mean.parts[0]):
                keys.add(ablation.mean.key)
        rows, follows = [], True  # whether the ranked row above is shown too
        for row in table.rows:
            is_kept = row.mean.key in keys
            if is_kept:
                rows.append(replace(row, tied_with_previous=row.tied_with_previous and follows))
            follows = is_kept if row.rank else follows
        methods = {row.first.method for row in rows}
        return replace(table, rows=rows, missing=[m for m in table.missing if m.method in methods])


def parse_names(assignments: Iterable[str] | None) -> dict[str, str]:
    """Return the display names that `--name` gives, by method."""
    names = {}
    for assignment in assignments or ():
        found = _NAMING.fullmatch(assignment.strip())
        if not found:
            raise UsageError(
                f'--name takes METHOD=NAME, such as mine="Sleep (ours)", not {assignment!r}.'
            )
        names[found[1]] = found[2]
    return names
