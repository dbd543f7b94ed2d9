"""A pool whose workers outlive each test, so that torch is imported once for all of them.

These are the real workers, which fork for each work item, so no run can affect the next. They
only differ in that each item brings the working folder and the environment of its test.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from consolibench.execution import pool
from consolibench.execution.container.config import ContainerConfig


class WarmPool(pool.LocalPool):
    """Stands in for `LocalPool`. It takes its workers from `idle`, and returns them there."""

    idle = []  # noqa: RUF012
    _has_containers = False

    def __exit__(self, *details):
        # A worker that is still busy belongs to an interrupted command, and is killed as usual.
        # One that keeps a container ends as usual too, so that the container is removed.
        while not (self._idle.empty() or self._has_containers):
            self.idle.append(worker := self._idle.get())
            self._workers.remove(worker)
        super().__exit__(*details)

    def do(self, item, on_progress, key=None):
        self._has_containers |= isinstance(getattr(item, "host", None), ContainerConfig)
        try:
            return super().do(_WithContext(item), on_progress, key)
        finally:
            with self._lock:
                for worker in self._workers:
                    for line in worker.printed:
                        pool.log.info("%s", line.decode(errors="replace").rstrip())

    def _start_worker(self):
        while self.idle:
            if (worker := self.idle.pop()).poll() is None:
                return worker
        # A file, unlike a pipe and a thread, holds all that an item printed by the time it ends.
        with tempfile.NamedTemporaryFile("ab") as prints:
            worker = subprocess.Popen(
                [sys.executable, __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=prints,
                env=os.environ | pool._ENVIRONMENT,
                start_new_session=True,
            )
            worker.printed = Path(prints.name).open("rb")  # noqa: SIM115
        return worker

    @classmethod
    def shut_down(cls):
        while cls.idle:
            cls.idle.pop().communicate()  # it exits once its stdin is closed


class _WithContext:
    """Unpickles as `item`, and moves the worker to the sender's folder and environment."""

    def __init__(self, item):
        self._item = item

    def __reduce__(self):
        return _enter_context, (Path.cwd(), os.environ | pool._ENVIRONMENT, self._item)


def _enter_context(folder, environment, item):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    return item


if __name__ == "__main__":
    import runpy

    runpy.run_module("consolibench.execution.worker", run_name="__main__")
