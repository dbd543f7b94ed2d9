"""Starts a method's container, measures its cost from outside, and removes it afterwards."""

import re
import subprocess
import threading
import uuid
from collections.abc import Sequence
from pathlib import Path

from consolibench.core.errors import MethodError
from consolibench.execution.container.config import ContainerConfig
from consolibench.execution.learners.supervisor import IN_CONTAINER
from consolibench.execution.learners.transport import SERVE, SUPERVISOR, Transport, run_command
from consolibench.records.record import Cost

# A container keeps running if we are killed. So this script waits, in a session of its own, for our
# end of a pipe to close. It then removes the container, twice in case it was still being created.
_CLEANUP_SCRIPT = 'trap "" TERM HUP INT; read -r _ || { "$@"; sleep 3; "$@"; }'

# The kernel's counts of CPU time under cgroup v2 and v1, and of peak memory.
_USAGE_FILES = "/sys/fs/cgroup/cpu.stat /sys/fs/cgroup/cpuacct/cpuacct.usage /proc/1/status"
_KILLED_EXIT_CODE = 137


class ContainerTransport(Transport):
    """The connection to a method in a new container, within the limits of its `config`.

    If it is `supervised`, each `reset` ends the container's processes and deletes its files.
    """

    sees_our_files = False
    marks_folder = "/tmp/.written-by-methods"

    def __init__(
        self, config: ContainerConfig, shared_folders: Sequence[Path], *, supervised: bool
    ) -> None:
        self._engine, self._limits = config.engine, config.limits
        self._name = f"consolibench-{uuid.uuid4().hex}"
        arguments = [*SUPERVISOR, IN_CONTAINER] if supervised else SERVE
        command = config.command(self._name, ["python3", *arguments], shared_folders)
        self.reply_limit = self._limits.memory_bytes // 2  # it must hold a reply and its copy
        self._removal = self._engine.removal(self._name)
        self._cleaner = subprocess.Popen(
            ["sh", "-c", _CLEANUP_SCRIPT, "sh", self._engine.program, *self._removal],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        super().__init__(run_command(command), supervised=supervised)
        self._timed_out = False
        self._timer = threading.Timer(60 * self._limits.minutes, self._run_out_of_time)
        self._timer.start()

    def spent(self, startup_seconds: float, ended: Cost) -> Cost:
        if self.is_supervised:
            return ended
        # Read the counts as another user than the method's, so that the method cannot interfere.
        script = f"/bin/cat {_USAGE_FILES}; exit 0"
        usage = self._engine.ask("exec", "--user=65533", self._name, "/bin/sh", "-c", script)
        cpu = re.search(r"\A(?:usage_usec (\d+)|(\d+))$", usage or "", re.MULTILINE)
        memory = re.search(r"^VmHWM:\s+(\d+) kB", usage or "", re.MULTILINE)
        if not (cpu and memory):
            raise MethodError("its container could not be metered; leave no processes running")
        seconds = int(cpu[1]) / 1e6 if cpu[1] else int(cpu[2]) / 1e9
        return Cost(
            cpu_seconds=max(0, seconds - startup_seconds),
            peak_memory_mb=int(memory[1]) / 1024,
        )

    def close(self) -> None:
        """Remove the container. If that fails, the clean-up script tries again."""
        self._timer.cancel()
        removed = self._engine.ask(*self._removal) is not None
        super().close()
        self._cleaner.communicate(b"\n" if removed else b"")

    def describe_end(self, *, has_started: bool) -> str:
        if self._timed_out:
            return f"took more than its {self._limits.minutes:g} minutes; raise --time-limit"
        return super().describe_end(has_started=has_started)

    def _describe_exit(self, code: int) -> str:
        if code == _KILLED_EXIT_CODE:
            memory = f"{self._limits.memory_gib:g} GiB"
            return f"was killed, most likely for needing more than its {memory}; raise --memory"
        return super()._describe_exit(code)

    def _run_out_of_time(self) -> None:
        self._timed_out = True
        self._kill()
        self._engine.ask(*self._removal)
