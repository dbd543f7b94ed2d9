"""The site of the published records, in Chromium on a phone, a tablet, a laptop and a monitor.

The tests name no task or method, so they hold whichever results are published.
"""

import re
from contextlib import chdir

import pytest
from playwright.sync_api import expect

from consolibench.family.registry import FAMILIES

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

PAGES = ["index", *FAMILIES, "claims", "figures", "manual-boards", "manual-submissions"]

# Returns a list of what a reader could not read whole, once all that is folded has been opened.
FAULTS = """async () => {
    document.querySelectorAll("details").forEach(folded => (folded.open = true));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    const faults = [], shown = selector =>
        [...document.querySelectorAll(selector)].filter(each => each.checkVisibility());
    const check = (fault, selector, holds) => faults.push(
        ...shown(selector).filter(holds).map(each => `${fault}: ${each.innerText?.slice(0, 60)}`));
    const isCut = each => each.scrollWidth > each.clientWidth + 1;
    const isBroken = each => {
        const boxes = [...each.getClientRects()];
        return boxes.some(box => box.top >= boxes[0].bottom - 2);
    };
    check("scrolls sideways", "html, .scroll", isCut);
    check("is cut", ".board th, .board td:not(.plot)", isCut);
    check("has labels on each other", "thead svg", axis => {
        const boxes = [...axis.children].map(label => label.getBoundingClientRect());
        return boxes.slice(1).some((box, n) => box.left < boxes[n].right);
    });
    check("breaks", ".estimate, .flag", isBroken);
    check("is small", "h2 code", each => parseFloat(getComputedStyle(each).fontSize) < 16);
    const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    for (let node; (node = texts.nextNode()); ) {
        for (const found of node.data.matchAll(/\\d\\s±\\s\\d/g)) {
            const range = new Range();
            range.setStart(node, found.index);
            range.setEnd(node, found.index + found[0].length);
            if (isBroken(range)) faults.push(`breaks: ${node.data}`);
        }
    }
    return faults;
}"""


@pytest.fixture(scope="module")
def site(bench, tmp_path_factory, browser):
    folder = tmp_path_factory.mktemp("published")
    with chdir(folder):
        bench("leaderboard --format html", BENCH_RESULTS="")
    return folder / "site"


@pytest.fixture
def visit(site, page):
    def visit(name, width):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((site / f"{name}.html").as_uri())

    return visit


def pages_with(site, pattern, text):
    """Return the names of the pages that match a pattern and hold a text, the fullest first."""
    counts = {path.stem: path.read_text().count(text) for path in sorted(site.glob(pattern))}
    return sorted(filter(counts.get, counts), key=counts.get, reverse=True)


@pytest.fixture(scope="module")
def methods(site):
    """The page with the most scores, of each family that has any."""
    found = (pages_with(site, f"{family}-*.html", 'class="estimate"') for family in FAMILIES)
    return [names[0] for names in found if names]


@pytest.fixture(scope="module")
def families(site):
    """The families that have a current board."""
    return [name for name in FAMILIES if pages_with(site, f"{name}.html", 'class="chips"')]


@pytest.mark.parametrize("width", [390, 768, 1280, 1920])
def test_every_kind_of_page_can_be_read_whole(visit, page, methods, width):
    for name in (*PAGES, *methods, "manual-vision-results"):
        visit(name, width)
        assert page.evaluate(FAULTS) == [], name


def test_the_boards_are_fitted_again_when_the_window_changes(visit, page, families):
    visit(families[0], 1920)
    for width in (705, 740, 780, 1000):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(FAULTS) == [], width
        expect(page.get_by_role("button", name="vs control").first).to_be_visible()


def test_a_wide_screen_shows_the_gap_and_the_cost(visit, page, families):
    for family in families:
        visit(family, 1920)
        boards = page.locator("main > section > .board")
        assert boards.locator("[data-key=gap][hidden]").count() == 0, family
        assert boards.locator("[data-key=cpu]:visible").count() == boards.count() > 0, family


def test_a_phones_first_screen_has_a_leader_a_board_or_a_score(visit, page, families, methods):
    visit("index", 390)
    expect(page.locator(".leaders li").first).to_be_in_viewport(ratio=1)
    for card in page.locator(".leaders li").all_inner_texts():
        assert re.search(r" leads.*: .*[a-z)] \d", card)  # the metric's name, then the score
    visit("claims", 390)
    expect(page.locator(".verdict").first).to_be_in_viewport(ratio=1)
    for name in families:
        visit(name, 390)
        expect(page.locator(".board table").first).to_be_in_viewport()
    for name in methods:
        visit(name, 390)
        expect(page.locator(".score").first).to_be_in_viewport(ratio=1)


def test_the_front_page_draws_an_open_board_where_consolidation_was_needed(visit, page):
    visit("index", 1280)
    card = page.get_by_role("list", name="Open boards").get_by_role("listitem").first
    expect(card).to_contain_text(re.compile("The reference .* better than the control", re.S))
    drawn = page.locator(".start figcaption a").get_attribute("href")
    assert card.get_by_role("link").first.get_attribute("href") == drawn


@pytest.mark.parametrize("pattern", ["figures.html", "manual-*.html"])
def test_a_figure_can_be_enlarged_on_a_phone(site, visit, page, pattern):
    visit(pages_with(site, pattern, "<img")[0], 390)
    picture = page.locator("main img").first
    small = picture.bounding_box()["width"]
    page.get_by_role("button", name="Enlarge").first.tap()
    assert small < 390 < picture.bounding_box()["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_figure_leads_to_its_claim_and_that_to_its_board(visit, page):
    visit("claims", 1280)
    claim = page.locator("details:has(> p a):has(td a)").first.get_attribute("id")
    visit("figures", 1280)
    assert page.locator("section").first.locator("img").count() > 0  # the drawn ones come first
    titles = page.locator("h2").all_inner_texts()
    assert len({title.partition(":")[0] for title in titles}) == len(titles)
    page.get_by_role("link", name=claim, exact=True).first.click()
    page.locator(f"#{claim} td a").first.click()
    expect(page.locator(":target .board")).to_be_in_viewport()


def test_every_link_works_and_no_page_has_raw_backticks(site):
    pages = {path.name: path.read_text() for path in site.glob("*.html")}
    for name, text in pages.items():
        for link in re.findall(r'(?:href|src)="(?!https:|data:)([^"]*)"', text):
            target, _, anchor = link.partition("#")
            assert (site / target).exists(), (name, link)
            assert not anchor or f'id="{anchor}"' in pages[target or name], (name, link)
        assert "`" not in re.sub(r"<code>.*?</code>", "", text, flags=re.S), name
