"""The development worlds choose among a method's settings, and the test worlds never do."""

import re
import shlex

import pytest

import consolibench
from consolibench.episodic.plan import TEST_WORLDS
from consolibench.records.store import RunStore

# With `sign` 1 it answers as logistic regression does on the development worlds, and the opposite
# on the test worlds. With −1 it is the other way round.
TWO_FACED = """
from dataclasses import dataclass

from consolibench.baselines.episodic.logistic import Logistic
from consolibench.core.hashing import derive_seed


@dataclass
class TwoFaced(Logistic):
    role = "entry"

    sign: float = 0.0

    def setup(self, setting):
        super().setup(setting)
        self.side = -self.sign if setting.seeds[0] == derive_seed(0, "method") else self.sign

    def predict(self, x):
        return self.side * super().predict(x)
"""
RUN = "run --task ring --protocol check --no-track"


@pytest.fixture
def two_faced(write):
    return write("two_faced.py", TWO_FACED)


def board(protocol="check"):
    return {row["label"]: row for row in consolibench.leaderboard("ring", protocol=protocol)}


def test_a_sweep_shows_and_ranks_only_the_setting_that_the_development_worlds_choose(
    two_faced, bench
):
    shown = bench(f"{RUN} --method two_faced.py --set sign=-1,1").stdout
    assert re.search(r"sign=1\S* \(chosen, best of 2\)", shown)
    assert "--show-test" in shown
    ((label, row),) = board().items()
    assert (label, row["settings_tried"], row["seeds"]) == ("two-faced sign=1.0", 2, 2)
    assert row["score"]["mean"] < 0.1 < 0.9 < row["metrics"]["val_accuracy"]
    assert "val accuracy" in " ".join(bench("leaderboard --protocol check").stdout.split())


@pytest.mark.slow
def test_settings_that_were_run_apart_get_the_commands_that_choose_among_them(two_faced, bench):
    for sign in (0, -1, 1):
        bench(f"{RUN} --method two_faced.py --set sign={sign}")
    assert len(board()) == 2  # the defaults, and one of the other two
    shown = bench("leaderboard --task ring --protocol check").stdout
    commands = re.findall("lacks validation: bench (.*)", shown)
    assert len(commands) == 2
    for command in commands:
        bench("", *shlex.split(command), "--no-track")
    assert board().keys() == {"two-faced sign=0.0", "two-faced sign=1.0"}
    assert "lacks validation" not in bench("leaderboard --protocol check").stdout


def test_a_setting_of_the_control_takes_over_only_from_defaults_that_it_has_beaten(bench):
    bench(f"{RUN} --method logistic,no-em")
    bench(f"{RUN} --method logistic --set penalty=1e3,1e4")
    assert board()["no-em"]["control"] == "logistic"


def test_a_plain_learner_is_not_the_control_for_being_the_only_one_validated(bench):
    bench(f"{RUN} --method logistic,episodes")
    consolibench.run("episodes", "ring", protocol="check", seeds=TEST_WORLDS + 2, track=False)
    assert board()["episodes"]["control"] == "logistic"
    assert "logistic lacks validation" in bench("leaderboard --protocol check").stdout


@pytest.mark.parametrize(
    ("protocol", "penalties", "seeds"),
    [("check", [1], {0}), ("check", [1, 2], {0, TEST_WORLDS}), ("development", [1, 2], {0})],
)
def test_only_a_sweep_on_the_test_worlds_runs_further_seeds(workspace, protocol, penalties, seeds):
    params = {"penalty": penalties, "task.angles": 4}
    asked = consolibench.run(
        "logistic", "ring", protocol=protocol, seeds=1, params=params, track=False
    )
    assert [record["seed"] for record in asked] == [0] * len(penalties)
    assert {record.seed for record, _ in RunStore(workspace.out).results()} == seeds
    assert len(board(protocol)) == (2 if protocol == "development" else 1)
