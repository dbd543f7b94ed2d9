"""Asks math-verify about formulas, in a process of its own that has limits on time and memory.

math-verify's own time limit is an alarm signal. That works only in the main thread, replaces the
caller's alarm, cannot interrupt one long operation, and leaves memory unlimited.
"""

import atexit
import json
import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any, cast

from consolibench.core.errors import UsageError

log = logging.getLogger(__name__)

CPU_SECONDS = 5.0  # for one question; time on the CPU, so a busy machine gives the same grades
MEMORY_BYTES = 2**30

_COMMAND = (sys.executable, "-P", "-m", "consolibench.language.answers.algebra_process")
_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # sympy's path through a problem depends on the order of sets
    "OPENBLAS_NUM_THREADS": "1",  # should sympy load NumPy, each thread would reserve memory
}


def are_equal(reference: str, formula: str) -> bool:
    """Return whether math-verify accepts a formula for the reference. Both are bare LaTeX."""
    return bool(_client.ask("are_equal", reference, formula))


def value(formula: str) -> float | None:
    """Return the finite real number that a formula in LaTeX comes to, or None if there is none."""
    return cast(float | None, _client.ask("value", formula))


class _Client:
    """Starts the process when it is first needed, and again after a formula has ended it."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Start afresh, as a fork must: the lock and the process are its parent's."""
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def ask(self, function: str, *formulas: str) -> Any:
        """Return what a function of `algebra_process` gives, or None if it went over a limit."""
        with self._lock:
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                result = self._exchange([function, formulas, CPU_SECONDS])
            except BaseException:  # after Ctrl-C, a late result would answer the next question
                self.stop()
                raise
            if not result:
                self.stop()
                log.warning(
                    "Grading %.60r took over %g CPU-seconds or %g GiB, so it counts as wrong.",
                    *(formulas[-1], CPU_SECONDS, MEMORY_BYTES / 2**30),
                )
            return json.loads(result or "null")

    def stop(self) -> None:
        """End the process, if there is one."""
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()

    def _start(self) -> None:
        self.stop()
        pipe, environment = subprocess.PIPE, os.environ | _ENVIRONMENT
        self._process = subprocess.Popen(
            _COMMAND, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment, text=True
        )
        status = self._exchange(MEMORY_BYTES).strip()
        if status != "ready":
            raise UsageError(
                f"math-verify, which grades formulas, did not start ({status or 'it crashed'}); "
                "run `pip install '.[language]'` in your clone of consolibench."
            )

    def _exchange(self, message: object) -> str:
        """Send a line of JSON, and return the line that comes back, or "" if the process ended."""
        assert self._process
        with suppress(BrokenPipeError):
            print(json.dumps(message), file=self._process.stdin, flush=True)
        return cast(IO[str], self._process.stdout).readline()


_client = _Client()
atexit.register(_client.stop)
os.register_at_fork(after_in_child=_client.forget)
