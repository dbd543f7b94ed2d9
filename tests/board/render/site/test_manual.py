"""Every link of the manual works, whether or not the repository's address is known."""

import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[4]
ADDRESS = "https://example.org/lab/consolibench"


def links():
    pages = "".join(path.read_text() for path in Path("site").glob("manual*.html"))
    return re.findall(r"<a\b([^>]*)>", pages)


def test_a_link_to_a_file_of_the_project_leads_into_the_repository(bench, words):
    bench("leaderboard --format html", BENCH_REPOSITORY=f"{ADDRESS}.git")
    files = re.findall(rf'href="{ADDRESS}/blob/HEAD/([^"#]*)', "".join(links()))
    in_manual = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    assert sorted(files) == sorted(re.findall(r"\]\(\.\./([^)#]*)", in_manual))
    assert "CONTRIBUTING.md" in files
    assert f"git clone {ADDRESS} " in words("index.html")


def test_without_an_address_such_a_link_becomes_the_files_path(bench, words):
    bench("leaderboard --format html")
    assert [link for link in links() if not re.search(r'href="(?!\.\.|None)', link)] == []
    text = words("manual-submissions.html")
    assert "daydream (submissions/daydream/method.py)" in text
    assert "CONTRIBUTING.md (" not in text


@pytest.mark.parametrize("address", ["lab/consolibench", "javascript:alert(1)", f"{ADDRESS}; ls"])
def test_what_is_no_web_address_is_refused(bench, address):
    done = bench("leaderboard --format html", BENCH_REPOSITORY=address, code=2)
    assert "BENCH_REPOSITORY must be the web address" in done.stderr


def test_the_pages_workflow_gives_the_address():
    workflow = yaml.safe_load((ROOT / ".github/workflows/pages.yml").read_text())
    (step,) = (s for s in workflow["jobs"]["build"]["steps"] if "--format html" in s.get("run", ""))
    assert step["env"]["BENCH_REPOSITORY"] == "${{ github.server_url }}/${{ github.repository }}"
