from pathlib import Path

import pytest

from consolibench.board.render import paper_figures


@pytest.mark.slow
def test_a_figure_is_drawn_again_only_if_its_records_or_its_files_have_changed(bench, monkeypatch):
    def build():
        drawn.clear()
        bench("leaderboard --format html --protocol check")
        return {path.name: path.read_bytes() for path in Path("site").glob("episodic-4-*")}

    def counted(family, figure, tables):
        drawn.append(figure.name)
        return drawings(family, figure, tables)

    drawn, drawings = [], paper_figures.drawings
    monkeypatch.setattr(paper_figures, "drawings", counted)
    run = "run --task ring --protocol check --no-track --method"
    bench(f"{run} em")
    first = build()
    assert first
    assert (build(), drawn) == (first, [])
    Path("site", min(first)).unlink()
    assert (build(), drawn) == (first, ["episodic-4"])
    bench(f"{run} no-em")
    assert build() != first
    assert drawn == ["episodic-4"]


@pytest.mark.slow
def test_a_site_whose_figures_are_kept_does_not_load_what_draws_them(bench, bench_process):
    build = "leaderboard --format html --protocol check"
    bench("run --task ring --protocol check --no-track --method em")
    first, second = (bench_process(build, PYTHONPROFILEIMPORTTIME="1").stderr for _ in range(2))
    assert "matplotlib.axes" in first
    assert "matplotlib.axes" not in second
