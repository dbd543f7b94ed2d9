"""Shows how a run is going: bars on a terminal, and plain lines in a log."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta

import typer
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from consolibench.cli.output.terminal import err
from consolibench.execution.schedule import ProgressListener

_SECONDS_BETWEEN_LINES = 10


class ProgressBars(ProgressListener):
    """Shows one bar for the whole command, and one for each piece of work under way."""

    def __init__(self) -> None:
        self._display = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeRemainingColumn(compact=True),
            TextColumn("left", style="dim"),
            console=err,
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=3600,
            disable=not err.is_terminal,
        )
        self._lock = threading.Lock()
        self._bars: dict[int, TaskID] = {}
        self._fractions: dict[int, float] = {}
        self._finished = 0

    def planned(self, pieces: int) -> None:
        self._total, self._start = pieces, time.monotonic()
        self._next_line = self._start + _SECONDS_BETWEEN_LINES
        self._whole = self._display.add_task(f"0 of {pieces} done", total=pieces)
        self._display.start()

    def advanced(self, piece: int, title: str, done: float) -> None:
        with self._lock:
            if done < self._fractions.get(piece, 0):  # the method has begun another loop
                self._display.reset(self._bars[piece])
            if piece not in self._bars:
                self._bars[piece] = self._display.add_task(f"  {title}", total=1)
            self._fractions[piece] = done
            self._display.update(self._bars[piece], completed=done)

    def finished(self, piece: int) -> None:
        with self._lock:
            self._finished += 1
            count = f"{self._finished} of {self._total} done"
            self._display.update(self._whole, completed=self._finished, description=count)
            if piece not in self._bars:  # it never started
                return
            self._display.remove_task(self._bars.pop(piece))
            now = time.monotonic()
            if not err.is_terminal and now > self._next_line:
                self._next_line = now + _SECONDS_BETWEEN_LINES
                pace = (now - self._start) / self._finished
                left = timedelta(seconds=round(pace * (self._total - self._finished)))
                err.print(f"{count}, about {left} left")

    def close(self) -> None:
        """Take the bars off the screen."""
        if self._display.live.is_started:
            self._display.stop()


@contextmanager
def showing_progress(*, resumes: bool = False) -> Iterator[ProgressBars]:
    """Show progress bars during the block. On Ctrl-C, exit with 130.

    `resumes` says that the command keeps its finished runs, which the user is then told.
    """
    try:
        with closing(ProgressBars()) as bars:
            yield bars
    except KeyboardInterrupt:
        kept = " The finished runs are saved, and the same command does the rest."
        err.print(f"Interrupted.{kept if resumes else ''}")
        raise typer.Exit(130) from None
