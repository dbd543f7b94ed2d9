"""The free RAM, on a made-up machine with 64 GiB free and made-up cgroups."""

from types import SimpleNamespace

import psutil
import pytest

from consolibench.core import free_memory

GIB = 1 << 30


@pytest.fixture
def group(monkeypatch, tmp_path, write):
    """Writes a cgroup that holds 3 GiB, of which 2 are cached files."""
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GIB))
    monkeypatch.setattr(free_memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(free_memory, "GROUPS", tmp_path / "groups")

    def group(path, limit):
        write(f"groups/{path}/memory.max", f"{limit}\n")
        write(f"groups/{path}/memory.current", f"{3 * GIB}\n")
        write(f"groups/{path}/memory.stat", f"anon {GIB}\nactive_file {GIB}\ninactive_file {GIB}\n")

    return group


@pytest.mark.parametrize(
    ("own", "limits", "free"),
    [
        ("0::/", {".": 8 * GIB}, 7),  # a container
        ("0::/job/step", {"job": 4 * GIB, "job/step": "max", "other": 2 * GIB}, 3),  # Slurm
        ("0::/job", {"job": 128 * GIB}, 64),
        ("4:memory:/job\n0::/", {}, 64),
        (None, {}, 64),  # macOS
    ],
)
def test_the_tightest_limit_around_the_process_decides(group, write, own, limits, free):
    if own:
        write("own", f"{own}\n")
    for path, limit in limits.items():
        group(path, limit)
    assert free_memory.free_memory() == free * GIB
