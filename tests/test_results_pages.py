"""Every figure in the README and the results pages is what the published records give.

`make docs` writes the tables. A figure in a sentence must be in one of the phrases below.
"""

import re
import runpy
from functools import partial
from pathlib import Path
from statistics import fmean

import pytest

pytestmark = pytest.mark.xdist_group("published")

ROOT = Path(__file__).parents[1]
SCRIPT = runpy.run_path(str(ROOT / "scripts/write_boards.py"))

FIGURE = re.compile(
    r"\d+\.\d+|\b(?:\d+|a|one|two|three|four|five|six|seven|eight|nine|ten)"
    r"(?:%| percent| points?\b| nats?\b| times\b)"
)
NOT_PROSE = re.compile(r"<!--.*?<!-- end -->|```.*?```|`[^`]*`|\]\([^)]*\)", re.S)
NOT_MEASURED = ["Python 3.11", "ection 5.1", "margin of one point"]

FITTED, DROPPED = "attention-matching", "kvzip pooling=rms"
CONTROLS_WITH_ROOM = {"split-cifar10-pixels": "qda", "split-cifar100-dinov2": "slda / ppca"}


class Row:
    """A row of a board, with accuracies in percent."""

    def __init__(self, data):
        self.data, self.unit = data, 100 if data["metric"].endswith("accuracy") else 1

    def __getattr__(self, column):
        return self.unit * self.data[column]["mean"]

    def at(self, budget):
        return self.unit * self.data["at"][budget]["mean"]

    def metric(self, name):
        return self.data["metrics"][name]


def leads(first, second, budgets=("8 KiB", "512 KiB")):
    """Return the first row's score minus the second's, at each budget."""
    return [first.at(budget) - second.at(budget) for budget in budgets]


def rows_of(board):
    found = {(data["task"], data["label"]): Row(data) for data in board.as_data()}
    return lambda task, label: found[task, label]


@pytest.fixture(scope="module")
def published():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCH_RESULTS", str(ROOT / "results"))
        yield


@pytest.fixture(scope="module")
def board(published):
    return SCRIPT["published_board"]([])


def readme(row):
    fitted, dropped, whole = (row("facts", name) for name in (FITTED, DROPPED, "full"))
    yield f"answers {fitted.at('1/32'):.0f}% of the questions"
    yield f"answers {dropped.at('1/32'):.0f}%, and the whole cache {whole.score:.0f}%"
    yield f"beats the control by {fitted.vs_control:.1f} points"
    trained = row("facts", "cartridge")
    yield f"(`cartridge`) by {trained.vs_control:.1f}"
    yield f"| {trained.score:.0f}%, `cartridge` | {whole.score:.0f}% |"

    best, whole = (row("xquad", name) for name in ("tagging", "full"))
    yield f"| {best.score:.2f}, our example `tagging` | {whole.score:.2f} |"
    yield f"the same fit loses, by {row('xquad', FITTED).vs_control:.2f} nats"
    yield f"`tagging` is {-best.vs_control:.2f} nats ahead"

    best, whole = (row("chains-budget", name) for name in ("learned-eviction", "full"))
    yield f"| {best.score:.0f}%, a plain learner | {whole.score:.0f}% |"
    yield f"by {row('chains-budget', 'gist').at('1/2'):.0f}% to {best.at('1/2'):.0f}%"

    best, whole = (row("split-cifar10-pixels", name) for name in ("kin", "joint"))
    yield f"| {best.score:.0f}%, our example `kin`, level with a plain learner | {whole.score:.0f}%"
    best, whole = (row("split-cifar100-dinov2", name) for name in ("slda / ppca", "joint"))
    yield f"| {best.score:.0f}%, a plain learner | {whole.score:.0f}% |"
    yield f"the best stored examples by {-row('split-cifar10', 'herding').vs_control:.1f} points"

    refiner, prior = row("cifar10", "refiner"), row("ring-wide", "prior")
    yield f"gains {refiner.score - row('cifar10', 'online').score:.1f} points on CIFAR-10"
    yield f"the same labels it gains {refiner.vs_ablation:.1f},"
    yield f"network is {-refiner.vs_control:.1f} points ahead"
    yield f"network, by {row('cifar10', 'daydream').vs_control:.1f} points"
    yield f"worth {prior.vs_ablation:.0f} points"
    yield f"consolidating them adds {prior.vs_control:.1f}"
    yield f"lowers the loss by {loss_saved_on_chains(row):.0%}"
    yield f"loses {-row('chains', 'refiner').vs_ablation:.1f} points of accuracy"


def loss_saved_on_chains(row):
    refiner, online = (row("chains", name).metric("test_loss") for name in ("refiner", "online"))
    return 1 - refiner / online


def vision(row):
    paper = rows_of(SCRIPT["published_board"](["cifar10"], protocol="paper", out="docs/records"))
    refiner, labels = (
        paper("cifar10", "refiner"),
        ("refiner", "online labels=all", "online-tuned labels=all"),
    )
    gain = fmean(paper("cifar10", name).score - row("cifar10", name).score for name in labels)
    most = max(row(task, "refiner").vs_ablation for task in ("cifar10", "mnist", "fashion-mnist"))
    yield f"at most {most:.1f} points behind"
    yield f"adds {gain:.0f} points to the rows"
    yield f"is {refiner.score - paper('cifar10', 'online').score:.0f} points above"
    yield f"trails the control by {-refiner.vs_control:.0f} points"


def with_room(row):
    room = [row(task, "joint").vs_control for task in CONTROLS_WITH_ROOM]
    pixels, dinov2 = (
        leads(row(task, control), row(task, "herding"))
        for task, control in CONTROLS_WITH_ROOM.items()
    )
    yield "{:.1f} points above it on `split-cifar10-pixels` and {:.1f} on".format(*room)
    yield "On pixels it is {:.1f} points above them, and then {:.1f}".format(*pixels)
    yield "{:.1f} points above herded examples at 8 KiB, and {:.1f} at 512".format(*dinov2)
    (lead,) = leads(*(row("split-cifar10-pixels", name) for name in ("kin", "qda")), ["512 KiB"])
    yield f"{lead:.1f} points ahead at 512 KiB"
    yield f"is {-row('split-cifar100-dinov2', 'qda').vs_control:.1f} points behind the control"


def with_resnet_features(row):
    control, gist, joint = (
        row("split-cifar100", name) for name in ("slda / ppca / gdumb", "gist", "joint")
    )
    (few,) = leads(control, row("split-cifar100", "herding"), ["64 KiB"])
    (many,) = leads(control, row("split-cifar100", "ppca"), ["4 MiB"])
    yield f"{few:.1f} points above herded examples at 64 KiB"
    yield f"{many:.1f} points above `ppca`"
    yield f"is {-gist.vs_control:.1f} points behind, and `joint` is {joint.vs_control:.1f} points"


def continual(row):
    yield from with_room(row)
    yield from with_resnet_features(row)
    cifar10 = partial(row, "split-cifar10")
    qda, joint, distil = map(cifar10, ("qda", "joint", "distil"))
    stored = [cifar10("herding"), cifar10("gdumb")]
    moved = leads(distil, cifar10("distil moves=0"))
    room = leads(joint, qda, ("8 KiB", "32 KiB"))
    forgotten = cifar10("er").metric("forgetting") - cifar10("refined-replay").metric("forgetting")
    assert qda.at("8 KiB") == pytest.approx(max(each.at("512 KiB") for each in stored), abs=0.5)
    yield f"{qda.score - max(each.score for each in stored):.1f} points above the best stored"
    yield f"{-cifar10('er').vs_control:.1f} points above experience replay"
    yield f"{room[0]:.1f} points above `qda` at 8 KiB, but {room[1]:.1f} at 32 KiB"
    yield f"gains {moved[0]:.1f} points on its ablation at 8 KiB, and loses {-moved[1]:.1f} at 512"
    yield f"forgets {100 * forgotten:.1f} points less"
    yield f"is {-cifar10('generative-replay').vs_control:.1f} points behind"

    few, many = leads(row("split-mnist", "qda"), row("split-mnist", "herding"))
    yield f"{few:.1f} points above herded examples at 8 KiB, and {-many:.1f} below them"
    few, many = leads(*(row("split-fashion-mnist", name) for name in ("qda", "herding cells=4")))
    yield f"{few:.1f} points above, and then {-many:.1f} below"
    digits = row("split-mnist", "joint classifier=kernel").vs_control
    clothes = row("split-fashion-mnist", "joint").vs_control
    yield f"is {digits:.1f} and {clothes:.1f} points above it"


def episodic(row):
    reset = row("ring", "no-em-reset").score - row("ring", "no-em").score
    prior = row("ring-wide", "prior")
    yield f"gives {reset / row('ring', 'em').vs_ablation:.0%} of the gain"
    yield f"worth {prior.vs_ablation:.0f} points on `ring-wide`"
    yield f"consolidating it {prior.vs_control:.1f} more"
    yield f"is {-row('ring-wide', 'episodes-blend').vs_control:.1f} points behind the control"


def language(row):
    saved, by_weights = -row("gsm8k", "refiner").vs_ablation, row("gsm8k", "online").vs_control
    fitted, dropped = row("facts", FITTED), row("facts", DROPPED)
    lead = leads(fitted, dropped, ("1/32", "1/64"))
    yield f"lowers the loss on `chains` by {loss_saved_on_chains(row):.0%}"
    yield f"lower it {by_weights / saved:.1f} times as far"
    yield f"{lead[0]:.0f} points ahead at 1/32, and {lead[1]:.0f} points at 1/64"
    (lead,) = leads(row("facts", "cartridge"), fitted, ["1/64"])
    yield f"is {lead:.0f} points above `{FITTED}` at 1/64"

    tagged, dropped = row("xquad", "tagging"), row("xquad", "kvzip")
    saved = leads(dropped, tagged, ("1/64", "1/8"))
    yield f"is {row('xquad', FITTED).vs_control:.2f} nats behind `kvzip`"
    yield f"{saved[0]:.2f} nats ahead of `kvzip` at 1/64, but {-saved[1]:.2f} behind at 1/8"
    yield f"wins back {-row('xquad', 'cartridge').vs_ablation:.2f} nats"
    written, evicted = row("xquad", "gist"), row("xquad", "learned-eviction")
    yield f"`gist` gains {-written.vs_ablation:.2f} nats on its ablation"
    yield f"{written.vs_control:.2f} and {evicted.vs_control:.2f} nats behind `kvzip`"


PHRASES = {
    "README.md": readme,
    "docs/vision-results.md": vision,
    "docs/continual-results.md": continual,
    "docs/episodic-results.md": episodic,
    "docs/language-results.md": language,
}


def unchecked_figures(page, phrases):
    """Return the phrases that a page lacks, and the figures that none of them covers."""
    text = " ".join(page.split())
    absent = [phrase for phrase in phrases if phrase not in text]
    for phrase in [*phrases, *NOT_MEASURED]:
        text = text.replace(phrase, "")
    return absent + FIGURE.findall(NOT_PROSE.sub("", text))


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", *sorted(ROOT.glob("docs/*-results.md"))], ids=lambda p: p.name
)
def test_each_figure_in_a_sentence_is_that_of_the_records(board, path):
    phrases = [*PHRASES[path.relative_to(ROOT).as_posix()](rows_of(board))]
    assert unchecked_figures(path.read_text(), phrases) == []


def test_a_wrong_figure_and_a_new_one_are_found():
    page = "It gains 2.4\npoints, or 7%, and then three points more at `lr=0.1`."
    assert unchecked_figures(page, ["gains 2.4 points"]) == ["7%", "three points"]
    assert unchecked_figures(page, ["gains 2.5 points"])[:2] == ["gains 2.5 points", "2.4"]


def test_the_tables_are_what_the_records_give(board):
    with_tables = SCRIPT["with_tables"]
    for path in SCRIPT["pages"](ROOT):
        assert with_tables(path.read_text(), board) == path.read_text(), "make docs"
    stale = "<!-- leaderboard --task ring --method em -->\n| em | -1 |\n<!-- end -->"
    assert re.search(r"\| em .*\d ± \d", with_tables(stale, board))
