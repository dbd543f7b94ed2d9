"""The site as a visitor meets it: from disk, in Chromium."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("browser")


def test_a_new_method_gets_a_row_and_a_page_with_its_source_and_settings(bench, page):
    bench("new mine --family vision")
    path = Path("submissions/mine/method.py")
    description = "<script>alert(1)</script> & _a_ | "
    path.write_text(path.read_text().replace('"""', f'"""{description}', 1))
    bench("run --method mine --task digits --seeds 2 --set steps=2 --no-track")
    source = path.read_text()
    shutil.rmtree("submissions")
    page.goto(Path(bench("leaderboard --format html").stdout.strip()).resolve().as_uri())
    page.get_by_role("link", name="mine", exact=True).first.click()
    assert page.locator(".lead").inner_text().startswith(description)
    assert page.locator(".source").text_content() == source
    assert page.title() == "mine (vision) · consolibench"
    assert "how far a step goes" in page.get_by_role("region", name="Settings").inner_text()
    assert page.locator(".command").count() == 0  # its file is gone


def test_boards_sort_by_keyboard_and_every_page_fits_a_phone(bench, page, hostile, invent):
    invent("dropout", [1, 1, 1, 1, 1, 1, 1, 1, 1, 0])
    bench("leaderboard --format html --output site")
    for path in Path("site").resolve().glob("*.html"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path.name
        for link in re.findall(r'(?:href|src)="(?!https:|data:)([^"]*)"', path.read_text()):
            name, _, anchor = link.partition("#")
            target = path.with_name(name or path.name)
            assert target.exists(), (path.name, link)
            assert not anchor or f'id="{anchor}"' in target.read_text(), (path.name, link)

    page.goto(Path("site/vision.html").resolve().as_uri())
    names = page.locator("tbody th a").all_inner_texts
    label = "{} note={}".format(*hostile)
    assert names() == ["dropout", label, "online"]
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "test accuracy":
            break
    page.keyboard.press("Enter")
    assert page.locator("[aria-sort=descending]").inner_text().startswith("test accuracy")
    page.keyboard.press("Enter")
    assert names() == ["online", label, "dropout"]
    assert page.locator("[aria-sort=ascending]").inner_text().startswith("test accuracy")
    for _ in range(2):  # only dropout has an ablation, and empty cells are last either way
        page.get_by_role("button", name=re.compile("^vs ablation")).click()
        assert names()[0] == "dropout"


def test_a_heading_is_defined_by_touch_and_by_keyboard(bench, page, invent):
    invent("mine", [1, 1, 0])
    bench("leaderboard --format html")
    page.goto(Path("site/vision.html").resolve().as_uri())
    page.get_by_label("Define vs control").tap()
    assert "Was consolidation needed?" in page.locator(":popover-open").inner_text()
    page.get_by_label("All columns").check()
    page.get_by_label("Define gap", exact=True).press("Enter")
    assert "minus test accuracy" in page.locator(":popover-open").inner_text()
    assert "In percent." in page.locator(":popover-open").inner_text()
    expect(page.locator(".scroll-hint")).to_be_visible()


def test_the_steps_to_submit_can_be_copied_and_are_those_of_the_tutorial(bench, page, copy):
    bench("leaderboard --format html")
    page.goto(Path("site/index.html").resolve().as_uri())
    page.get_by_role("link", name="Submit", exact=True).click()
    steps = copy(page).splitlines()
    tutorial = (Path(__file__).parents[4] / "CONTRIBUTING.md").read_text()
    assert [step.split()[1] for step in steps] == ["new", "check", "run", "submit"]
    assert [step for step in steps if f"\n{step}\n" not in tutorial] == []


def test_runs_under_another_protocol_are_named(bench, invent, words):
    invent("mine", [1])
    invent("mine", [1], protocol="quick", task="digits")
    assert "your runs under --protocol quick" in bench("leaderboard --format html").stderr
    for name in ("index.html", "vision.html"):
        assert "leaves out the runs under quick on digits" in words(name)
    for tasks, is_named in {"vision": True, "digits": True, "mnist": False, "ring": False}.items():
        bench(f"leaderboard --format html --task {tasks}")
        assert ("leaves out the runs" in words("index.html")) == is_named, tasks


def test_a_new_build_replaces_only_its_own_files(bench, invent, write):
    invent("mine", [1])
    write("site/CNAME", "example.org")
    bench("leaderboard --format html")
    shutil.rmtree("runs")
    bench("leaderboard --format html")
    assert Path("site/CNAME").exists()
    assert list(Path("site").glob("*mine*")) == []
    write("docs/index.html", "mine")
    assert (
        "would replace docs/index.html"
        in bench("leaderboard --format html --output docs", code=2).stderr
    )
