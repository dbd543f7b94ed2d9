"""Writes a table as a LaTeX float that fits the page of an article, and needs no package."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from consolibench.board.render.cells import METHOD, SCORE, CellColumn, TableCells
from consolibench.board.render.latex_text import characters, escape
from consolibench.board.render.notes import score_notes, version_notes
from consolibench.board.tables import Row, Table
from consolibench.catalogue import lookup

log = logging.getLogger(__name__)

_PAGE_WIDTH, _PAGE_HEIGHT = 345, 550  # the text of the article class, in points
_EM = {9: 9.25, 8: 8.5, 7: 8.0, 6: 7.35, 5: 6.85}  # by font size; smaller type is cut wider
_SMALLEST_UNWRAPPED = 7  # rather than a smaller font, long names wrap
_SMALLEST_READABLE = 6  # rather than a smaller font, diagnostics are left out
_NARROWEST_NAME = 9  # in em
_PADDING = 0.4  # on each side of a column, in em
_LEADING = 1.35  # the height of a row, in font sizes
_LONG_WORD = 16  # a word of more characters may break anywhere
# The widths of Computer Modern in em, rounded up. Other characters count as 1.
_WIDTHS = {
    **dict.fromkeys("abdghknopquvxy0123456789/*_{}\\$–", 0.53),
    **dict.fromkeys("cerstz()IJ", 0.44),
    **dict.fromkeys(" -fijl.,:;'![]|", 0.32),
    **dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZw+=±<>&", 0.78),
}


class _Fit(NamedTuple):
    size: int  # of the font, in points
    name_width: int | None = None  # in points, if the names wrap


def table_as_latex(table: Table, cells: TableCells) -> str:
    """Return a float with a caption, a label and one tabular, whose best scores are in bold.

    If the scores at each budget do not fit beside the ranking, they follow in a float of their own.
    """
    if not cells.parts or _has_room([*cells.main, *cells.parts], _SMALLEST_UNWRAPPED):
        return _float(table, _with_details_that_fit(cells))
    ranking = _with_details_that_fit(replace(cells, parts=[]))
    return "\n".join(_float(table, each) for each in [ranking, *_by_swept_value(table, cells)])


def _by_swept_value(table: Table, cells: TableCells) -> Iterator[TableCells]:
    """Yield as few tables as will hold the scores at each swept value, each with their mean."""
    names = [column for column in cells.main if not column.numeric]
    mean = [column for column in cells.main if column.key == SCORE]
    for count in range(1, len(cells.parts) + 1):
        size = -(-len(cells.parts) // count)
        groups = [cells.parts[start : start + size] for start in range(0, len(cells.parts), size)]
        if all(_has_room([*names, *group, *mean], _SMALLEST_READABLE) for group in groups):
            break
    swept = "budget" if table.results.sweeps_budget else table.results.parameter
    notes = list(score_notes(table, shown=()))
    for number, group in enumerate(groups, 1):
        place = f" ({number} of {len(groups)})" if len(groups) > 1 else ""
        title = f"{cells.title}, at each {swept}{place}"
        yield TableCells(title, [*names, *group, *mean], [], [], notes, [])


def _float(table: Table, cells: TableCells) -> str:
    columns = cells.columns
    best = {column.key: _best_rows(table, column) for column in columns if column.is_score}
    caption = " ".join([f"{cells.title}.", *cells.notes, *_bold_notes(table, columns)])
    size, name_width = _fit(cells, caption)
    alignments = ["r" if column.numeric else "l" for column in columns]
    texts = [[escape(str(cell)) for cell in column.cells] for column in columns]
    for n, column in enumerate(columns):
        if column.key == METHOD and name_width:
            box = rf"\parbox[t]{{{name_width}pt}}"
            texts[n] = [rf"{box}{{\raggedright {_breakable(str(c))}\strut}}" for c in column.cells]
        for index in best.get(column.key, ()):
            mean, plus_minus, margin = column.cells[index].text.partition(" ± ")
            texts[n][index] = rf"\textbf{{{escape(mean)}}}{escape(plus_minus + margin)}"

    headings = [column.stacked_heading for column in columns]
    depth = max(map(len, headings))
    heads = [[""] * (depth - len(lines)) + [escape(line) for line in lines] for lines in headings]
    rows = _aligned([head + body for head, body in zip(heads, texts, strict=True)], alignments)
    return "\n".join(
        [
            *(f"% {note}" for note in version_notes(table)),
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{_breakable(caption)}}}",
            rf"\label{{tab:{_label(cells.title)}}}",
            r"\medskip",
            rf"\fontsize{{{size}}}{{{size * _LEADING:.4g}}}\selectfont",
            rf"\setlength{{\tabcolsep}}{{{_PADDING}em}}",
            rf"\begin{{tabular}}{{@{{}}{''.join(alignments)}@{{}}}}",
            r"\hline",
            *rows[:depth],
            r"\hline",
            *rows[depth:],
            r"\hline",
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )


def _with_details_that_fit(cells: TableCells) -> TableCells:
    """Return the table without the last of its diagnostics, if the page has no room for them."""
    kept, dropped = list(cells.details), list[CellColumn]()
    while kept and not _has_room([*cells.main, *cells.parts, *kept], _SMALLEST_READABLE):
        dropped.insert(0, kept.pop())
    if dropped:
        keys = ", ".join(column.key for column in dropped)
        log.warning("%s has no room for %s; choose with --columns.", cells.title, keys)
    unused = {column.note for column in dropped} - {column.note for column in kept}
    return replace(cells, details=kept, notes=[note for note in cells.notes if note not in unused])


def _best_rows(table: Table, column: CellColumn) -> list[int]:
    """Return the rows whose score in a column prints as the best one does.

    A reference cannot be the best, nor can a row with a caveat, unless all have one.
    """
    scores = {n: cell.value for n, cell in enumerate(column.cells) if cell.value is not None}
    if len(scores) < 2:
        return []
    rivals = [n for n in scores if not _set_aside(table.rows[n])] or list(scores)
    score = table.ranking.score
    best = (max if score.higher_is_better else min)(scores[n] for n in rivals)
    return [n for n in rivals if score.format(scores[n]) == score.format(best)]


def _bold_notes(table: Table, columns: Sequence[CellColumn]) -> Iterator[str]:
    """Yield what bold means, if any score is in bold, and why a better one is not."""
    sign = table.ranking.score.sign
    has_bold, reasons = False, list[str]()
    for column in (column for column in columns if column.is_score):
        scores = {n: sign * c.value for n, c in enumerate(column.cells) if c.value is not None}
        if bold := _best_rows(table, column):
            has_bold, best = True, max(scores[n] for n in bold)
            reasons += [r for n in scores if scores[n] > best for r in _set_aside(table.rows[n])]
    if has_bold:
        aside = f", apart from rows marked {' or '.join(dict.fromkeys(reasons))}" if reasons else ""
        yield f"The best mean is in bold{aside}."


def _set_aside(row: Row) -> list[str]:
    return [*row.caveats, *(["reference"] if row.role == "reference" else [])]


def _fit(cells: TableCells, caption: str) -> _Fit:
    """Return the largest font in which the table fits the page, wrapping the names if need be."""
    (names,) = (column for column in cells.columns if column.key == METHOD)
    height = _PAGE_HEIGHT - 40 - 12 * (1.1 * 10 * _width(caption) // _PAGE_WIDTH + 1)
    natural = _column_width(names)
    tries = [(size, False) for size in _EM if size >= _SMALLEST_UNWRAPPED]
    tries += [(size, True) for size in _EM if size <= _SMALLEST_UNWRAPPED]
    for size, may_wrap in tries:
        room = _room_for_names(cells.columns, size)
        wraps = natural > room
        if wraps and not (may_wrap and room >= _NARROWEST_NAME):
            continue
        lines = sum(1.2 * _width(str(c)) // room + 1 if wraps else 1 for c in names.cells)
        if (lines + 2) * size * _LEADING <= height:
            return _Fit(size, int(room * _EM[size]) if wraps else None)
    log.warning(
        "The table of %s is too large for the page of an article; narrow it with --columns or "
        "--method.",
        cells.title,
    )
    return _Fit(min(_EM))


def _has_room(columns: Sequence[CellColumn], size: int) -> bool:
    return _room_for_names(columns, size) >= _NARROWEST_NAME


def _room_for_names(columns: Sequence[CellColumn], size: int) -> float:
    """Return the width in em that the other columns leave, in a font of that size."""
    others = (column for column in columns if column.key != METHOD)
    return _PAGE_WIDTH / _EM[size] - sum(_column_width(column) + 2 * _PADDING for column in others)


def _column_width(column: CellColumn) -> float:
    bold = 0.45 if column.is_score else 0
    widest = max(_width(str(cell)) for cell in column.cells) + bold
    return max(widest, *map(_width, column.stacked_heading))


def _width(text: str) -> float:
    """Return about how wide a text is, in em. A minus sign is wider than a hyphen."""
    return sum(_WIDTHS.get(character, 1) for character in re.sub(r"(?<!\S)-(?=\d)", "+", text))


def _aligned(columns: Sequence[Sequence[str]], alignments: Sequence[str]) -> list[str]:
    """Return the rows of a tabular, padded so that the source is easy to edit."""
    padded = [
        [(str.rjust if side == "r" else str.ljust)(t, max(map(len, texts))) for t in texts]
        for texts, side in zip(columns, alignments, strict=True)
    ]
    return [" & ".join(row) + r" \\" for row in zip(*padded, strict=True)]


def _label(title: str) -> str:
    return lookup.safe_name(title).encode("ascii", "backslashreplace").decode().replace("\\", "")


def _breakable(text: str) -> str:
    """Escape a text, and let its long words break, since TeX would run them into the margin."""
    words = (
        r"\hspace{0pt}".join(map(escape, characters(word)))
        if len(word) > _LONG_WORD
        else escape(word)
        for word in text.split(" ")
    )
    return " ".join(words)
