import pytest

from consolibench.core.errors import UsageError
from consolibench.core.folders import MAX_BYTES
from consolibench.parsing import sources
from consolibench.parsing.sources import gather


def test_local_imports_are_followed_and_hashed(write):
    method = write("m.py", "import torch\ndef f():\n    from nets.deep import Net\n")
    write("nets/deep.py", "from . import layers\nNet = 1\n")
    write("nets/layers.py", "import nets.deep\nWIDTH = 1\n")
    write("unrelated.py", "")
    before = gather(method)
    assert set(before.files) == {sources.ENTRY, "nets", "nets.deep", "nets.layers"}
    write("nets/layers.py", "import nets.deep\nWIDTH = 2\n")
    assert gather(method).code_hash != before.code_hash


def test_an_imported_baseline_is_part_of_the_source(write):
    method = write("m.py", "from consolibench.baselines.vision.ponder import Ponder\n")
    assert "consolibench.baselines.vision.refiner" in gather(method).files


@pytest.mark.parametrize("line", ["from {}._gone import Base", "from {} import _gone"])
def test_an_imported_baseline_that_does_not_exist_is_named(write, line):
    write("helper.py", line.format("consolibench.baselines.continual"))
    with pytest.raises(UsageError, match=r"helper.py imports consolibench.*continual._gone, which"):
        gather(write("m.py", "import helper\n"))


def test_a_data_folder_does_not_hide_the_library_of_its_name(write):
    write("datasets/notes.txt", "")
    assert set(gather(write("m.py", "import datasets\n")).files) == {sources.ENTRY}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"x = 1\ndef f(:\n", "syntax error at line 2"),
        (b"from . import x\n", "relative import at line 1"),
        ("x = 1".encode("utf-16"), "not UTF-8"),
        (b"#" * (MAX_BYTES + 1), "limit of 1 MiB"),
    ],
    ids=["syntax", "relative", "encoding", "size"],
)
def test_an_unreadable_file_names_the_cause(tmp_path, content, cause):
    (tmp_path / "m.py").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        gather(tmp_path / "m.py")
