"""A folder of runs: `<task>/<method>/<id>/record.json`, with each run's artefacts beside it."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from consolibench.core.errors import first_fault, one_line
from consolibench.core.folders import atomic_folder
from consolibench.core.records import Record, Run

log = logging.getLogger(__name__)

RECORD = "record.json"
DETAILS = "details.json"
HISTORY = "history.json"
TRACES = "traces.safetensors"
DREAMS = "dreams.safetensors"
TRACEBACK = "traceback.txt"


@dataclass(frozen=True)
class RunStore:
    """Reads and writes records. Many processes may do so at once, with no lock."""

    root: Path

    def folder(self, run: Run, *, failed: bool = False) -> Path:
        """A failure has a folder of its own, so that it can never displace a result."""
        return self.root / run.task / run.method / (f"{run.id}-failed" if failed else run.id)

    def finished(self, run: Run) -> Record | None:
        """The run's result, if it has one that can be read."""
        path = self.folder(run) / RECORD
        return read_record(path) if path.exists() else None

    def save(self, record: Record, artefacts: Mapping[str, bytes], *, replace: bool) -> None:
        """Write a run's folder. Without `replace`, a result that is there already stays."""
        failed = record.status == "failed"
        with atomic_folder(self.folder(record, failed=failed), replace=replace or failed) as folder:
            for name, content in {**artefacts, RECORD: record.model_dump_json().encode()}.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        if not failed:
            shutil.rmtree(self.folder(record, failed=True), ignore_errors=True)

    def paths(self, task: str = "*") -> list[Path]:
        """The file of each record, failed runs included."""
        return sorted(self.root.glob(f"{task}/*/[!.]*/{RECORD}"), key=str)

    def results(self, task: str = "*") -> Iterator[tuple[Record, Path]]:
        """Each successful run, with its folder."""
        for path in self.paths(task):
            if (record := read_record(path)) and record.status == "ok":
                yield record, path.parent


def read_record(path: Path) -> Record | None:
    """The record in a file. One that cannot be read is named and passed over."""
    try:
        return Record.model_validate_json(path.read_bytes())
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"] == ("format",) and isinstance(fault["input"], int) and fault["input"] > 1:
            log.warning("Skipped %s, which is of a newer format; upgrade consolibench.", path)
        else:
            log.warning("Skipped %s, which is not a record: %s.", path, first_fault(error))
    except OSError as error:
        log.warning("Skipped %s: %s.", path, one_line(error))
    return None
