"""A figure's numbers replace only a file that was saved with a figure, and not edited since."""

from pathlib import Path

import pytest
from matplotlib.figure import Figure

from consolibench import UsageError
from consolibench.board.render.saving import save
from consolibench.family.figures import Drawing


def drawing(score):
    return Drawing(Figure(), [{"task": "mnist", "method": "mine", "score": score}])


@pytest.mark.parametrize("first", ["table.png", "table.pdf"])
def test_a_figure_is_drawn_again_with_its_new_numbers(first):
    save(drawing(1), Path(first))
    save(drawing(2), Path("table.png"))
    assert Path("table.csv").read_text().split() == ["task,method,score", "mnist,mine,2"]


@pytest.mark.parametrize("was_drawn", [False, True])
def test_a_users_table_is_kept_even_if_it_looks_like_ours(was_drawn):
    if was_drawn:
        save(drawing(1), Path("table.png"))
    Path("table.csv").write_text(theirs := "task,method,score\nmnist,theirs,3\n")
    with pytest.raises(UsageError, match=r"would replace table\.csv"):
        save(drawing(2), Path("table.png"))
    assert Path("table.csv").read_text() == theirs
