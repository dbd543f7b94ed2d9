"""The score against a task's parameter."""

import csv
from pathlib import Path

import pytest

from consolibench.board.invocation import Invocation
from consolibench.board.render import plots
from consolibench.board.render.view import View


@pytest.fixture
def scored(invent):
    """Stores five seeds with that percentage right."""

    def scored(method, percent, task_params, **fields):
        invent(
            method, *[[1] * percent + [0] * (100 - percent)] * 5, task_params=task_params, **fields
        )

    return scored


@pytest.fixture
def axes(workspace):
    def axes(figure, **settings):
        invocation = Invocation(["mnist"])
        ((_, drawing),) = plots.draw(figure, "standard", workspace, invocation, View(), settings)
        return drawing.figure.axes[0]

    return axes


def lines(axes):
    return {line.get_label(): line.get_xydata().round().tolist() for line in axes.lines}


def test_a_line_joins_the_values_that_were_run_with_the_rest_as_in_the_file(scored, axes, bench):
    for examples, percent in {10: 50, 1000: 80, 100: 70}.items():
        scored("linear", percent, {"examples": examples})
    scored("linear", 20, {"examples": 10, "label_noise": 0.5})
    scored("linear", 30, {"examples": 100, "label_noise": 0.5})
    scored("dropout", 60, {"examples": 10})  # one point is no line

    drawn = axes("by-examples")
    assert lines(drawn) == {"linear (control)": [[10, 50], [100, 70], [1000, 80]]}
    assert drawn.get_xscale() == "log"
    assert lines(axes("by-examples", **{"task.label_noise": ["0.5"]})) == {
        "linear (control)": [[10, 20], [100, 30]]
    }
    written = bench("plot --task mnist").stdout.split()
    assert written == ["figures/by-examples.png", "figures/by-examples.csv"]
    rows = csv.DictReader(Path(written[1]).read_text().splitlines())
    assert [(row["examples"], float(row["mean"])) for row in rows] == [
        *(("10", 0.5), ("100", 0.7), ("1000", pytest.approx(0.8)))
    ]


def test_the_files_value_is_a_point_too_though_it_is_no_number(scored, axes):
    scored("linear", 90, {})
    scored("linear", 50, {"examples": 10})
    drawn = axes("by-examples")
    assert [label.get_text() for label in drawn.get_xticklabels()] == ["10", "none"]
    assert lines(drawn) == {"linear (control)": [[0, 50], [1, 90]]}


def test_validation_chooses_the_setting_at_each_value_and_other_labels_have_their_own_line(
    scored, axes
):
    for latent, (p, other) in {8: (0.2, 0.8), 16: (0.8, 0.2)}.items():
        scored("dropout", latent, {"latent": latent}, params={"p": p}, val=0.9)
        scored("dropout", 99, {"latent": latent}, params={"p": other}, val=0.1)
        scored("dropout", 40, {"latent": latent}, params={"labels": "all"})
    assert lines(axes("by-latent")) == {
        "dropout p=0.2/0.8": [[8, 8], [16, 16]],
        "dropout labels=all": [[8, 40], [16, 40]],
    }


def test_a_parameter_with_one_value_says_what_the_figure_needs(scored, bench):
    scored("linear", 90, {})
    scored("dropout", 50, {"examples": 10})
    refusal = bench("plot --task mnist --figure by-examples", code=2).stderr
    assert "needs a method that has run at several values of task.examples" in refusal


def test_the_axis_of_an_accuracy_ends_near_0_and_100(invent, axes):
    for examples in (10, 100):
        invent("mine", [1, 1, 1, 0], [1, 0, 0, 0], task_params={"examples": examples})
    assert axes("by-examples").get_ylim() == (-1, 101)


def test_the_axis_of_the_scores_ends_there_too(invent, axes):
    invent("mine", [1, 1, 1, 0], [1, 0, 0, 0])
    assert axes("scores").get_xlim() == (-1, 101)


def test_a_baselines_defaults_keep_a_line_beside_the_settings_that_beat_them(scored, axes):
    for examples, percent in {10: 50, 100: 70}.items():
        scored("dropout", percent, {"examples": examples})
    scored("dropout", 60, {"examples": 10}, val=0.9, params={"p": 0.8})
    assert lines(axes("by-examples")) == {
        "dropout": [[10, 50], [100, 70]],
        "dropout p=0.8/0.5": [[10, 60], [100, 70]],
    }
