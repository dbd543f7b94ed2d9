"""What the site says of a table at a glance: which differences are real, and where scores lie."""

from typing import NamedTuple

from matplotlib.ticker import MaxNLocator

from consolibench.board.tables import Row, Table


class IntervalPlot(NamedTuple):
    """The plot of a table's scores. Positions are in percent of the axis."""

    ticks: list[tuple[float, str]]  # the position and the label of each
    whiskers: list[list[float]]  # a row's lower bound, mean and upper bound, if it has a score


def direction(table: Table, row: Row, role: str) -> str:
    """Return "better" or "worse" if a row's difference is beyond its interval, and else ""."""
    difference = row.versus(role)
    if not difference or difference.margin is None or abs(difference.mean) <= difference.margin:
        return ""
    return "better" if (difference.mean > 0) == table.ranking.score.higher_is_better else "worse"


def size_of_difference(table: Table, row: Row, role: str) -> str:
    """Return a row's difference without its sign, for a sentence that says "better" or "worse"."""
    difference = row.versus(role)
    return table.ranking.score.format(difference and difference._replace(mean=abs(difference.mean)))


def interval_plot(table: Table) -> IntervalPlot:
    """Lay out a table's scores on an axis that ends on round numbers, and within 0 to 100%."""
    column = table.ranking.score
    scale, (least, most) = (100, (0, 100)) if column.percent else (1, (0, float("inf")))

    def possible(value: float) -> float:
        return min(max(value, least), most)

    spans = [
        [possible(scale * (s.mean + side * (s.margin or 0))) for side in (-1, 0, 1)] if s else []
        for s in (row.score for row in table.rows)
    ]
    values, pad = [value for span in spans for value in span] or [0], 10.0**-column.digits
    ends = possible(min(values) - pad), possible(max(values) + pad)
    ticks = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(*ends)

    def position(value: float) -> float:
        return round(float(100 * (value - ticks[0]) / (ticks[-1] - ticks[0])), 2)

    whiskers = [[position(value) for value in span] for span in spans]
    return IntervalPlot([(position(tick), f"{tick:zg}") for tick in ticks], whiskers)
