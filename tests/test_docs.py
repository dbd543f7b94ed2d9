"""The documentation's examples run as they are written."""

import re
import runpy
from pathlib import Path

import pytest

import consolibench
from consolibench.execution.runner import execute

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.slow
def test_the_first_method_reaches_the_board(bench):
    (method,), (commands,) = blocks("docs/methods.md", "python"), blocks("docs/methods.md", "sh")
    assert len(method.splitlines()) < 30
    Path("attractor.py").write_text(method)
    _, board, _ = (bench(line.removeprefix("bench ")).stdout for line in commands.splitlines())
    assert re.search(r"attractor rate=0\.[15] \(provisional, best of 2\)", board)
    assert "attractor" in Path("figures/steps.csv").read_text()


@pytest.mark.slow
def test_the_python_example_runs():
    exec(blocks("docs/python.md", "python")[0], found := {})
    assert [record["params"]["steps"] for record in found["records"]] == [1, 1, 2, 2]
    assert [row["settings_tried"] for row in found["rows"]] == [2]


@pytest.mark.slow
def test_the_python_page_runs_as_one_script():
    Path("page.py").write_text("\n".join(blocks("docs/python.md", "python")))
    found = runpy.run_path("page.py", run_name="__main__")
    assert (found["mine"]["method"], found["mine"]["status"]) == ("nearest-mean", "ok")
    assert found["accuracy"] > 0.8
    assert found["x"].shape[::2] == (1, 2)
    assert any("nearest-mean" in label for label in found["board"]["label"])
    assert {1, 2, 3} <= {*found["by_steps"].index}
    assert len(found["saved"]["test"]) == 4


def test_the_worked_example_of_an_interval_is_what_the_board_shows(invent, bench):
    page = (ROOT / "docs/boards.md").read_text()
    for method, seeds in re.findall(r"^\| `(\w+)` ((?:\| `[01]+` )+)", page, re.M):
        invent(method, *([*map(int, bits)] for bits in re.findall("[01]+", seeds)))
    assert re.search("the board shows `(.*)`", page)[1] in bench("leaderboard").stdout


@pytest.mark.slow
def test_the_episodic_method_runs(bench):
    Path("blend.py").write_text(blocks("docs/episodic.md", "python")[0])
    command = blocks("docs/episodic.md", "sh")[0].removeprefix("bench ")
    assert "blend" in bench(command, "--no-track").stdout


@pytest.mark.slow
def test_the_language_method_runs_and_lm_eval_takes_the_model(sums, write):
    method, evaluation = blocks("docs/language.md", "python")
    assert len(method.splitlines()) < 30
    Path("fade.py").write_text(method)
    write("choices.jsonl", '{"text": "One\\nand one", "choices": ["two", "six"], "label": 0}')
    local = {
        "task": "local",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": "choices.jsonl"}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "text",
        "doc_to_choice": "choices",
        "doc_to_target": "label",
    }
    for name, stand_in in {"refiner": "fade.py", "gsm8k": str(sums), "arc_easy": local}.items():
        evaluation = evaluation.replace(f'"{name}"', repr(stand_in))
    exec(evaluation, found := {})
    assert found["results"]["local"]["acc,none"] in (0, 1)


def test_the_example_of_a_problem_is_read_as_the_page_says(bench):
    Path("riddles.yaml").write_text(blocks("docs/own-data.md", "yaml")[1])
    (line,) = blocks("docs/own-data.md", "json")
    Path("riddles.jsonl").write_text("".join(line.replace("half", f"1/{n}") for n in range(10)))
    assert re.search("train +8 problems.*test +2 problems", bench("data riddles.yaml").stdout, re.S)


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_every_link_leads_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
def test_the_continual_methods_run_and_replay_helps(bench):
    means, replay = blocks("docs/continual.md", "python")
    assert (len(means.splitlines()) < 30, len(replay.splitlines()) < 40) == (True, True)
    Path("means.py").write_text(means)
    Path("replay.py").write_text(replay)
    command = blocks("docs/continual.md", "sh")[0].removeprefix("bench ")
    bench(command.replace("means.py", "means.py,replay.py"), "--seeds=1", "--no-track")
    rows = {row["label"]: row for row in consolibench.leaderboard("split-digits", protocol="quick")}
    assert rows["means"]["score"]["mean"] > 0.8
    assert rows["replay"]["vs_ablation"]["mean"] > 0.2


@pytest.mark.slow
def test_the_eviction_method_is_short_and_runs(ask, tiny_backbone, workspace):
    method = blocks("docs/cache-budgets.md", "python")[0]
    assert len(method.splitlines()) < 15
    Path("loud.py").write_text(method)
    requests = ask("loud.py", task=tiny_backbone.with_name("sums-budget.yaml"))
    (record,) = execute(requests, workspace, track=False)
    assert (record.error, record.batch_dependent) == (None, False)


def test_the_pages_of_reference_are_what_the_code_gives():
    Path("docs").mkdir()
    runpy.run_path(str(ROOT / "scripts/write_reference.py"), run_name="__main__")
    written = {page.name: page.read_text() for page in Path("docs").iterdir()}
    assert written.keys() == {"glossary.md", "reference.md"}
    assert written == {name: (ROOT / "docs" / name).read_text() for name in written}, "make docs"


def test_no_page_installs_the_package_from_an_index_which_does_not_have_it():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    by_name = re.compile(r"pip install (-\S+ )*['\"]?consolibench")
    assert [page.name for page in pages if by_name.search(page.read_text())] == []
