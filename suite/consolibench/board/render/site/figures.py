"""Draws the site's figures. One whose records have not changed is not drawn again."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from consolibench.board.claims import Evidence
from consolibench.board.render import paper_figures
from consolibench.board.render.formats import rows_as_csv
from consolibench.board.render.site.sweep_figure import sweep_drawings, sweep_lines
from consolibench.board.tables import Table
from consolibench.catalogue import lookup
from consolibench.core.hashing import digest, file_digest
from consolibench.family.figures import Drawing, Tables

_PACKAGE = Path(__file__).parents[3]
_INDEX = ".figures.json"  # says what the last build drew each figure from
_PIXELS_PER_INCH = 100  # on the page; the files have more, for sharp screens


class Picture(BaseModel):
    """One plot of a figure. Its files are `stem` with ".png" and ".csv"."""

    stem: str
    caption: str
    width: int
    height: int

    @property
    def files(self) -> tuple[str, str]:
        """The names of the picture and of its numbers."""
        return f"{self.stem}.png", f"{self.stem}.csv"


_Draw = Callable[[Tables], Iterable[tuple[str, Drawing]]]  # gives each plot with its name
_Index = TypeAdapter(dict[str, list[Picture]])  # by a hash of all that a figure depends on


def draw_figures(
    evidence: Evidence, boards: Sequence[Table], folder: Path
) -> tuple[dict[str, list[Picture]], dict[str, bytes]]:
    """Return each figure's pictures by its name, and the content of the files that they need.

    The figures are the papers', and one for each current board of a sweep, by its `figure_name`.
    `folder` may hold an earlier build, whose pictures are used where they are still right.
    """
    earlier, code = dict(_earlier_pictures(folder)), _drawing_code()
    by_name, index, files = {}, {}, dict[str, bytes]()
    for name, tables, draw in _figures(evidence, boards):
        key = digest([code, name, _identity(tables)])
        if key in earlier:
            pictures = earlier[key]
            files |= {file: (folder / file).read_bytes() for p in pictures for file in p.files}
        else:
            pictures = []
            for plot, drawing in draw(tables):
                width, height = map(round, _PIXELS_PER_INCH * drawing.figure.get_size_inches())
                caption, image = drawing.figure.get_suptitle(), io.BytesIO()
                drawing.figure.savefig(image, format="png", dpi=130)
                stem, numbers = (
                    f"{name}-{lookup.safe_name(plot)}",
                    rows_as_csv(drawing.rows).encode(),
                )
                pictures.append(Picture(stem=stem, caption=caption, width=width, height=height))
                files |= zip(pictures[-1].files, (image.getvalue(), numbers), strict=True)
        by_name[name] = index[key] = pictures
    return by_name, files | {_INDEX: _Index.dump_json(index)}


def figure_name(board: Table) -> str:
    """Return the name of the figure beside a board."""
    return f"{lookup.safe_name(board.first.task)[:50]}-{digest(board.title)[:6]}"


def _figures(evidence: Evidence, boards: Sequence[Table]) -> Iterator[tuple[str, Tables, _Draw]]:
    """Yield each figure's name, the entries that it shows, and the function that draws them."""
    for name, (family, figure) in paper_figures.all_figures().items():
        tables = paper_figures.tables_of(figure, evidence)
        yield name, tables, partial(paper_figures.drawings, family, figure)
    for board in boards:
        if board.swept_values and not board.outdated:
            yield figure_name(board), sweep_lines(board), partial(sweep_drawings, board)


def _earlier_pictures(folder: Path) -> Iterator[tuple[str, list[Picture]]]:
    """Yield the figures of the last build whose files are all still there, each after its hash."""
    try:
        index = _Index.validate_json((folder / _INDEX).read_bytes())
    except (OSError, ValidationError):
        return
    present = {path.name for path in folder.iterdir()}
    for key, pictures in index.items():
        if all(present.issuperset(picture.files) for picture in pictures):
            yield key, pictures


def _identity(tables: Tables) -> list[object]:
    """Return what tells these entries from any others. A repeated run has another `finished`."""
    return [
        [entry.label, entry.colour, [(run.id, run.finished.isoformat()) for run in entry.records]]
        for entries in tables
        for entry in entries
    ]


def _drawing_code() -> list[str]:
    sources = sorted(_PACKAGE.rglob("*.py"))
    return [metadata.version("matplotlib"), *map(file_digest, sources)]
