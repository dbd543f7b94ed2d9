"""From the entries of one table to its rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from consolibench.board.choice import choose, find_companion
from consolibench.board.rows import Row, Table
from consolibench.core.entries import Entry, spell_value, swept_value, table_key, task_label
from consolibench.core.family import Companion, Ranking, load_family
from consolibench.core.records import Record
from consolibench.metrics.samples import Sample


class Pool:
    """The entries that a row's ablation and control are found among."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self._found: dict[str, tuple[Entry, Sample] | None] = {}

    def companion(self, wanted: Companion) -> tuple[Entry, Sample] | None:
        """The entry that stands for it, with its scores."""
        if (key := repr(wanted)) not in self._found and self.entries:
            found = find_companion(wanted, self.entries, ranking_of(self.entries[0]))
            self._found[key] = (found, _scores(found)) if found else None
        return self._found.get(key)

    def row(self, entry: Entry) -> Row:
        """Of any entry that may be compared with these."""
        family, first = load_family(entry.first.family), entry.first
        parts = {
            spell_value(value): None for values in first.task_sweep.values() for value in values
        }
        scored = {spell_value(swept_value(part)): _scores(part).mean() for part in entry.parts}
        if entry.lacks:
            return Row(entry, None, parts=parts | scored, lacks=entry.lacks, remark="incomplete")
        found = {role: self.companion(wanted) for role, wanted in family.companions(first).items()}
        role = first.declarations.get("role", "entry")
        return Row(
            entry,
            _scores(entry),
            {name: companion[1] for name, companion in found.items() if companion},
            family.standing(entry, self.entries),
            scored,
            remark="" if role == "entry" else str(role),
        )


def representatives(entries: Sequence[Entry]) -> list[tuple[Entry, int]]:
    """The entry that stands for each method in a table, with how many settings were tried."""
    ranking = ranking_of(entries[0])
    settings = defaultdict(list)
    for entry in entries:
        declared = [entry.first.declarations.get(name) for name in ranking.declared]
        # With nothing to choose by but the test, every setting keeps its row.
        settings[entry.name if ranking.validation else entry.label, *declared].append(entry)
    return [(best, len(tried)) for tried in settings.values() if (best := choose(tried, ranking))]


def ranking_of(entry: Entry) -> Ranking:
    """How the entry's table is ranked."""
    return load_family(entry.first.family).ranking(entry.first)


def title_of(record: Record) -> str:
    """Of the record's table."""
    title = f"{task_label(record)}, {record.protocol}"
    if record.provenance.data_differs:
        title += f", on other data ({record.provenance.data})"
    return title


def told_apart(tables: list[Table]) -> list[Table]:
    """Titles that would be the same, as after an edit of a task file, get more detail."""
    counts = Counter(table.title for table in tables)
    return [
        replace(t, title=f"{t.title}, version {t.first.task_version} ({table_key(t.first)[:6]})")
        if counts[t.title] > 1
        else t
        for t in tables
    ]


def _scores(entry: Entry) -> Sample:
    return Sample.of(entry, ranking_of(entry).score.metric)
