"""Divides a table's columns into blocks that fit a terminal. `rich` lays out each block."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from consolibench.board.render.cells import METHOD, VALIDATION, Cell, CellColumn, TableCells

GAP = 2  # spaces between columns
_NARROWEST_NAME = 16  # longer names wrap; rather than squeeze them further, a column moves down


def blocks(cells: TableCells, width: int) -> list[list[CellColumn]]:
    """Return the columns in blocks of at most `width` characters, to print below each other.

    If one block will not do, the ranking stands by itself, above the scores at each budget.
    """
    tight = [_tight(column) for column in cells.columns]
    for columns in (cells.columns, tight):
        if sum(_width(column) + GAP for column in columns) - GAP <= width:
            return [columns]
    # Later blocks repeat what tells the rows apart, such as their labels, but no remarks.
    lead = [_without_remarks(column) for column in cells.main if not column.numeric]
    further = [*cells.parts, *cells.details]
    return [*_filled([], cells.main, lead, width), *_filled(lead, further, lead, width)]


def _filled(
    start: list[CellColumn], columns: Sequence[CellColumn], lead: list[CellColumn], width: int
) -> Iterator[list[CellColumn]]:
    """Yield the columns in blocks. The first begins with `start`, and any others with `lead`."""
    block = list(start)
    for column in map(_tight, columns):
        needed = sum(_least_width(each) + GAP for each in [*block, column]) - GAP
        if needed > width and len(block) > len(lead):
            yield block
            block = list(lead)
        block.append(column)
    if columns:
        yield block


def _without_remarks(column: CellColumn) -> CellColumn:
    return column._replace(cells=[Cell(cell.text) for cell in column.cells])


def _tight(column: CellColumn) -> CellColumn:
    """Return a column of numbers with no spaces around ±, and a heading that is no wider."""
    if not column.numeric:
        return column
    cells = [cell._replace(text=cell.text.replace(" ± ", "±")) for cell in column.cells]
    column = column._replace(cells=cells)
    heading = "val" if column.key == VALIDATION else "\n".join(column.stacked_heading)
    return column._replace(heading=heading)


def _least_width(column: CellColumn) -> int:
    return min(_width(column), _NARROWEST_NAME) if column.key == METHOD else _width(column)


def _width(column: CellColumn) -> int:
    return max(map(cell_len, [*column.heading.splitlines(), *map(str, column.cells)]))
