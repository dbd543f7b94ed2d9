import errno
import fcntl
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from consolibench.core.cache import build_once, is_complete
from consolibench.core.errors import one_line

KILLED_WHILE_WRITING = """
import os, pathlib
from consolibench.core.cache import build_once

def build(folder):
    (folder / "numbers").write_text("1 2")
    os.kill(os.getpid(), 9)

build_once(pathlib.Path("kind/entry"), build)
"""


def fill(folder):
    (folder / "numbers").write_text("1 2 3")


def test_a_kill_in_the_middle_of_a_write_leaves_nothing_to_read(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING]).returncode == -9
    entry = tmp_path / "kind/entry"
    assert not entry.exists()
    build_once(entry, fill)
    assert [path.read_text() for path in tmp_path.rglob("numbers")] == ["1 2 3"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text("1 2"),
        lambda path: path.write_text("1 7 3"),
        lambda path: path.unlink(),
    ],
    ids=["cut short", "altered", "removed"],
)
def test_a_damaged_entry_is_named_and_made_again(tmp_path, caplog, damage):
    entry = tmp_path / "entry"
    build_once(entry, fill)
    build_once(entry, lambda folder: pytest.fail("a whole entry was built again"))
    damage(entry / "numbers")
    build_once(entry, fill)
    assert (entry / "numbers").read_text() == "1 2 3"
    assert f"{entry} is damaged" in caplog.text


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_will_do(tmp_path, monkeypatch, code):
    def refuse(*arguments):
        raise OSError(code, "no locks here")

    monkeypatch.setattr(fcntl, "flock", refuse)
    (tmp_path / ".entry.lock").touch()  # as a killed process leaves it
    (in_progress := tmp_path / ".entry.another").mkdir()
    build_once(tmp_path / "entry", fill)
    assert is_complete(tmp_path / "entry")
    assert in_progress.exists()


def test_those_who_want_an_entry_at_once_build_it_once(tmp_path):
    built = []

    def slowly(folder):
        built.append(folder)
        time.sleep(0.2)
        fill(folder)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: build_once(tmp_path / "entry", slowly), range(3)))
    assert len(built) == 1


def test_a_failed_build_raises_and_frees_the_lock(tmp_path):
    with pytest.raises(FileNotFoundError):
        build_once(tmp_path / "entry", lambda folder: (folder / "absent").read_text())
    build_once(tmp_path / "entry", fill)
    assert is_complete(tmp_path / "entry")


def test_importing_the_cache_needs_no_filelock():
    code = "import sys; sys.modules['filelock'] = None; import consolibench.core.cache"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space left on device"), OSError("9 requested, 2 written")]
)
def test_a_full_cache_is_named(tmp_path, monkeypatch, error):
    def build(_):
        raise error

    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(OSError, match="No space left") as raised:
        build_once(entry := tmp_path / "kind/entry", build)
    assert one_line(raised.value) == f"No space left on device, for {entry}"
