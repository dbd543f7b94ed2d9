"""Connects a job to a container, and holds it to its time limit."""

import threading
from collections.abc import Sequence
from pathlib import Path

from consolibench.execution.container.config import ContainerConfig
from consolibench.execution.container.running import Container, kept
from consolibench.execution.learners.transport import Transport

_KILLED_EXIT_CODE = 137


class ContainerTransport(Transport):
    """The connection to a method in an empty container, within the limits of its `config`.

    If it `forgets_on_reset`, each `reset` ends the container's processes and deletes its files.
    """

    is_container = True
    marks_folder = "/tmp/.written-by-methods"

    def __init__(
        self, config: ContainerConfig, shared_folders: Sequence[Path], *, forgets_on_reset: bool
    ) -> None:
        self._limits = config.limits
        self._container = kept() or Container(config, shared_folders)
        self._container.take()
        self.reply_limit = self._limits.memory_bytes // 2  # it must hold a reply and its copy
        super().__init__(self._container.child, forgets_on_reset=forgets_on_reset)
        self._timed_out = False
        self._timer = threading.Timer(60 * self._limits.minutes, self._run_out_of_time)
        self._timer.start()

    def close(self, *, is_emptied: bool = False) -> None:
        """Remove the container, or give it back to the worker if it `is_emptied`."""
        self._timer.cancel()
        self._timer.join()
        if self._container is not kept():
            self._container.close()
            self._close_streams()
        elif is_emptied and not self._timed_out:
            self._container.give_back()
        else:
            self._container.kill()

    def describe_end(self, *, has_started: bool) -> str:
        if self._timed_out:
            return f"took more than its {self._limits.minutes:g} minutes; raise --time-limit"
        if has_started and self._exit_code() == _KILLED_EXIT_CODE:
            memory = f"{self._limits.memory_gib:g} GiB"
            return f"was killed, most likely for needing more than its {memory}; raise --memory"
        return super().describe_end(has_started=has_started)

    def _exit_code(self) -> int | None:
        return self._container.exit_code()

    def _run_out_of_time(self) -> None:
        self._timed_out = True
        self._container.kill()
