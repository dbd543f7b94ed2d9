"""Renders the site's pages, and writes its folder."""

import io
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from consolibench.board import gallery, verdicts
from consolibench.board.evidence import Evidence
from consolibench.board.leaderboard import Board
from consolibench.board.missing import Invocation
from consolibench.board.rows import ROLES, Table
from consolibench.board.sheets import cell, sheet
from consolibench.board.site.intervals import interval_plot
from consolibench.board.site.methods import method_pages, page_of
from consolibench.board.spreadsheet import as_csv
from consolibench.core import catalogue
from consolibench.core.entries import spell_value
from consolibench.core.errors import UsageError, printable
from consolibench.core.family import FAMILIES, load_family
from consolibench.core.folders import require_writable

_MANIFEST = ".files"  # what the last build wrote, and the next may replace


def write_site(board: Board, evidence: Evidence, invocation: Invocation, folder: Path) -> Path:
    """Its front page. No file is replaced or removed but those of an earlier build."""
    require_writable(folder, "choose another with --output")
    files, manifest = dict(_files(board, evidence, invocation)), folder / _MANIFEST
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


def _files(board: Board, evidence: Evidence, invocation: Invocation) -> Iterator[tuple[str, bytes]]:
    environment = _environment(board, invocation)
    judgements = verdicts.judge(evidence)
    tables = {name: [t for t in board.tables if t.first.family == name] for name in FAMILIES}

    def page(name: str, template: str, **context: Any) -> tuple[str, bytes]:
        html = environment.get_template(f"{template}.html").render(here=name, **context)
        return name, printable(html).encode()

    yield page("index.html", "index", tables=tables, judgements=judgements)
    for family, own in tables.items():
        not_run = [task for task in board.not_run if task.family == family]
        yield page(f"{family}.html", "family", family=family, tables=own, not_run=not_run)
    for name, method in method_pages(board.tables).items():
        yield page(name, "method", method=method)
    yield page("claims.html", "claims", judgements=judgements)

    figures = []
    for family, figure in gallery.paper_figures().values():
        drawn = {}
        for plot, drawing in gallery.drawings(family, figure, evidence):
            stem, picture = f"{figure.name}-{plot}", io.BytesIO()
            drawing.figure.savefig(picture, format="png", dpi=130)
            drawn[stem] = drawing.figure
            yield f"{stem}.png", picture.getvalue()
            yield f"{stem}.csv", as_csv(drawing.rows).encode()
        figures.append((family, figure, drawn))
    yield page("figures.html", "figures", figures=figures)

    for path in Path(__file__).with_name("static").iterdir():
        yield path.name, path.read_bytes()


def _environment(board: Board, invocation: Invocation) -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "python": _highlighted,
        "slug": catalogue.plain_name,
        "spelt": spell_value,
    }
    environment.globals |= {
        "cell": cell,
        "description": _description,
        "differences": gallery.differences,
        "interval_plot": interval_plot,
        "load_family": load_family,
        "page_of": page_of,
        "sheet": sheet,
        "families": FAMILIES,
        "roles": ROLES,
        "protocol": board.protocol,
        "invocation": Invocation(invocation.tasks),  # a page names no folder of this machine
        "caveat": verdicts.caveat(board.protocol),
        "rule": verdicts.RULE,
        "version": metadata.version("consolibench"),
    }
    return environment


def _description(table: Table) -> str:
    if table.over:
        return "An entry that lacks one of these tasks is listed, and not ranked."
    task = table.first.task
    return catalogue.bundled_task(task).description if task in catalogue.task_files() else ""


def _highlighted(code: str) -> Markup:
    return Markup(highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)))
