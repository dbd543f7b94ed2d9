"""What was written with a release still works, and what was stored with it still opens.

Each release has a folder here. Its `user/` is a user's folder as that version left it: methods,
tasks, runs, a submission and a program. Its `expected.json` has what the program printed then.
`surface.json` has the names, arguments and options that the last release's manual shows. None of
them may be edited to make a test pass.
"""

import json
import logging
import runpy
import shutil
import sys
from pathlib import Path

import pytest

import consolibench
from consolibench.board.select import why_outdated
from consolibench.family.registry import load_family
from consolibench.records.record import Record

HERE = Path(__file__).parent
RELEASES = ["0.1.0", "0.2.0"]
# Of a row, what follows from its own records alone. Margins follow the present statistics.
OWN_FIELDS = """family task task_version task_params protocol method label params seeds metric
origin cost diagnostics"""


class Release:
    """A copy of a release's user folder in the working folder, with its program imported."""

    def __init__(self, version, monkeypatch):
        shutil.copytree(HERE / version / "user", Path(), dirs_exist_ok=True)
        self.expected = json.loads((HERE / version / "expected.json").read_bytes())
        paths = Path().glob("runs/*/*/*/record.json")
        self.saved = {path.parent.name: json.loads(path.read_bytes()) for path in paths}
        monkeypatch.syspath_prepend(Path.cwd())
        monkeypatch.delitem(sys.modules, "program", raising=False)
        self.program = __import__("program")

    def runs(self, **options):
        """Pairs of a record of the program, and the one that it gave at the release."""
        then = (self.saved[run_id] for run_id in self.expected["ids"])
        return zip(self.program.run_everything(**options), then, strict=True)

    def assert_the_boards_are_whole(self, caplog):
        with caplog.at_level(logging.WARNING):
            rows = self.program.read_the_boards()
        # The readers of data may give advice, but no record may be skipped.
        assert [r.message for r in caplog.records if ".data" not in r.name] == []
        for then in self.expected["rows"]:
            own = {name: then[name] for name in OWN_FIELDS.split()}
            (now,) = (row for row in rows if holds(row, own))
            assert then.keys() <= now.keys()
            assert holds(means(now["score"]), means(then["score"]))
            assert holds(means(now["metrics"]), means(then["metrics"]))


@pytest.fixture
def release(request, monkeypatch):
    yield Release(request.param, monkeypatch)
    del sys.modules["program"]


def of(*versions):
    return pytest.mark.parametrize("release", versions, indirect=True)


def holds(now, then):
    """Return whether `now` has every field of `then`, with the same value."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(k in now and holds(now[k], v) for k, v in then.items())
    return now == (pytest.approx(then) if isinstance(then, float) else then)


def means(value):
    """Return estimates, however they are nested, without their margins."""
    if not isinstance(value, dict):
        return value
    return {name: means(held) for name, held in value.items() if name != "margin"}


def is_current(saved):
    return why_outdated(Record.model_validate(saved)) is None


def reword(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


@of(*RELEASES)
def test_every_row_is_on_the_board_with_its_numbers(release, caplog):
    release.assert_the_boards_are_whole(caplog)


@pytest.mark.slow
@of(*RELEASES)
def test_the_methods_run_again_and_give_their_numbers(release):
    for record, saved in release.runs(force=True):
        assert record["status"] == saved["status"], record["error"]
        assert record["finished"] > saved["finished"]
        assert holds(record, {name: saved[name] for name in ("task", "method", "params", "seed")})
        if is_current(saved):
            # Another processor rounds otherwise, which may flip a few answers.
            for metric in saved["metrics"].keys() & {"test_loss", "holdout_accuracy"}:
                expected = pytest.approx(saved["metrics"][metric], abs=0.02)
                assert record["metrics"][metric] == expected


@of(*RELEASES)
def test_the_language_model_gives_its_likelihood(release):
    expected = pytest.approx(release.expected["log_likelihood"], rel=0.01)
    assert release.program.ask_the_language_model() == expected


@of("0.2.0")
def test_runs_are_found_finished_unless_their_family_has_changed(release, caplog):
    reword("loud.py", "Keeps the slots", "Holds the slots")
    reword("scaled.py", "cache: Layout", "cache")
    release.assert_the_boards_are_whole(caplog)
    release.program.RUNS[:] = [
        run for run in release.program.RUNS if "clouds.yaml" not in run["task"]
    ]
    records = [r for r in release.program.run_everything() if r["family"] != "continual"]
    assert {record["family"] for record in records} == {"language", "vision"}
    for record in records:
        saved = release.saved[record["id"]]
        assert holds(record, {name: saved[name] for name in saved.keys() - {"declarations"}})


@of("0.2.0")
def test_a_change_to_the_code_still_starts_new_runs(release):
    release.program.SHARPNESS = 3.0
    method = release.program.NearestMean
    (record,) = consolibench.run(method, "clouds-at-once.yaml", seed=0, track=False)
    assert record["method"] == "nearest-mean"
    assert record["id"] not in release.saved


@of("0.2.0")
def test_frames_and_nights_by_hand_work(release):
    rows, by_bits = release.program.read_the_frames()
    assert rows == sum(row["task"] == "clouds" for row in release.expected["rows"])
    assert list(by_bits.index) == [1, 4]
    assert release.program.try_a_night_by_hand() == release.expected["accuracy_by_hand"]


@of("0.1.0")
def test_records_without_a_code_hash_are_not_removed_as_earlier(release, bench, caplog):
    reword("centroid.py", "import torch", "import torch\n\nEDITED = True")
    bench("remove --earlier --yes")
    assert len(list(Path().glob("runs/*/*/*/record.json"))) == len(release.saved)
    release.assert_the_boards_are_whole(caplog)


@of("0.1.0")
def test_a_mistake_is_a_usage_error(release):
    assert "no-such-method" in release.program.make_a_mistake()


@of("0.1.0")
def test_after_a_new_revision_the_results_have_a_table_of_their_own(release, monkeypatch, caplog):
    vision = type(load_family("vision"))
    monkeypatch.setattr(vision, "revision", vision.revision + 1)
    release.assert_the_boards_are_whole(caplog)
    rows = [row for row in release.program.read_the_boards() if row["family"] == "vision"]
    assert {row["origin"] for row in rows} == {"local", "self-reported", "reproduced"}
    assert all("outdated (revision 1 of the vision family" in row["table"] for row in rows)


def test_every_name_argument_and_option_of_the_manual_is_still_there():
    expected = json.loads((HERE / "surface.json").read_bytes())
    surface = runpy.run_path(str(HERE / "surface.py"))
    names, options = surface["python_names"](), surface["command_options"]()
    for name, arguments in expected["python_names"].items():
        by_position = [argument for argument in arguments if not argument.startswith("*")]
        assert names[name][: len(by_position)] == by_position, name
        assert set(arguments) <= set(names[name]), name
    for command, flags in expected["command_options"].items():
        assert set(flags) <= set(options[command]), command
