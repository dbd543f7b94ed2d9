"""Finds and draws the papers' figures, which each family lists in its `paper_figures` hook."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace

from consolibench.board.claims import Evidence, MissingScoreError
from consolibench.board.render.palette import Palette, as_tables
from consolibench.board.results import main_results
from consolibench.board.select import seed_counts
from consolibench.catalogue import lookup
from consolibench.catalogue.requests import build_requests
from consolibench.core.errors import unknown
from consolibench.family.claims import PaperFigure, RunSpec
from consolibench.family.figures import Drawing, Tables
from consolibench.family.plan import Request
from consolibench.family.registry import FAMILIES, load_family

log = logging.getLogger(__name__)


def all_figures() -> dict[str, tuple[str, PaperFigure]]:
    """Return each figure with its family's name, by the figure's name and in the papers' order."""
    found = [(name, figure) for name in FAMILIES for figure in load_family(name).paper_figures()]
    papers = [figure.paper for _, figure in found]
    ordered = sorted(found, key=lambda pair: (papers.index(pair[1].paper), pair[1].name))
    return {figure.name: (family, figure) for family, figure in ordered}


def find_figure(reference: str) -> tuple[str, PaperFigure]:
    """Return a family and its figure, given the figure's name or a number like `2b` or `fig5`.

    A number is accepted only if just one paper has such a figure.
    """
    known = all_figures()
    short = re.sub(r"^fig(ure)?-?|(?<=\d)[a-m]$", "", lookup.safe_name(reference))
    matches = [name for name in known if short in (name, name.partition("-")[2])]
    if len(matches) != 1:
        raise unknown("figure", reference, matches or known)
    return known[matches[0]]


def runs_still_needed(
    figure: PaperFigure, evidence: Evidence, seeds: int | None
) -> Iterator[tuple[RunSpec, list[Request]]]:
    """Yield each of the figure's runs that lacks a seed, with the requests for the missing seeds.

    The seeds wanted are the first `seeds`, or by default those of the protocol.
    """
    for runs in figure.runs:
        sweep = {name: [value] for name, value in runs.settings.items()}
        requests = build_requests(
            [runs.method], [runs.task], protocol=evidence.protocol, seeds=seeds, sweep=sweep
        )
        entries = [part for mean in evidence.find(runs) or [] for part in mean.parts]
        if figure.unpublished and not all(e.has_artefact(figure.unpublished) for e in entries):
            entries = []
        done = set.intersection(*(entry.seeds for entry in entries)) if entries else set()
        shown = (s for s in requests[0].seeds if all(seed_counts(e.first, s) for e in entries))
        left = tuple(seed for seed in shown if seed not in done)
        if left:
            yield runs, [replace(request, seeds=left) for request in requests]


def tables_of(figure: PaperFigure, evidence: Evidence) -> Tables:
    """Return the entries that the figure shows, with their colours: a list for each panel."""
    mains = (main_results(evidence.results, evidence.task(task).name) for task in figure.tasks)
    found = list(filter(None, mains))
    palette = Palette(found)
    means = (mean for runs in figure.runs for mean in evidence.find(runs) or [])
    return as_tables([entry for mean in means for entry in palette.painted(mean)], found)


def drawings(family: str, figure: PaperFigure, tables: Tables) -> Iterator[tuple[str, Drawing]]:
    """Yield the name and the drawing of each of the figure's plots that its `tables` allow."""
    for name in figure.plots if tables else ():
        plot = load_family(family).plots()[name]
        try:
            if drawing := plot.draw(tables):
                yield name, drawing
            elif not figure.unpublished:
                log.info("The plot %s needs %s.", name, plot.needs)
        except MissingScoreError as error:
            log.warning("The plot %s is left out, since %s.", name, error)


def differences(figure: PaperFigure, protocol: str) -> list[str]:
    """Return the ways in which our set-up under this protocol differs from the paper's."""
    return [*(() if protocol == "paper" else figure.reduced), *figure.differences]
