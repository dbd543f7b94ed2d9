"""Draws a task's figures from the records, for `bench plot`."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from consolibench.board.build_rows import RowBuilder
from consolibench.board.choices import chosen_settings, every_setting
from consolibench.board.comparators import Comparators
from consolibench.board.invocation import Invocation
from consolibench.board.load import ranking_of
from consolibench.board.missing import missing_parts, missing_settings
from consolibench.board.render.curve_plot import line_dots
from consolibench.board.render.palette import Palette, as_tables
from consolibench.board.render.plot_tables import Series, Settings, results_to_draw
from consolibench.board.render.score_plot import draw_scores
from consolibench.board.render.view import View
from consolibench.board.results import TaskResults
from consolibench.board.tables import Row, Table, rank_rows
from consolibench.core.errors import UsageError, unknown
from consolibench.core.workspace import Workspace
from consolibench.family.curves import Dot, draw_curves
from consolibench.family.figures import BY, SCORES, Drawing, DrawnEntry, Plot
from consolibench.family.registry import load_family
from consolibench.records.entries import Entry
from consolibench.records.means import Mean

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Selection:
    """The results to draw, with the user's choice among their entries."""

    found: list[TaskResults]
    palette: Palette
    view: View
    show_test: bool

    def shown(self, entries: list[Entry], plot: Plot | None = None) -> list[Mean]:
        """Return the methods asked for and their own ablations, across the entries' tables."""
        asked = [entry for entry in entries if self.view.wants(entry)]
        if self.show_test or (plot and plot.every_setting and not self.view.methods):
            lines = every_setting(asked)
        else:
            lines = [choice.parts for choice in chosen_settings(asked)]
        comparators = Comparators(entries)
        lines += [comparators.own_ablations(parts) for parts in lines]
        lines += every_setting([e for e in entries if plot and e.first.method in plot.always])
        means = {Mean(parts).key: Mean(parts) for parts in lines if parts}
        order = {entry.key: place for place, entry in enumerate(entries)}
        return sorted(means.values(), key=lambda mean: order[mean.parts[0].key])

    def has_steps(self, family: str, plot: Plot) -> bool:
        """Return whether the plot would follow some entry through its steps or its budgets."""
        own = (each for each in self._of(family) if not each.single_budget)
        shown = (part for each in own for mean in self.shown(each.entries) for part in mean.parts)
        return plot.has_steps is not None and any(map(plot.has_steps, shown))

    def draw(self, family: str, plot: Plot) -> Drawing | None:
        """Draw one of a family's own figures."""
        own = self._of(family)
        lines = [line for results in own for line in self._painted(results.entries, plot)]
        tables = as_tables([entry for line in lines for entry in line], own)
        return plot.draw(tables) if tables else None

    def draw_scores(self) -> Drawing | None:
        """Draw the scores. Unless some method has a whole sweep, each value gets a panel."""
        tables = []
        for whole in self.found:
            lacks = (whole.mean(mean.parts).lacks for mean in self.shown(whole.entries))
            has_mean = whole.is_whole_sweep and not all(lacks)
            for results in [whole] if has_mean else whole.split():
                builder = RowBuilder(results)
                rows = [builder.row(mean.parts) for mean in self.shown(results.entries)]
                scored = [row for row in rows if row.sample]
                if scored:
                    tables.append(_score_table(scored, results))
        means = [row.mean for table in tables for row in table.rows]
        means += [
            c.mean for table in tables for row in table.rows for c in row.comparators.values()
        ]
        colours = {mean.key: self.palette.colour(mean) for mean in means}  # before any is renamed
        renamed = [self.view.renamed(table) for table in tables]
        return draw_scores(renamed, lambda mean: colours[mean.key]) if tables else None

    def draw_curves(self, parameter: str, tasks: Sequence[Series]) -> Drawing | None:
        """Draw the score against a parameter, with a panel for each task."""
        dots: list[Dot] = []
        for default, found in tasks:
            for line in self._painted([entry for results in found for entry in results.entries]):
                dots += line_dots(parameter, default, found, line)
        return draw_curves(dots)

    def _of(self, family: str) -> list[TaskResults]:
        return [results for results in self.found if results.first.family == family]

    def _painted(self, entries: list[Entry], plot: Plot | None = None) -> list[list[DrawnEntry]]:
        """Return the parts of each mean that is `shown`, with its display name and its colour."""
        means = self.shown(entries, plot)
        rename = partial(self.view.renamed_entry, among=[p for mean in means for p in mean.parts])
        return [self.palette.painted(mean, mean.renamed(rename)) for mean in means]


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
    plain, varied, absent = results_to_draw(protocol, workspace, invocation, view, settings)
    all_results = plain + [r for each in varied.values() for s in each for r in s.results]
    if absent and not all_results:
        raise absent
    view.require_known([entry for results in all_results for entry in results.entries])
    selection = _Selection(plain, Palette(all_results), view, show_test)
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
    needs = [need for results in plain for need in _needs(results, invocation)]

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


def _needs(results: TaskResults, invocation: Invocation) -> Iterator[str]:
    """Yield a sentence with a command for each run whose absence leaves a gap in the figures."""
    means = [results.mean(choice.parts) for choice in chosen_settings(results.entries)]
    for missing in [*missing_parts(means, results), *missing_settings(results, invocation.present)]:
        yield f"{missing.caption}: run `{invocation.command(missing, results)}`"


class _Offer(NamedTuple):
    """A figure that may be drawn."""

    draw: Callable[[], Drawing | None]
    needs: str  # what to tell the user if it gives None


def _offered_figures(selection: _Selection) -> dict[str, _Offer]:
    """Return the families' figures and `scores`, which comes first unless a method has steps."""
    families = dict.fromkeys(results.first.family for results in selection.found)
    own = [(f, name, plot) for f in families for name, plot in load_family(f).plots().items()]
    offers = {name: _Offer(partial(selection.draw, f, plot), plot.needs) for f, name, plot in own}
    scores = {SCORES: _Offer(selection.draw_scores, "a complete entry")}
    has_steps = any(selection.has_steps(family, plot) for family, _, plot in own)
    return offers | scores if has_steps else scores | offers


def _score_table(rows: Sequence[Row], results: TaskResults) -> Table:
    """Return the rows of all divisions in the board's order. A row's remark names its division."""
    ranking = ranking_of(rows[0].mean)
    divisions = [ranking_of(row.mean).division for row in rows]
    marked = [
        replace(row, remark=row.remark or f"{division} division") if division else row
        for row, division in zip(rows, divisions, strict=True)
    ]
    return Table(results.title, ranking, rank_rows(marked, ranking), results)
