"""Keeps MLflow in step with a folder of runs. The files are the record; MLflow is a view.

The folder `.mlflow` among the runs holds:

- `destinations.txt`: the store that each run was made for. It is sent to no other.
- a *ledger* for each store: the records that have been sent to it.
- `artifacts`: the local store's copies of the runs' files.
- `seen.txt`: the local store's path, size and time when it was last brought up to date.
"""

import logging
import os
import shutil
import sqlite3
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from consolibench.core.errors import one_line
from consolibench.core.folders import write_atomically
from consolibench.core.hashing import digest, file_digest
from consolibench.execution.destinations import Destinations, EarlierRecords
from consolibench.records.record import Run
from consolibench.records.record_json import read_record
from consolibench.records.store import RunStore

if TYPE_CHECKING:
    from consolibench.execution.mlflow_store import MlflowStore

log = logging.getLogger(__name__)

# Unless the user chose otherwise: no telemetry, and no minutes of retries on a dead server.
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
# A pool would keep its connections, even to a file that has since been replaced.
_NO_POOL = {"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}


def sqlite_uri(database: Path) -> str:
    """Return the file's tracking URI. SQLAlchemy escapes a path from version 2.1 on, not before."""
    from sqlalchemy import URL, make_url

    uri = URL.create("sqlite", database=str(database)).render_as_string()
    if make_url(uri).database != str(database):
        raise ValueError(f"SQLAlchemy cannot open {database}; upgrade it, or rename the folder")
    return uri


@dataclass(frozen=True)
class Mirror:
    """The MLflow store of a folder of runs: its own, or the one in `MLFLOW_TRACKING_URI`."""

    store: RunStore

    @property
    def database(self) -> Path | None:
        """The SQLite file among the runs, or None if `MLFLOW_TRACKING_URI` names another store."""
        return None if os.environ.get("MLFLOW_TRACKING_URI") else self.store.root / "mlflow.db"

    @property
    def uri(self) -> str:
        """The tracking URI of the store."""
        return sqlite_uri(self.database) if self.database else os.environ["MLFLOW_TRACKING_URI"]

    def expect(self, runs: Sequence[Run], *, tracked: bool) -> None:
        """Note that these runs are about to be made for this store, or untracked."""
        if tracked or self._folder.exists():  # without that folder, no run is for any store
            self._destinations.announce(runs, self.store, self._name if tracked else None)

    def add_all(self) -> None:
        """Make this the store of every run in the folder, whichever it was made for."""
        self._destinations.add(self._name, {_run_id(line): () for line in self.left_out()})

    def unsent(self) -> dict[str, Path]:
        """Return the records that this store has yet to get, by their lines in the ledger."""
        is_lost = self.database and not self.database.exists()
        sent = set() if is_lost else self._sent()
        return {line: path for line, path in self._meant_for_it().items() if line not in sent}

    def left_out(self) -> set[str]:
        """Return the ledger's line for each record that was made for another store, or for none."""
        return self._records().keys() - self._meant_for_it().keys()

    def try_sync(self) -> bool:
        """Bring the store up to date with the records. If that fails, warn and return False."""
        try:
            self._sync()
        except Exception as error:  # MLflow passes on the errors of every backend
            log.warning(
                "Could not track in MLflow (%s). The results are saved, and will be mirrored "
                "next time.",
                one_line(error),
            )
            return False
        return True

    def _sync(self) -> None:
        # Importing MLflow takes seconds, so it waits until there is something to do.
        if not (self.unsent() or self._has_changed() or self._removed()):
            return
        from filelock import FileLock

        self._folder.mkdir(exist_ok=True)
        with FileLock(self._folder / "lock"):
            if self.database:
                self._sync_local(self.database)
            else:
                self._send(self._open(self.uri))

    def _sync_local(self, database: Path) -> None:
        """Update the folder's own store. One that is damaged is set aside, and made again."""
        try:
            self._update_local(database)
        except Exception as error:
            if not _is_damage(error):
                raise
            self._set_aside(database)
            self._update_local(database)
        write_atomically(self._folder / "seen.txt", _stamp(database).encode())

    def _update_local(self, database: Path) -> None:
        if database.exists() and not database.stat().st_size:
            self._set_aside(database)
        if not database.exists():
            self._create(database)
        mlflow = self._open(self.uri)
        if self._has_changed():
            mlflow.follow_the_folder()
            held = mlflow.record_ids()
            self._forget(line for line in self._sent() if _run_id(line) not in held)
        if removed := self._removed():
            mlflow.remove({_run_id(line) for line in removed})
            self._forget(removed)  # so that a record that is put back is sent again
        self._send(mlflow)

    def _send(self, mlflow: "MlflowStore") -> None:
        for line, path in self.unsent().items():
            if record := read_record(path):
                mlflow.log(record, path.parent)
            with self._ledger.open("a") as ledger:
                ledger.write(f"{line}\n")

    def _open(self, uri: str) -> "MlflowStore":
        os.environ.update(QUIET | (_NO_POOL if self.database else {}) | os.environ)
        from consolibench.execution.mlflow_store import MlflowStore

        return MlflowStore(uri, self._artefacts if self.database else None)

    def _create(self, database: Path) -> None:
        """Make an empty local store, after deleting what is left of an earlier one."""
        shutil.rmtree(self._artefacts, ignore_errors=True)
        self._forget(self._sent())
        for left in self._folder.glob("*.partial*"):
            left.unlink(missing_ok=True)
        # A half-made database can never be opened again, so it is made under another name.
        partial = self._folder / f"{uuid.uuid4().hex}.partial"
        self._open(sqlite_uri(partial)).record_ids()
        partial.rename(database)

    def _set_aside(self, database: Path) -> None:
        """Rename a damaged store and its files, among which may be some that the user added."""
        suffix = ".damaged"
        if any(path.with_name(path.name + suffix).exists() for path in (database, self._artefacts)):
            suffix += f"-{uuid.uuid4().hex[:6]}"
        kept = database.rename(database.with_name(database.name + suffix))
        with suppress(FileNotFoundError):
            self._artefacts.rename(self._artefacts.with_suffix(suffix))
        log.warning("MLflow's store is damaged, so it is made again. The old one is %s.", kept)

    def _forget(self, lines: Iterable[str]) -> None:
        """Take lines out of the ledger. Their runs stay meant for this store."""
        forgotten, runs = set(lines), self._its_runs()
        run_ids = runs.keys() & map(_run_id, forgotten)
        self._destinations.add(self._name, {run_id: runs[run_id] for run_id in run_ids})
        kept = "".join(f"{line}\n" for line in sorted(self._sent() - forgotten))
        write_atomically(self._ledger, kept.encode())

    def _has_changed(self) -> bool:
        """Return whether the local store has been moved, or written to by anything else."""
        if not (self.database and self.database.exists()):
            return False
        seen = self._folder / "seen.txt"
        return not seen.exists() or seen.read_text() != _stamp(self.database)

    def _removed(self) -> set[str]:
        """Return the lines of the local store's ledger whose runs have left the folder."""
        if not (self.database and self.database.exists()):
            return set()
        present = set(map(_run_id, self._records()))
        return {line for line in self._sent() if _run_id(line) not in present}

    def _meant_for_it(self) -> dict[str, Path]:
        """Return the records that were made for this store, by their lines in the ledger."""
        runs, meant = self._its_runs(), {}
        for line, path in self._records().items():
            earlier = runs.get(_run_id(line))
            with suppress(FileNotFoundError):
                if earlier is not None and not (earlier and file_digest(path) in earlier):
                    meant[line] = path
        return meant

    def _its_runs(self) -> EarlierRecords:
        """Return the runs that are for this store, as all that were sent to it are at first."""
        return self._destinations.runs_for(self._name, also=map(_run_id, self._sent()))

    def _records(self) -> dict[str, Path]:
        """Return the path of every record, by the line that stands for it in the ledger."""
        lines = {}
        for path in self.store.paths():
            with suppress(FileNotFoundError):  # a worker has just replaced a failure with a result
                lines[f"{path.parent.name} {path.stat().st_mtime_ns}"] = path
        return lines

    def _sent(self) -> set[str]:
        return set(self._ledger.read_text().splitlines()) if self._ledger.exists() else set()

    @property
    def _name(self) -> str:
        """What the files in `.mlflow` call this store. A URI may hold a password."""
        return "local" if self.database else digest(self.uri)

    @property
    def _folder(self) -> Path:
        return self.store.root / ".mlflow"

    @property
    def _ledger(self) -> Path:
        return self._folder / f"{self._name}.txt"

    @property
    def _artefacts(self) -> Path:
        return self._folder / "artifacts"

    @property
    def _destinations(self) -> Destinations:
        return Destinations(self._folder / "destinations.txt")


def _run_id(line: str) -> str:
    """Return the id of the run that a ledger's line stands for."""
    return line.partition(" ")[0].removesuffix("-failed")


def _stamp(database: Path) -> str:
    status = database.stat()
    return f"{digest(str(database))} {status.st_size} {status.st_mtime_ns}"


def _is_damage(error: BaseException | None) -> bool:
    """Return whether an error comes from SQLite's finding that its file is damaged."""
    while error and not isinstance(error, sqlite3.DatabaseError):
        error = error.__cause__ or error.__context__
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


@contextmanager
def mirroring(
    store: RunStore, runs: Sequence[Run], *, enabled: bool
) -> Iterator[Callable[[], None]]:
    """Mirror the `runs` that the block makes, if `enabled`, and any that their store still lacks.

    That happens in a background thread, and once more as the block ends. Yields a function to call
    whenever new records have been saved.
    """
    mirror, due, closing = Mirror(store), threading.Event(), threading.Event()
    mirror.expect(runs, tracked=enabled)

    def sync_when_due() -> None:
        last = False
        while enabled and not last:
            due.wait()
            due.clear()
            last = closing.is_set()
            if not mirror.try_sync():
                return

    # A daemon, so that Ctrl-C does not wait for it.
    thread = threading.Thread(target=sync_when_due, daemon=True)
    thread.start()
    yield due.set
    closing.set()
    due.set()
    thread.join()
