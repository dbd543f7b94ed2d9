import json

import pytest

from consolibench.board.compare import compare_entries
from consolibench.board.leaderboard import build_leaderboard
from consolibench.core.errors import UsageError


def seeds(*counts):
    return [[1] * count + [0] * (1000 - count) for count in counts]


@pytest.fixture
def sentence(invent, workspace):
    invent("refiner", *seeds(700, 710, 690, 100))
    invent("online", *seeds(500, 500, 500))
    invent("online", *seeds(701, 709, 690), params={"labels": "all"})
    invent("dropout", *seeds(600, 600, 600), params={"p": 0.2}, val=0.9)
    invent("dropout", *seeds(400), params={"p": 0.8})

    def sentence(a, b):
        (found,) = compare_entries(a, b, build_leaderboard(["mnist"], "standard", workspace))
        return found.sentence

    return sentence


def test_the_sentence_adds_up_on_the_shared_seeds_and_names_what_is_unequal(sentence):
    # The margin's square is 4.30² · 0.0001 / 3 + 1.96² · var(item means) / 1000 = 0.0349².
    assert sentence("refiner", "online labels=A") == (
        "On mnist under the standard protocol, the test accuracy of refiner (70.00%) is 20.00 "
        "points above that of online (50.00%); the 95% interval is +16.51 to +23.49 over 3 paired "
        "seeds, so refiner is the better, but their labels differ (all against A); this is "
        "provisional until both have the protocol's first seeds."
    )


def test_methods_that_draw_nothing_are_told_apart_and_their_scores_have_no_margin(invent, bench):
    invent("linear", *[[1] * 21 + [0] * 11] * 2, protocol="quick")
    invent("online", *[[1] * 8 + [0] * 24] * 2, protocol="quick")
    shown = " ".join(bench("compare linear online --protocol quick").stdout.split())
    assert "+22.63 to +58.62 over 2 paired seeds, so linear is the better" in shown
    assert "± 0.0" not in shown


def test_like_is_compared_with_like(sentence):
    assert "that of online labels=all" in sentence("Refiner", "online")
    assert "the two cannot be told apart;" in sentence("refiner", "online")


def test_a_setting_can_be_named_and_one_seed_settles_nothing(sentence):
    assert "dropout p=0.2 is the better" in sentence("online", "dropout")
    assert "10.00 points below" in sentence("dropout p=.8", "online")
    assert "may be chance" in sentence("dropout p=8e-1", "online")


@pytest.mark.parametrize(
    ("a", "cause"), [("refinr", "did you mean refiner"), ("dropout p=0.3", "dropout p=0.8")]
)
def test_an_entry_that_is_not_there_is_named(sentence, a, cause):
    with pytest.raises(UsageError, match=cause):
        sentence(a, "online")


def test_the_command_gives_both_rows_as_on_the_board(sentence, bench):
    (found,) = json.loads(bench("compare refiner dropout --task mnist --json").stdout)
    assert found["difference"]["mean"] == pytest.approx(0.1)
    assert (found["a"]["label"], found["b"]["settings_tried"]) == ("refiner", 2)
    assert found["sentence"] in bench("compare refiner dropout").stdout


def test_a_path_names_the_method_in_that_file_and_not_its_namesake(write_method, write, bench):
    method = write_method().read_text()
    write("a/mine.py", method)
    write("b/mine.py", method.replace("softmax(-1)", "softmax(-1).roll(1, -1)"))
    bench("run --method a/mine.py,b/mine.py --task digits --protocol quick --seeds 1 --no-track")
    (found,) = json.loads(bench("compare b/mine.py a/mine.py --protocol quick --json").stdout)
    assert found["difference"]["mean"] < -0.5
