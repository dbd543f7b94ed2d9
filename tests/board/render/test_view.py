"""What the displays show and hide, on made-up results."""

import colorsys
import csv
import json
import re
import subprocess
from pathlib import Path

import pytest
from matplotlib.colors import to_rgb

from consolibench.board.invocation import Invocation
from consolibench.board.render import palette, plots
from consolibench.board.render.view import View
from consolibench.cli.output import results, terminal
from consolibench.family.registry import FAMILIES


def seeds(right, count=5):
    return [[1] * (right + seed % 2) + [0] * (100 - right - seed % 2) for seed in range(count)]


@pytest.fixture
def sweep(invent):
    """An earlier version, and a sweep whose best on validation is not the best on test."""
    declared = {"ablation": {"dreams": 0}, "labels": "A", "role": "entry", "needs": "traces"}
    invent("mine", *seeds(11), provenance={"method_source": "1" * 16})
    invent("online-tuned", *seeds(90), params={"labels": "A"})
    found = [
        invent("mine", *seeds(right), val=val, params={"dreams": dreams}, declarations=declared)
        for dreams, right, val in ((0, 30, 0.3), (5, 60, 0.71), (9, 77, 0.62))
    ]
    return [*found[1], *found[2]]


@pytest.mark.parametrize("form", ["table", "markdown", "latex"])
def test_a_display_hides_earlier_versions_and_names_what_it_subtracts(sweep, bench, form):
    line = f"leaderboard --task mnist --format {form}"
    shown = " ".join(bench(line).stdout.split())
    for text in ("1 row of an earlier version", "Ablation: dreams=0.", "Control: online-tuned."):
        assert text in shown
    assert "71.00" in shown
    assert "11.40" not in shown
    assert "11.40" in bench(line, "--all-versions").stdout


def test_a_sweep_ends_in_80_columns_without_the_others_test_scores(sweep, workspace, monkeypatch):
    monkeypatch.setattr(terminal.out, "width", 80)
    with terminal.out.capture() as captured:
        results.print_summary(sweep, workspace, Invocation())
    shown = captured.get()
    assert re.search(r"^mine dreams=9 +62\.00( +–)+ *$", shown, re.M)
    assert re.search(r"^mine dreams=5 .*71\.00 +60\.40 ?± ?0\.68 +\+30\.00.* -30\.00", shown, re.M)
    assert "77.40" not in shown
    assert "--show-test" in shown


def test_three_rows_for_a_paper(sweep, invent, bench):
    invent("dropout", *seeds(75))
    line = "leaderboard --task mnist --method mine,online-tuned"
    names = ["--name", "mine=Sleep (k=5)", "--name", "mine dreams=0=Awake"]
    text = bench(line, "--format", "latex", "--columns", "rank,score,vs-ablation", *names).stdout
    rows = [[cell.strip() for cell in row.split("&")] for row in re.findall(r".*&.*pm.*", text)]
    assert [row[:2] for row in rows] == [
        ["1", "online-tuned (control)"],
        ["3", "Sleep (k=5)"],
        ["--", "Awake (ablation)"],
    ]
    assert rows[0][2].startswith(r"\textbf{90.40}")
    for part in ("Ablation: Awake.", "Ranks are among all", r"\label{tab:mnist-standard}"):
        assert part in text
    assert len(json.loads(bench(line, "--json").stdout)) == 4
    assert "choose from rank, method" in bench(line, "--columns", "scor", code=2).stderr
    assert "did you mean mine" in bench(line, "--name", "mien=Sleep", code=2).stderr


def test_a_long_and_wide_table_is_one_tabular_that_fits_the_page(hostile, invent, bench, needs):
    needs("pdflatex", "which pdflatex")
    for n in range(30):
        invent(f"method{n}" + "m" * 50 * (n == 0), [1, 0], [1, n % 2])
    bench("leaderboard --task mnist --diagnostics --output board.tex")
    assert Path("board.tex").read_text().count(r"\begin{tabular}") == 1
    document = r"\documentclass{article}\begin{document}\input{board}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-jobname=page", document]
    log = subprocess.check_output(command, text=True, stdin=subprocess.DEVNULL)
    assert not re.search("Overfull|too large", log)


def test_scores_are_drawn_for_the_chosen_setting_of_the_table_asked_for(sweep, invent, bench):
    invent("mine", *seeds(40), task_params={"latent": 8})

    def drawn(*options):
        bench("plot --task mnist --method mine --output f.png", *options)
        rows = csv.DictReader(Path("f.csv").read_text().splitlines())
        return {round(100 * float(row["mean"])): row["role"] for row in rows}

    assert drawn() == {60: "", 30: "ablation", 90: "control"}
    assert 77 in drawn("--show-test")
    assert drawn("--set", "task.latent=8") == {40: ""}


def test_a_method_keeps_a_colour_of_its_own(sweep, invent, workspace):
    def colours(*methods):
        asked = "scores", "standard", workspace, Invocation(["mnist"]), View(methods), {}
        ((_, drawing),) = plots.draw(*asked)
        axes = drawing.figure.axes[0]
        labels = (label.get_text() for label in axes.get_yticklabels())
        return dict(zip(labels, (bar[0].get_color() for bar in axes.containers), strict=True))

    alone = colours("mine")
    for n in range(12):
        invent(f"a{n}", [1, 0])
    among = colours()
    assert alone.items() < among.items()
    assert len(set(among.values())) == len(among) == 15


@pytest.mark.parametrize("family", FAMILIES)
def test_the_baselines_colours_show_on_white_in_every_family(family):
    colours = map(to_rgb, palette._baseline_colours(family))
    assert max(colorsys.rgb_to_yiq(*colour)[0] for colour in colours) < 0.65


@pytest.fixture
def swept_table(invent, bench):
    """Return the first table of a board, with its notes, as one-spaced Markdown.

    Each task sweeps the share of wrong labels, and the control differs between the two shares.
    """
    for task in ("cifar10", "mnist", "fashion-mnist"):
        for noise, val in ((0, 0.9), (0.5, 0.1)):
            part = {"task_params": {"label_noise": noise}, "task_sweep": {"label_noise": [0, 0.5]}}
            invent("linear", *seeds(70), task=task, val=val, **part)
            invent("online-tuned", *seeds(60), task=task, **part)

    def table(*options):
        bench("leaderboard --output board.md", *options)
        return re.sub(" +", " ", Path("board.md").read_text()).split("### ")[1]

    return table


def test_a_summary_of_sweeps_is_headed_by_its_tasks_and_names_each_control_once(swept_table):
    table = swept_table("--task", "vision")
    assert "| vs control | cifar10 | mnist | fashion-mnist |" in table
    assert "| linear / online-tuned (control) |" in table


@pytest.mark.parametrize("task", ["vision", "mnist"])
def test_a_display_name_reaches_the_controls_that_a_sweep_joins(swept_table, task):
    table = swept_table("--task", task, "--name", "linear=Probe")
    assert "| Probe / online-tuned (control) |" in table
    assert "Control: Probe / online-tuned." in table
