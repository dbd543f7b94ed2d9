"""How much of the earlier days a learner has lost by the end of a stream.

Both functions take a lower triangle: `matrix[n][d]` is the accuracy on day d's classes after night
n, for d ≤ n. With one day, both are 0. If the days come in several rounds, the rows of the later
rounds are full.
"""

from collections.abc import Sequence
from statistics import fmean

Triangle = Sequence[Sequence[float]]


def forgetting(matrix: Triangle) -> float:
    """Return the mean, over all days but the last, of the best earlier accuracy minus the final.

    From "Riemannian Walk for Incremental Learning" (Chaudhry et al., 2018), Eq. 3.
    """
    *earlier, final = matrix
    days = range(len(final) - 1)
    falls = [max(row[day] for row in earlier[day:]) - final[day] for day in days]
    return fmean(falls or [0])


def backward_transfer(matrix: Triangle) -> float:
    """Return the mean, over all days but the last, of the final accuracy minus that on the day.

    From "Gradient Episodic Memory for Continual Learning" (Lopez-Paz and Ranzato, 2017), Eq. 3.
    """
    *earlier, final = matrix[-len(matrix[-1]) :]  # the last round
    return fmean([final[day] - row[day] for day, row in enumerate(earlier)] or [0])
