import html
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser(needs):
    needs("Chromium", "which chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """A phone's. The test fails if it asks for more than files, or if a script errs or alerts."""
    size, faults = {"width": 360, "height": 700}, []
    clipboard = ["clipboard-read", "clipboard-write"]
    page = browser.new_page(viewport=size, has_touch=True, offline=True, permissions=clipboard)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    # Leaving a page aborts the images that it is still loading.
    page.on("requestfailed", lambda r: "ERR_ABORTED" in r.failure or faults.append(r.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def copy(page):
    """Presses the first Copy button within a part of the page, and returns the clipboard's text."""

    def copy(within):
        within.get_by_role("button", name="Copy").first.click()
        within.get_by_role("button", name="Copied").wait_for()
        return page.evaluate("navigator.clipboard.readText()")

    return copy


@pytest.fixture
def words():
    """Returns the text of the page of the site that a pattern names, on one line."""

    def words(pattern):
        (path,) = Path("site").glob(pattern)
        spaced = re.sub(r"</(dt|dd|th|td)>", " ", path.read_text())
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", spaced)).split())

    return words
