"""Finds and draws the papers' figures, which each family lists in its `paper_figures` hook."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from consolibench.board.claims import Evidence, MissingScoreError
from consolibench.board.render.palette import Palette
from consolibench.board.select import main_table, seed_counts
from consolibench.board.sweeps import split_sweep
from consolibench.catalogue import lookup
from consolibench.catalogue.requests import build_requests
from consolibench.core.errors import unknown
from consolibench.family.claims import PaperFigure, RunSpec
from consolibench.family.figures import Drawing, Tables
from consolibench.family.plan import Request
from consolibench.family.registry import FAMILIES, load_family
from consolibench.records.entries import Entry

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
        entries = evidence.find(runs) or []
        if (file := figure.unpublished) and not all(e.has_artefact(file) for e in entries):
            entries = []
        done = set.intersection(*(entry.seeds for entry in entries)) if entries else set()
        shown = (s for s in requests[0].seeds if all(seed_counts(e.first, s) for e in entries))
        if left := tuple(seed for seed in shown if seed not in done):
            yield runs, [replace(request, seeds=left) for request in requests]


def tables_of(figure: PaperFigure, evidence: Evidence) -> Tables:
    """Return the entries that the figure shows, with their colours: a list for each panel."""
    tables = defaultdict[str, list[Entry]](list)
    for runs in figure.runs:
        tables[runs.task] += evidence.find(runs) or []
    found = [part for table in tables.values() if table for part in split_sweep(table)]
    names = (evidence.task(task).name for task in tables)
    return Palette(main_table(evidence.tables, n) or [] for n in names).painted_tables(found)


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
