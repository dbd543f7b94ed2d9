"""The sentences under a table: its units, what was subtracted, and what its remarks mean."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from consolibench.board.labels import part_label
from consolibench.board.load import is_baseline
from consolibench.board.tables import ABLATION, OTHER_CONTROL, ROLES, VERSUS, Row, Table
from consolibench.core.wording import counted
from consolibench.records.entries import format_settings, swept_value


def score_notes(table: Table, shown: Container[str]) -> Iterator[str]:
    """Yield what a score is, and its seeds unless they have a column among those `shown`."""
    ranking, rows = table.ranking, [row for row in table.rows if row.sample] or table.rows
    unit = "Percent" if ranking.score.percent else "Mean"
    counts = {row.seeds for row in rows}
    if "seeds" in shown:
        yield f"{unit} ± 95% interval."
    elif len(counts) == 1:
        yield f"{unit} ± 95% interval, over {counted(min(counts), 'seed')}."
    else:
        yield f"{unit} ± 95% interval. Seeds: {_by_row(table, [(r, str(r.seeds)) for r in rows])}."
    if table.swept_values:
        yield f"The {ranking.score.metric.replace('_', ' ')} is the mean over {swept_count(table)}."


def swept_count(table: Table) -> str:
    """Return what the scores of a sweep's table are the mean over, such as "4 budgets"."""
    over = "budgets" if table.results.sweeps_budget else f"values of {table.results.parameter}"
    return f"{len(table.swept_values)} {over}"


def combining_notes(table: Table, combines: Container[str]) -> Iterator[str]:
    """Yield how the columns that explain the score combine a sweep: as a "mean" or a "total"."""
    if "mean" in combines:
        yield f"The other metrics are means over the {swept_count(table)} too."
    if "total" in combines:
        yield f"CPU time is the total over the {swept_count(table)}."


def number_notes(table: Table, shown: Container[str]) -> Iterator[str]:
    """Yield what the numbers are, with the facts that have no column among those `shown`."""
    ranking, rows = table.ranking, [row for row in table.rows if row.sample]
    yield from score_notes(table, shown)
    yield from ranking.notes
    for name in ranking.declared:
        values = {row.first.declarations.get(name) for row in table.rows}
        if name not in shown and len(values) == 1:
            yield f"{name.capitalize()}: {values.pop()}."
    subtracted = {
        role: [(row, row.comparators[role].label) for row in rows if row.versus(role)]
        for role in ROLES
        if VERSUS[role] in shown
    }
    if any(subtracted.values()):
        yield f"Differences are paired by seed{' and test item' if ranking.by_item else ''}."
    for role, names in subtracted.items():
        if names and role not in shown:
            same = [name for name in ranking.declared if _varies(table, name)]
            alike = f", with the row's {' and '.join(same)}" if same else ""
            yield f"{role.capitalize()}{alike}: {_by_row(table, names)}."


def remark_notes(table: Table) -> Iterator[str]:
    """Yield the meaning of each remark that occurs in the table, unless it is plain."""
    remarks = {remark for row in table.rows for remark in row.remarks}
    seeds = table.rows[0].mean.parts[0].rank_seeds
    lacked = f"one of the first {seeds} seeds" if seeds > 1 else "the first seed"
    meanings = {
        OTHER_CONTROL: "a check on the entries, but not what is subtracted",
        "provisional": f"lacks {lacked}, so it has no rank",
        "depends on its batch": "its answer to a test item changed with the other items, so it "
        "has no rank",
        "earlier version": "the method's code has changed since, so it has no rank",
    }
    yield from (f"{key.capitalize()}: {text}." for key, text in meanings.items() if key in remarks)
    if not table.summary_tasks:
        yield from _sweep_notes(table)
    if any(row.test_hidden for row in table.rows):
        yield "Validation chooses the setting; --show-test shows the test scores of the others."


def _sweep_notes(table: Table) -> Iterator[str]:
    """Yield the budgets that a method cannot fit, and what was chosen at each swept value."""
    results = table.results
    if results.unfit_methods:
        yield f"Cannot fit any budget here: {', '.join(results.unfit_methods)}."
    for row in table.rows:
        label, declined = row_label(table, row), results.declined_by(row.mean)
        if declined and row.mean.is_one_method:
            some = "" if table.cannot_fit(row) == declined else ", in some seeds"
            yield f"{label} cannot fit budget {', '.join(map(results.heading, declined))}{some}."

        values = defaultdict(list)
        for part in row.mean.parts:
            values[part_label(part, row.mean)].append(results.heading(swept_value(part.first)))
        each = "; ".join(f"{chosen} at {', '.join(at)}" for chosen, at in values.items())
        if not row.mean.is_one_method:
            name = "budget" if results.sweeps_budget else results.parameter
            yield f"Validation chooses the control at each {name}: {each}."
        elif len(values) > 1 and row.settings_tried > 1:
            yield f"Validation chooses for {label}: {each}."
        elif len(values) > 1 and _has_own_settings(row):
            yield f"{label} has {each}."


def _has_own_settings(row: Row) -> bool:
    """Return whether a row's settings are not just the task file's, or those of another row."""
    is_given = is_baseline(row.first) and not any(part.changed for part in row.mean.parts)
    return not (is_given or row.test_hidden or row.remark == ABLATION)


def choice_notes(table: Table) -> Iterator[str]:
    """Yield how many settings validation chose from, for a table whose rows do not say so."""
    tried = [row for row in table.rows if row.settings_tried > 1]
    if tried:
        counts = ", ".join(f"{row.settings_tried} for {row_label(table, row)}" for row in tried)
        yield f"Settings tried on validation: {counts}."


def tie_notes(table: Table) -> Iterator[str]:
    """Yield a note on neighbouring rows that do not differ significantly, if there are any."""
    chains: list[list[str]] = []
    for row in (row for row in table.rows if row.rank):
        if not row.tied_with_previous:
            chains.append([])
        chains[-1].append(row_label(table, row))
    ties = [" ≈ ".join(chain) for chain in chains if len(chain) > 1]
    if ties:
        yield f"Neighbours that cannot be told apart: {'; '.join(ties)}."


def version_notes(table: Table) -> Iterator[str]:
    """Yield how many rows of earlier versions are hidden, if any are."""
    count = table.hidden_versions
    if count == 1:
        yield "1 row of an earlier version is hidden; --all-versions shows it."
    elif count:
        yield f"{count} rows of earlier versions are hidden; --all-versions shows them."


def row_label(table: Table, row: Row) -> str:
    """Return a row's name, with its declarations where another row has the same name."""
    name = table.name(row)
    if table.name_counts[name] == 1:
        return name
    return " ".join([name, *_declarations(table, row)])


def _by_row(table: Table, values: Sequence[tuple[Row, str]]) -> str:
    """Say briefly which rows have which value, as in "3 for mine; 10 for the others"."""
    rows, declared = defaultdict(list), defaultdict(set)
    for row, value in values:
        rows[value].append(row_label(table, row))
        declared[value].add(" ".join(_declarations(table, row)))
    if len(rows) == 1:
        return next(iter(rows))
    if sum(map(len, declared.values())) == len(set.union(*declared.values())) == len(rows):
        return "; ".join(f"{value} for {each.pop()}" for value, each in declared.items())
    commonest = max(rows, key=lambda value: len(rows[value]))
    if len(rows[commonest]) > 1:
        del rows[commonest]
        rows[commonest] = ["the others"]
    return "; ".join(f"{value} for {', '.join(labels)}" for value, labels in rows.items())


def _declarations(table: Table, row: Row) -> list[str]:
    declared = row.first.declarations
    return format_settings({name: declared.get(name) for name in table.ranking.declared})


def _varies(table: Table, declaration: str) -> bool:
    return len({row.first.declarations.get(declaration) for row in table.rows}) > 1
