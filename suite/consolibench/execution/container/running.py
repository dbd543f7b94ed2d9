"""Starts and removes containers, and keeps one from each job to the next.

Starting a container and importing torch in it takes seconds, which is longer than many jobs. So a
worker starts one, and lends it to the process that it forks for each job. Between two jobs the
supervisor ends every process in the container, and deletes every file.
"""

import mmap
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from consolibench.core.errors import UsageError
from consolibench.execution.container.config import REUSE_SECONDS, ContainerConfig
from consolibench.execution.processes import IN_CONTAINER, SUPERVISOR, run_command

# A container keeps running if we are killed. So this script waits, in a session of its own, for our
# end of a pipe to close. It then removes the container, twice in case it was still being created.
_CLEANUP_SCRIPT = 'trap "" TERM HUP INT; read -r _ || { "$@"; sleep 3; "$@"; }'
# Only a process's parent can ask for its exit code, so this script writes it to a file.
_NOTING_EXIT_CODE = '"$@"; echo $? > "/dev/fd/$0"'

_kept: "Container | None" = None


class Container:
    """A new container with a supervisor in it. Forks of this process may use it, one at a time.

    Attributes:
        child: The engine's command, whose streams lead to the supervisor.
    """

    def __init__(self, config: ContainerConfig, shared_folders: Sequence[Path]) -> None:
        self._engine, self._made_for = config.engine, (config, tuple(shared_folders))
        self._started, name = time.monotonic(), f"consolibench-{uuid.uuid4().hex}"
        command = config.command(name, ["python3", *SUPERVISOR, IN_CONTAINER], shared_folders)
        self._removal = self._engine.removal(name)
        self._cleaner = subprocess.Popen(
            ["sh", "-c", _CLEANUP_SCRIPT, "sh", self._engine.program, *self._removal],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._exit_code = tempfile.TemporaryFile()  # noqa: SIM115 (until `close`)
        descriptor = self._exit_code.fileno()
        noting = ["sh", "-c", _NOTING_EXIT_CODE, str(descriptor), *command]
        self.child = run_command(noting, pass_fds=[descriptor])
        self._is_taken = mmap.mmap(-1, 1)  # memory that forks share

    def suits(self, config: ContainerConfig, shared_folders: Sequence[Path]) -> bool:
        """Return whether a job that needs such a container can have this one."""
        is_young = time.monotonic() < self._started + REUSE_SECONDS
        is_free = not self._is_taken[0] and self.exit_code() is None
        return is_young and is_free and self._made_for == (config, tuple(shared_folders))

    def take(self) -> None:
        """Note that a job uses it. Unless that job gives it back, no other will get it."""
        self._is_taken[0] = True

    def give_back(self) -> None:
        """Note that the supervisor has emptied it, and that no message is under way."""
        self._is_taken[0] = False

    def exit_code(self) -> int | None:
        """Return the exit code of the engine's command, if that has ended by itself."""
        written = os.pread(self._exit_code.fileno(), 16, 0)
        return int(written) if written else None

    def kill(self) -> bool:
        """End the container at once, and return whether the engine has removed it."""
        is_removed = self._engine.ask(*self._removal) is not None
        with suppress(psutil.NoSuchProcess):
            for process in [*self.child.process.children(), self.child.process]:
                process.kill()
        return is_removed

    def close(self) -> None:
        """Remove it, in the process that started it. If that fails, the clean-up script tries."""
        self._cleaner.communicate(b"\n" if self.kill() else b"")
        self.child.process.wait()
        self._exit_code.close()


def keep_ready(config: ContainerConfig, shared_folders: Sequence[Path]) -> None:
    """Have a container that the next fork of this process will find with `kept`."""
    global _kept
    if not (_kept and _kept.suits(config, shared_folders)):
        remove_kept()
        with suppress(UsageError, OSError):  # the job will try too, and its record will say why
            _kept = Container(config, shared_folders)


def kept() -> Container | None:
    """Return the container that the worker has made ready for this process's job, if any."""
    return _kept


def remove_kept() -> None:
    """Remove the container that this process has kept, if any."""
    global _kept
    if _kept:
        _kept.close()
        _kept.child.close_streams()
        _kept.child.prints.close()
    _kept = None
