import re
from dataclasses import replace
from pathlib import Path

import pytest

from consolibench.board.claims import Evidence
from consolibench.board.render import paper_figures
from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.family.registry import load_family


@pytest.mark.parametrize("name", paper_figures.all_figures())
@pytest.mark.parametrize("protocol", ["standard", "paper"])
def test_a_figure_names_runs_plots_and_claims_that_exist(name, protocol):
    family, figure = paper_figures.find_figure(name)
    assert not paper_figures.tables_of(figure, Evidence(protocol, []))
    tasks = [task for task in figure.tasks if protocol in lookup.find_task(task).protocols]
    figure = replace(figure, tasks=tasks)
    needed = paper_figures.runs_still_needed(figure, Evidence(protocol, []), seeds=None)
    assert [runs for runs, _ in needed] == figure.runs
    assert set(figure.plots) <= load_family(family).plots().keys()
    assert set(figure.claims) <= set(range(1, len(load_family(family).claims()) + 1))


@pytest.mark.parametrize("family", ["vision", "continual", "episodic", "language"])
def test_every_claim_has_a_figure(family):
    figures = [figure for own, figure in paper_figures.all_figures().values() if own == family]
    illustrated = {number for figure in figures for number in figure.claims}
    assert illustrated == set(range(1, len(load_family(family).claims()) + 1))


def test_a_figure_is_found_by_its_number_unless_both_papers_have_it():
    names = [
        paper_figures.find_figure(text)[1].name for text in ("2b", "Fig. 5", "ED1", "episodic-4e")
    ]
    assert names == ["forgetting-2", "forgetting-5", "forgetting-ed1", "episodic-4"]
    with pytest.raises(UsageError, match=r"episodic-3.*forgetting-3|forgetting-3.*episodic-3"):
        paper_figures.find_figure("3c")


@pytest.mark.slow
def test_reproduce_runs_what_is_missing_then_draws_and_tests_the_claims(bench):
    line = "reproduce episodic-4 --protocol check --no-track"
    assert "bench run --method em,no-em," in bench(line, "--dry-run").stdout
    shown = bench(line).stdout
    assert Path("figures/episodic-4-rdm.png").stat().st_size > 10_000
    assert "The paper gives no hyperparameters" in shown
    assert re.search(r"ring +em above logistic in holdout_accuracy +[+-]\d+\.\d ± ", shown)
    assert "To run" not in bench(line, "--dry-run").stdout
    assert (
        "To run" not in bench("reproduce episodic-4 --seeds 31 --dry-run", BENCH_RESULTS="").stdout
    )


def test_a_dry_run_gives_the_commands_for_what_a_figure_lacks(bench):
    shown = bench("reproduce episodic-4 --dry-run").stdout
    assert "bench run --method em,no-em,perfect-em,logistic --task ring\n" in shown
