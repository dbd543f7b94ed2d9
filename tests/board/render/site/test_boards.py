"""A board as a visitor uses it in Chromium: its order, its columns and what is folded away."""

import csv
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from consolibench.catalogue import lookup

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture
def budgets(made_up, bench, page):
    """A board of two budgets, with a reference and an incomplete row. It lists the rows' names."""
    made_up("full", (90, 90), (90, 90))
    made_up("keydiff", (80, 80), (20, 20))
    made_up("streaming", (50, 50), (30, 30))
    made_up("knorm", (20, 20), (40, 40))
    made_up("merge", (40, 45), **{"task.budget": ["1/8"]})
    bench("leaderboard --format html --task own.yaml")
    page.goto(Path("site/language.html").resolve().as_uri())
    return page.locator("tbody th a:visible").all_inner_texts


def sort_by(page, heading):
    page.locator("button.sort", has_text=heading).click()


def test_the_best_come_first_references_last_and_rank_restores_the_order(budgets, page):
    first_order = ["keydiff", "streaming", "knorm", "full"]
    assert budgets() == first_order
    sort_by(page, "1/8")
    assert budgets() == ["knorm", "streaming", "keydiff", "full"]
    sort_by(page, "1/2")
    sort_by(page, "1/2")
    assert budgets() == ["knorm", "streaming", "keydiff", "full"]
    sort_by(page, "rank")
    assert budgets() == first_order
    assert page.locator("[aria-sort]").count() == 0
    sort_by(page, "method")
    assert budgets() == ["keydiff", "knorm", "streaming", "full"]


def test_where_less_is_better_the_least_comes_first(invent, bench, page):
    invent("good", [1, 1], gap=0.3)
    invent("poor", [1, 0], gap=0.1)
    bench("leaderboard --format html")
    page.goto(Path("site/vision.html").resolve().as_uri())
    page.get_by_label("All columns").check()
    page.locator("[data-key=gap] .sort").click()
    assert page.locator("tbody th a").all_inner_texts() == ["poor", "good"]
    expect(page.locator("[data-key=cpu]")).to_have_attribute("data-first", "ascending")


@pytest.mark.parametrize("follows_a_chip", [False, True])
def test_back_keeps_the_order_and_the_columns(budgets, page, follows_a_chip):
    sort_by(page, "1/8")
    page.get_by_label("All columns").check()
    if follows_a_chip:
        page.locator(".chips a").click()
    page.get_by_role("link", name="knorm").click()
    expect(page.locator("h1")).to_contain_text("knorm")
    page.go_back()
    assert budgets() == ["knorm", "streaming", "keydiff", "full"]
    expect(page.get_by_label("All columns")).to_be_checked()


def test_incomplete_rows_are_named_and_shown_on_request(budgets, page):
    assert "merge" not in budgets()
    page.get_by_label("1 incomplete row, with no score for want of a budget: merge").check()
    sort_by(page, "1/8")
    assert budgets()[-2:] == ["full", "merge"]


def test_a_board_of_budgets_has_their_columns_and_figure_at_every_width(budgets, page):
    for width in (390, 768, 1280, 1920):
        page.set_viewport_size({"width": width, "height": 900})
        page.reload()
        cells = page.locator("tbody tr:has(a:text-is('keydiff')) .part:visible").all_inner_texts()
        assert cells == ["80.0 ± 12.7", "20.0 ± 12.7"], width
        expect(page.get_by_role("button", name="mean accuracy")).to_be_visible()
        expect(page.locator(".board img")).to_be_visible()
    table, figure = (page.locator(f".board {part}").bounding_box() for part in ("table", "img"))
    assert figure["x"] > table["x"] + table["width"]
    assert {"mean test loss", "total CPU s/seed"} < {*page.locator(".sort").all_inner_texts()}

    numbers = page.get_by_role("link", name="The numbers").get_attribute("href")
    drawn = csv.DictReader(Path("site", numbers).read_text().splitlines())
    points = {(row["method"], row["keep"]): float(row["mean"]) for row in drawn}
    assert (points["keydiff", "0.5"], points["full", "0.125"]) == pytest.approx((0.8, 0.9))


def test_a_figure_goes_below_a_board_that_needs_the_room(budgets, page):
    page.set_viewport_size({"width": 1920, "height": 900})
    page.add_style_tag(content=".part { min-width: 24rem; }")  # as wide as eight budgets
    page.evaluate("dispatchEvent(new Event('resize'))")
    expect(page.locator("[data-key=cpu]")).to_be_visible()
    table, figure = (page.locator(f".board {part}").bounding_box() for part in ("table", "img"))
    assert figure["y"] > table["y"] + table["height"]


@pytest.mark.slow
def test_budgets_in_bytes_have_their_unit_and_a_mean_says_so(bench, words):
    bench("run --method ncm --task split-digits --protocol quick --seeds 2 --no-track")
    bench("leaderboard --format html --protocol quick")
    text = words("continual.html")
    assert re.search(r"4 KiB \? .* mean memory bytes \?", text)
    assert "A score that no seed changes has no interval." in text


def test_a_summary_shows_all_its_tasks_or_none(invent, bench, page):
    for task in ("cifar10", "mnist", "fashion-mnist"):
        invent("dropout", [1, 0], task=task, task_version=lookup.bundled_task(task).version)
    bench("leaderboard --format html")
    page.goto(Path("site/index.html").resolve().as_uri())
    tasks, counts = page.locator("th:visible .sort", has_text=re.compile("mnist|cifar")), set()
    for width in range(600, 1400, 50):
        page.set_viewport_size({"width": width, "height": 900})
        page.evaluate("dispatchEvent(new Event('resize'))")
        counts.add(tasks.count())
    assert counts == {0, 3}


def test_a_family_without_results_says_so_and_how_to_run_it(invent, bench, words):
    invent("dropout", [1, 0])
    bench("leaderboard --format html")
    assert "This site has no results of this family." in words("index.html")
    assert "bench run --method all --task split-mnist" in words("continual.html")


def test_outdated_tables_are_folded_away_and_a_link_opens_them(invent, bench, page):
    invent("dropout", [1, 1], task_version=0)
    bench("leaderboard --format html")
    page.goto(Path("site/index.html").resolve().as_uri())
    assert page.locator(".board").count() == 0
    invent("dropout", [1, 0])
    bench("leaderboard --format html")
    page.goto(Path("site/vision.html").resolve().as_uri())
    assert page.locator(".chips a").all_inner_texts() == ["mnist"]
    assert page.locator(".board:visible").count() == 1
    expect(page.get_by_text("cannot be compared with new runs")).to_be_visible()

    page.get_by_role("link", name="dropout").click()
    assert page.locator(".score:visible").all_inner_texts() == ["50.00%"]
    page.get_by_text("Show 1 outdated result").click()
    page.get_by_role("link", name="mnist, outdated").click()
    expect(page.locator("#outdated .board")).to_be_in_viewport()
    expect(page.locator("#outdated .board")).to_have_class("board stacked")
