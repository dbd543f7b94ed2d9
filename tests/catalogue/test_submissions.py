import pytest

from consolibench.catalogue.cards import read_card
from consolibench.catalogue.submissions import find_submission
from consolibench.core.errors import UsageError
from consolibench.submitting.scaffold import scaffold

CLEAN = "authors:\n  - A. Author\nlicence: MIT\nrequirements:\n  - scipy>=1.13\n"


@pytest.fixture
def folder():
    return scaffold("mine", "vision")


def card(folder, text, encoding="utf-8"):
    (folder / "card.yaml").write_bytes(text.encode(encoding))
    return read_card(folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_card_as_people_type_it(folder, encoding):
    typed = "Author: A.  Author\r\n\r\npaper:\r\nLicense: MIT\r\nrequirements: scipy >= 1.13\r\n"
    assert card(folder, typed, encoding) == card(folder, CLEAN)


def test_none_is_not_taken_for_a_package(folder):
    assert card(folder, "authors: me\nlicence: MIT\nrequirements: None").requirements == ()


@pytest.mark.parametrize(
    "line", ["--index-url=elsewhere", "scipy @ file:///scipy", "./here", "scipy.tar.gz", "a b"]
)
def test_a_requirement_is_a_name_and_nothing_else(folder, line):
    with pytest.raises(UsageError, match="is no requirement"):
        card(folder, CLEAN.replace("scipy>=1.13", f'"{line}"'))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("licence: MIT", "authors is missing"),
        (CLEAN + "license: BSD", "gives licence twice"),
        (CLEAN.replace("licence", "lisence"), "did you mean licence"),
    ],
)
def test_a_broken_card_names_its_fault(folder, text, cause):
    with pytest.raises(UsageError, match=cause):
        card(folder, text)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("weights.pt", b"small", "not code or prose"),
        ("weights.py", b"\x80\x02", "not code or prose"),
        ("weights.pyc", b"small", "not code or prose"),
        ("records/a/record.json", b"\x80\x02", "not code or prose"),
        ("__pycache__/labels.py", b"0" * 70_000, "past 64 KiB"),
        ("records/a/record.json", b"0" * 5_000_000, "over 4 MiB"),
    ],
    ids=range(6),
)
def test_only_a_little_text_may_be_submitted(folder, name, content, cause):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        find_submission("mine")


@pytest.mark.parametrize("name", ["helper.py", "method.py", "card.yaml"])
def test_a_link_is_refused_before_it_is_read(folder, write, name):
    (folder / name).unlink(missing_ok=True)
    (folder / name).symlink_to(write("private", "not ( Python"))
    with pytest.raises(UsageError, match=f"{name} is a link"):
        find_submission("mine")


def test_a_loose_file_is_told_how_to_become_a_submission(write_method):
    with pytest.raises(UsageError, match="bench new loose --family vision"):
        find_submission(str(write_method("loose")))


def test_listing_and_showing_run_none_of_it_and_outlast_a_broken_one(bench, folder):
    path = folder / "method.py"
    path.write_text(f"{path.read_text()}\nopen('ran', 'w')\n")
    card(folder, CLEAN)
    (scaffold("broken", "vision") / "method.py").write_text("def (")
    listed = bench("list methods")
    assert "likely belongs to. (submitted)" in listed.stdout
    assert "Skipped the submission broken" in listed.stderr
    assert "A. Author" in bench("show mine").stdout
    bench("leaderboard")
    assert not (folder.parents[1] / "ran").exists()
