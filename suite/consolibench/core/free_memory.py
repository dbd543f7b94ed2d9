"""Measures the RAM that this process and its children can still take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


def free_memory() -> int:
    """Return the bytes of RAM that can be taken without swapping, or being killed.

    A container or a cluster's job may have less than the machine, through a cgroup of version 2.
    """
    import psutil  # which a method's container lacks

    room = [int(psutil.virtual_memory().available)]
    for group in _enclosing_groups():
        with suppress(OSError, ValueError):  # it has no limit, or the limit is "max"
            room.append(int((group / "memory.max").read_text()) - _used(group))
    return max(0, min(room))


def _enclosing_groups() -> Iterator[Path]:
    """Yield the folder of this process's cgroup, and of each above it, whose limits hold too."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        if line.startswith("0::/"):
            own = Path(line.removeprefix("0::/"))
            yield from (GROUPS / group for group in (own, *own.parents))


def _used(group: Path) -> int:
    """Return the bytes that a cgroup holds, but for cached files, which the kernel would drop."""
    sizes = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    cached = int(sizes["active_file"]) + int(sizes["inactive_file"])
    return int((group / "memory.current").read_text()) - cached
