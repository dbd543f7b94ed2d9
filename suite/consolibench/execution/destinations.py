"""Remembers which MLflow store each run was made for, so that it goes to no other unasked."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from consolibench.core.hashing import file_digest
from consolibench.records.record import Run
from consolibench.records.store import RECORD, RunStore

_NOWHERE = "none"

# By a run's id, the hashes of the records that it had before it was made for a store. Those are
# not for that store, and they are still there if the run was interrupted.
EarlierRecords = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Destinations:
    """A file that is only added to, so that several commands can write it at once.

    A line "RUN STORE HASH…" says that a run is for that store, but for the records with these
    hashes. A line "RUN none" cancels the run's earlier lines.
    """

    path: Path

    def runs_for(self, store: str, also: Iterable[str] = ()) -> EarlierRecords:
        """Return the runs that are for a store. The ids in `also` are, unless cancelled."""
        runs: dict[str, Sequence[str]] = dict.fromkeys(also, ())
        for line in self.path.read_text().splitlines() if self.path.exists() else ():
            match line.split():
                case [run_id, name, *earlier] if name == store:
                    runs[run_id] = earlier
                case [run_id, name] if name == _NOWHERE:
                    runs.pop(run_id, None)
        return runs

    def announce(self, runs: Sequence[Run], folder: RunStore, store: str | None) -> None:
        """Note that these runs are about to be made for that store alone, or for none.

        This comes before the work, since a command may be gone by the time that its runs end.
        """
        known = self.runs_for(store) if store else {}
        lines = []
        for run in runs:
            lines.append(f"{run.id} {_NOWHERE}")
            if store:
                earlier = known[run.id] if run.id in known else _record_hashes(run, folder)
                lines.append(" ".join([run.id, store, *earlier]))
        self._append(lines)

    def add(self, store: str, runs: EarlierRecords) -> None:
        """Note that these runs are for a store, beside any others that they are for."""
        self._append([" ".join([run_id, store, *earlier]) for run_id, earlier in runs.items()])

    def _append(self, lines: Sequence[str]) -> None:
        if lines:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a") as file:
                file.write("".join(f"{line}\n" for line in lines))


def _record_hashes(run: Run, folder: RunStore) -> list[str]:
    hashes = []
    for failed in (False, True):
        with suppress(FileNotFoundError):
            hashes.append(file_digest(folder.folder(run, failed=failed) / RECORD))
    return hashes
