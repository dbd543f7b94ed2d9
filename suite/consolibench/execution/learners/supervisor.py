"""Gives a method a new process at each `reset`: `python -m ….supervisor [--in-container]`.

The supervisor has imported torch and never runs a method. It forks a child that runs `serve`, and
passes it the harness's requests without reading them. At the harness's mark it kills the child,
whether or not the method agrees, and forks another. So no global, thread or generator survives.

In a container it is process 1. There it also ends all other processes, deletes all that they wrote,
and says what they have cost. Elsewhere the files are the user's, so a `FileGuard` keeps the next
child from reading them.
"""

import ctypes
import os
import re
import signal
import stat
import sys
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, NoReturn

from consolibench.core.lazy import preload_optimisers
from consolibench.execution.processes import IN_CONTAINER, claim_standard_streams

_WRITABLE_FOLDERS = ("/tmp", "/dev/shm", "/dev/mqueue")
# Where cgroups of version 2 and 1 count a container's CPU time, and in what parts of a second.
_CPU_COUNTS = (
    (Path("/sys/fs/cgroup/cpu.stat"), r"usage_usec (\d+)", 1e6),
    (Path("/sys/fs/cgroup/cpuacct/cpuacct.usage"), r"(\d+)", 1e9),
)
_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER, _IPC_RMID = 4, 36, 0


def supervise(requests: IO[bytes], replies: IO[bytes], *, in_container: bool = False) -> NoReturn:
    """Serve through one child after another, until one dies or the harness closes the stream."""
    # These are imported here, after `claim_standard_streams`, in case a library prints as it loads.
    from consolibench.execution.learners import local, wire  # noqa: F401
    from consolibench.execution.learners.serve import serve

    preload_optimisers()
    if in_container:
        if os.getpid() != 1:
            sys.exit("the supervisor should be the container's first process")
        _let_others_look(False)  # or a child could open our end of the requests
    elif sys.platform == "linux":  # a process whose parent has ended becomes our child
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    while True:
        theirs, ours = os.pipe()
        if (child := os.fork()) == 0:
            try:
                requests.close()
                os.close(ours)
                if in_container:
                    _let_others_look(True)
                # If the method's own forks held the replies open, the harness would miss its end.
                nowhere = os.open(os.devnull, os.O_WRONLY)
                os.register_at_fork(after_in_child=partial(os.dup2, nowhere, replies.fileno()))
                serve(os.fdopen(theirs, "rb"), replies, guard_files=not in_container)
                os._exit(0)
            finally:
                traceback.print_exc()
                os._exit(1)
        os.close(theirs)
        signal.signal(signal.SIGCHLD, lambda *_, child=child: _exit_if_ended(child))
        _exit_if_ended(child)
        try:
            while (mark := wire.relay(requests.fileno(), ours)) and not mark.ends_the_method:
                wire.send(replies, ["value", [mark.number, _container_usage(child)]])
        except BrokenPipeError:
            _exit_as(os.waitpid(child, 0)[1])
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        usage = _container_usage(child) if in_container else None
        if in_container:
            _empty_container()
        else:
            _kill_children()
        os.close(ours)
        if mark is None:
            os._exit(0)
        wire.send(replies, ["value", [mark.number, usage]])


def _container_usage(child: int) -> list[float] | None:
    """Return the container's CPU seconds and the child's peak MiB, if the kernel tells them."""
    peak = re.search(r"^VmHWM:\s+(\d+)", Path(f"/proc/{child}/status").read_text(), re.MULTILINE)
    for file, pattern, per_second in _CPU_COUNTS:
        if file.exists() and (count := re.match(pattern, file.read_text())):
            return [int(count[1]) / per_second, int(peak[1]) / 1024 if peak else 0.0]
    return None


def _exit_if_ended(child: int) -> None:
    ended, status = os.waitpid(child, os.WNOHANG)
    if ended:
        _exit_as(status)


def _exit_as(status: int) -> NoReturn:
    """End as a child with this status did, so that the harness can say why."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if os.getpid() != 1:  # whose end is that of the whole container
        _kill_children()
    if (code := os.waitstatus_to_exitcode(status)) < 0:
        with suppress(OSError):  # SIGKILL has no other handler
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
        code = 128 - code  # process 1 outlives its own signals
    os._exit(code)


def _let_others_look(allowed: bool) -> None:
    """Set whether processes of the same user may open this one's memory and files in /proc."""
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, int(allowed), 0, 0, 0)


def _kill_children() -> None:
    import psutil  # which a container lacks

    while left := psutil.Process().children(recursive=True):
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        os.wait()


def _empty_container() -> None:
    """End every other process, and delete all files and System V objects."""
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)  # all processes in the container, but for process 1
    with suppress(ChildProcessError):
        while True:
            os.wait()
    for folder in map(Path, _WRITABLE_FOLDERS):
        if folder.is_dir():
            _empty_folder(folder)
    libc = ctypes.CDLL(None)
    for table in Path("/proc/sysvipc").glob("*"):
        for line in table.read_text().splitlines()[1:]:
            # The arguments suit shmctl, msgctl and semctl alike.
            getattr(libc, f"{table.name}ctl")(int(line.split()[1]), _IPC_RMID, _IPC_RMID)


def _empty_folder(folder: Path) -> None:
    """Delete what is in a folder. Any error ends the supervisor, and so fails the run."""
    for path in folder.iterdir():
        if os.path.ismount(path) or path.lstat().st_uid != os.getuid():
            continue  # the engine's own
        if stat.S_ISDIR(path.lstat().st_mode):
            path.chmod(0o700)
            _empty_folder(path)
            path.rmdir()
        else:
            path.unlink()


if __name__ == "__main__":
    supervise(*claim_standard_streams(), in_container=IN_CONTAINER in sys.argv)
