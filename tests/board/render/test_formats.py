import csv
import html
import io
import json
import re
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt


@pytest.fixture
def label(hostile):
    return "{} note={}".format(*hostile)


def test_the_terminal_and_json_show_text_as_it_is(label, bench):
    assert label in bench("leaderboard").stdout
    assert json.loads(bench("leaderboard --format JSON").stdout)[0]["label"] == label


def test_markdown_renders_to_the_same_text_in_one_cell(label, bench):
    text = bench("leaderboard --format markdown").stdout
    page = MarkdownIt().enable("table").render(text)
    assert "<script" not in page
    cells = [html.unescape(cell) for cell in re.findall(r"<td.*?>(.*)</td>", page)]
    assert cells[1:5] == [f"{label} (provisional, best of 2)", "A", "2", "50.00"]
    assert cells[5] == "75.00 ± 317.66"


def test_no_cell_of_the_csv_is_a_formula_and_numbers_stay_numbers(label, invent, bench):
    invent("dropout", [0, 0], [0, 0])
    bench("leaderboard --output tables/board.csv")
    first, _, last = csv.DictReader(io.StringIO(Path("tables/board.csv").read_text()))
    assert (first["label"], first["method"]) == (f"'{label}", "'=a_b|c&d")
    assert (float(first["score.mean"]), float(last["vs_ablation.mean"])) == (0.75, -0.25)


def test_latex_compiles_with_no_package_and_prints_the_text(hostile, bench, needs):
    needs("pdflatex and pdftotext", "which pdflatex pdftotext")
    bench("leaderboard --output board.tex")
    document = r"\documentclass{article}\begin{document}\input{board}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-jobname=page", document]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout
    printed = subprocess.check_output(["pdftotext", "page.pdf", "-"], text=True).replace(" ", "")
    for text in ("b|c&d", "<script>alert(1)</script>", "100%#{\\bad}[*]", "75.00±317.66"):
        assert text in printed


def test_the_csv_has_the_same_columns_where_nothing_is_known(invent, bench):
    invent("online", [1, 0])
    (row,) = csv.DictReader(io.StringIO(bench("leaderboard --format csv").stdout))
    assert (row["rank.best"], row["vs_control.mean"], row["higher_is_better"]) == ("", "", "true")


def test_a_mistaken_out_or_an_empty_board_replaces_no_file(bench, write):
    kept = write("board.md", "mine")
    assert "use --output" in bench("leaderboard --out board.md", code=2).stderr
    assert "not written" in bench("leaderboard --task digits --output board.md", code=2).stderr
    assert kept.read_text() == "mine"
    assert json.loads(bench("leaderboard --json").stdout) == []


def test_latex_gives_swept_values_that_do_not_fit_floats_of_their_own(invent, bench):
    sweep = {"latent": [8, 16, 32, 64, 128, 256]}
    for latent in sweep["latent"]:
        invent("online", [1, 0], [1, 1], task_params={"latent": latent}, task_sweep=sweep)
    ranking, *others = bench("leaderboard --format latex").stdout.split(r"\begin{table}")[1:]
    assert "latent 8" not in ranking
    assert re.findall(r"latent (\d+) ", " ".join(others)) == list(map(str, sweep["latent"]))
    assert all("mean over 6 values" in each for each in others)
