"""Renders the site's pages, and writes its folder."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from consolibench.board.claims import RULE, Evidence, evaluate_claims, protocol_caveat
from consolibench.board.invocation import Invocation
from consolibench.board.leaderboard import Board
from consolibench.board.render import paper_figures
from consolibench.board.render.cells import table_cells
from consolibench.board.render.site.columns import DOTS, column_looks
from consolibench.board.render.site.figures import draw_figures, figure_name
from consolibench.board.render.site.leaders import leader, open_boards
from consolibench.board.render.site.manual import manual_pages, manual_pictures
from consolibench.board.render.site.method_pages import method_pages, version_of
from consolibench.board.render.site.repository import repository_address
from consolibench.board.render.site.summaries import direction, interval_plot, size_of_difference
from consolibench.board.render.site.sweep_figure import MOST_LINES
from consolibench.board.render.site.text import command_html, inline_html, with_code
from consolibench.board.render.view import View
from consolibench.board.tables import ROLES, Table
from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError, printable
from consolibench.core.folders import require_writable
from consolibench.core.wording import counted
from consolibench.family.registry import FAMILIES, load_family
from consolibench.records.entries import format_value

_MANIFEST = ".files"  # lists the files that the last build wrote, which the next may replace


def write_site(
    board: Board, evidence: Evidence, invocation: Invocation, view: View, folder: Path
) -> Path:
    """Write a board from `View.shown` as a site in `folder`, and return its front page's path.

    No file is replaced or removed, except those that an earlier build wrote.
    """
    require_writable(folder, "choose another with --output")
    files, manifest = dict(_files(board, evidence, invocation, view, folder)), folder / _MANIFEST
    earlier = manifest.read_text("utf-8").splitlines() if manifest.exists() else []
    present = {path.name for path in folder.iterdir()}
    if foreign := present.intersection(files).difference(earlier):
        raise UsageError(
            f"The site would replace {folder / min(foreign)}; choose another --output."
        )
    for name in present.intersection(earlier).difference(files):
        (folder / name).unlink()
    manifest.write_text("\n".join(sorted(files)), "utf-8")
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder / "index.html"


def _files(
    board: Board, evidence: Evidence, invocation: Invocation, view: View, folder: Path
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of each file of the site."""
    repository = repository_address()
    environment = _environment(board, invocation)
    methods = method_pages(board.tables, invocation.present)
    environment.globals["page_of"] = lambda entry: methods[version_of(entry)].file_name
    environment.globals |= {"view": view, "repository": repository}
    results = evaluate_claims(evidence)
    # The mean over a single task would only repeat that task's table.
    shown = [table for table in board.tables if len(table.summary_tasks) != 1]
    tables, outdated = (
        {name: [t for t in kind if t.first.family == name] for name in FAMILIES}
        for kind in ([t for t in shown if not t.outdated], [t for t in shown if t.outdated])
    )

    def page(name: str, template: str, **context: Any) -> tuple[str, bytes]:
        html = environment.get_template(f"{template}.html").render(here=name, **context)
        return name, printable(html).encode()

    figures = list(paper_figures.all_figures().values())
    pictures, picture_files = draw_figures(evidence, shown, folder)
    environment.globals |= {
        "tables": tables,
        "outdated": outdated,
        "figures": figures,
        "pictures": pictures,
    }

    with_room = [] if view.methods else open_boards(t for t in shown if not t.outdated)
    yield page("index.html", "index", claims=results, open_boards=with_room)
    for family in FAMILIES:
        not_run = [task for task in board.not_run if task.family == family]
        yield page(f"{family}.html", "family", family=family, not_run=not_run)
    for method in methods.values():
        yield page(method.file_name, "method", method=method)
    yield page("claims.html", "claims", claims=results)
    yield page("figures.html", "figures")
    for chapter in manual_pages(repository):
        yield page(chapter.file_name, "manual", chapter=chapter)

    yield from (picture_files | manual_pictures()).items()
    for path in Path(__file__).with_name("static").iterdir():
        yield path.name, path.read_bytes()


def _environment(board: Board, invocation: Invocation) -> Environment:
    """Return the Jinja environment, with the functions and values that the templates use."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "code": with_code,
        "command": command_html,
        "counted": counted,
        "markdown": inline_html,
        "python": cache(_highlighted),  # many methods share files
        "slug": lookup.safe_name,
        "text": format_value,
    }
    environment.globals |= {
        "column_looks": column_looks,
        "description": _description,
        "differences": paper_figures.differences,
        "direction": direction,
        "figure_name": figure_name,
        "interval_plot": interval_plot,
        "leader": leader,
        "load_family": load_family,
        "size_of_difference": size_of_difference,
        "table_cells": table_cells,
        "dots": DOTS,
        "most_lines": MOST_LINES,
        "families": FAMILIES,
        "roles": ROLES,
        "protocol": board.protocol,
        "other_protocols": board.other_protocols,
        "invocation": replace(invocation, is_public=True),
        "caveat": protocol_caveat(board.protocol),
        "rule": RULE,
        "version": metadata.version("consolibench"),
    }
    return environment


def _description(table: Table) -> str:
    if table.summary_tasks:
        return "A score is the mean over these tasks, each of which has a board of its own."
    task = table.first.task
    return lookup.bundled_task(task).description if task in lookup.task_files() else ""


def _highlighted(code: str) -> Markup:
    return Markup(highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)))
