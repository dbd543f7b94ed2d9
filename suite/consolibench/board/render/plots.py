"""Draws a task's figures from the records, for `bench plot`."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from consolibench.board.build_rows import RowBuilder, chosen_settings
from consolibench.board.comparators import Comparators
from consolibench.board.missing import Invocation, missing_runs
from consolibench.board.render.curve_plot import Dot, draw_curves
from consolibench.board.render.palette import Palette
from consolibench.board.render.plot_tables import Series, Settings, tables_to_draw
from consolibench.board.render.score_plot import draw_scores
from consolibench.board.render.view import View, own_ablations
from consolibench.board.select import ranking_of, title_of
from consolibench.board.sweeps import split_sweep
from consolibench.board.tables import Row, Table, rank_rows
from consolibench.core.errors import UsageError, unknown
from consolibench.core.workspace import Workspace
from consolibench.family.figures import BY, SCORES, Drawing, DrawnEntry, Plot
from consolibench.family.registry import load_family
from consolibench.records.entries import Entry, entry_key, without_sweep

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Selection:
    """The tables to draw, with the user's choice among their entries."""

    tables: list[list[Entry]]
    palette: Palette
    view: View
    show_test: bool

    def shown(self, entries: list[Entry], plot: Plot | None = None) -> list[Entry]:
        """Return those of a table's entries that a family's plot gets, or else `scores`."""
        asked = [entry for entry in entries if self.view.wants(entry)]
        if asked and not (
            self.show_test or (plot and plot.every_setting and not self.view.methods)
        ):
            asked = [entry for entry, _ in chosen_settings(asked)]
        builder = RowBuilder(entries)
        kept = {entry_key(e.first) for e in (*asked, *own_ablations(map(builder.row, asked)))}
        always = plot.always if plot else ()
        return [e for e in entries if entry_key(e.first) in kept or e.first.method in always]

    def lines(self, entries: list[Entry], plot: Plot | None = None) -> list[Entry]:
        """Return the entries `shown`, and their settings that are the control in part of a sweep.

        Without those, a method could seem to be ahead of every control where it is not.
        """
        shown = self.shown(entries, plot)
        controls = filter(None, map(Comparators(entries).control, shown))
        parts = (part for control in controls for part in control.parts)
        in_part = {entry_key(without_sweep(part.first)) for part in parts}
        kept = {entry_key(e.first) for e in shown}
        kept |= in_part & {entry_key(e.first) for e in entries if self.view.wants(e)}
        return [entry for entry in entries if entry_key(entry.first) in kept]

    def has_steps(self, family: str, plot: Plot) -> bool:
        """Return whether the plot would follow some entry through its steps."""
        has_steps = plot.has_steps
        own = (entries for entries in self.tables if entries[0].first.family == family)
        shown = (part for t in own for e in self.shown(t) for part in e.parts or [e])
        return has_steps is not None and any(map(has_steps, shown))

    def draw(self, family: str, plot: Plot) -> Drawing | None:
        """Draw one of a family's own figures."""
        own = (self.lines(t, plot) for t in self.tables if t[0].first.family == family)
        painted = [
            [self._painted(entry, part) for entry in part]
            for whole in own
            if whole
            for part in split_sweep(whole)
        ]
        return plot.draw(painted) if painted else None

    def draw_scores(self) -> Drawing | None:
        """Draw the scores. If no entry has all of a task's sweep, each part gets a panel."""
        tables, colours = [], dict[str, str]()
        for whole in self.tables:
            shown = self.shown(whole)
            labels = {entry.label for entry in shown}
            is_split = all(entry.lacks for entry in shown)
            for entries in split_sweep(whole) if is_split else [whole]:
                builder = RowBuilder(entries)
                colours |= {entry_key(e.first): self.palette.colour(e) for e in entries}
                if rows := [builder.row(e) for e in entries if e.label in labels and not e.lacks]:
                    tables.append(self.view.renamed(_score_table(rows)))

        def colour_of(entry: Entry) -> str:
            return "black" if entry.joins_controls else colours[entry_key(entry.first)]

        return draw_scores(tables, colour_of) if tables else None

    def draw_curves(self, parameter: str, tasks: Sequence[Series]) -> Drawing | None:
        """Draw the score against a parameter. If the task sweeps another, that is averaged."""

        def dots(series: Series) -> Iterator[Dot]:
            for shown in filter(None, map(self.lines, series.tables)):
                is_swept = parameter in shown[0].first.task_sweep
                for entries in split_sweep(shown) if is_swept else [shown]:
                    value = entries[0].first.task_params.get(parameter, series.default)
                    yield from (
                        Dot(value, self._painted(e, entries)) for e in entries if not e.lacks
                    )

        panels = [list(dots(series)) for series in tasks]
        return draw_curves(parameter, panels, every_setting=self.show_test)

    def _painted(self, entry: Entry, among: list[Entry]) -> DrawnEntry:
        return self.palette.painted(entry, self.view.renamed_entry(entry, among))


def draw(
    figure: str | None,
    protocol: str,
    workspace: Workspace,
    invocation: Invocation,
    view: View,
    settings: Settings,
    *,
    show_test: bool = False,
) -> Iterator[tuple[str, Drawing]]:
    """Yield the name and the drawing of `figure`, or of every figure that the records allow.

    `settings` are the values of `--set`. `show_test` draws all the settings of a method, and not
    only the chosen one. If nothing can be drawn, raise a `UsageError` that says what is needed.
    """
    tables, varied, absent = tables_to_draw(protocol, workspace, invocation, view, settings)
    every_table = [*tables, *(t for each in varied.values() for s in each for t in s.tables)]
    if absent and not every_table:
        raise absent
    view.require_known([entry for entries in every_table for entry in entries])
    selection = _Selection(tables, Palette(every_table), view, show_test)
    curves = {
        f"{BY}{name}": _Offer(
            partial(selection.draw_curves, name, series),
            f"a method that has run at several values of task.{name}",
        )
        for name, series in varied.items()
    }
    offered = curves if absent else _offered_figures(selection) | curves
    if figure and figure not in offered:
        raise absent or unknown("figure", figure, offered)
    needs = [
        f"{missing.caption}: run `{invocation.command(missing, entries[0].first)}`"
        for entries in tables
        for missing in missing_runs(entries, invocation.present)
    ]

    drawn, names = False, [figure] if figure else list(offered)
    for name in names:
        if drawing := offered[name].draw():
            for need in () if drawn else needs:
                log.warning("%s.", need)
            drawn = True
            yield name, drawing
    if not drawn:
        raise absent or UsageError(
            "; ".join([f"The figure {names[0]} needs {offered[names[0]].needs}", *needs]) + "."
        )


class _Offer(NamedTuple):
    """A figure that may be drawn."""

    draw: Callable[[], Drawing | None]
    needs: str  # what to tell the user if it gives None


def _offered_figures(selection: _Selection) -> dict[str, _Offer]:
    """Return the families' figures and `scores`, which comes first unless a method has steps."""
    families = dict.fromkeys(entries[0].first.family for entries in selection.tables)
    own = [(f, name, plot) for f in families for name, plot in load_family(f).plots().items()]
    offers = {name: _Offer(partial(selection.draw, f, plot), plot.needs) for f, name, plot in own}
    scores = {SCORES: _Offer(selection.draw_scores, "a complete entry")}
    has_steps = any(selection.has_steps(family, plot) for family, _, plot in own)
    return offers | scores if has_steps else scores | offers


def _score_table(rows: Sequence[Row]) -> Table:
    """Return the rows of all divisions in the board's order. A row's remark names its division."""
    ranking = ranking_of(rows[0].entry)
    divisions = [ranking_of(row.entry).division for row in rows]
    marked = [
        replace(row, remark=row.remark or f"{division} division") if division else row
        for row, division in zip(rows, divisions, strict=True)
    ]
    return Table(title_of(rows[0].entry), ranking, rank_rows(marked, ranking))
