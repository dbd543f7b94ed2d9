"""Reads and writes a folder of runs, in its two layouts.

- `<task>/<method>/<id>/record.json`, with the run's other files beside it, is what a run writes.
- `<task>/<method>.jsonl`, or `.jsonl.gz`, is how runs are submitted and published. Each line is a
  record, with the files that figures need under the further key "files".
"""

import json
import logging
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from consolibench.core.errors import describe_invalid
from consolibench.core.folders import atomic_folder
from consolibench.core.hashing import digest
from consolibench.records import packed_files
from consolibench.records.record import Record, Run
from consolibench.records.record_json import parse_record, read_or_warn, read_record

log = logging.getLogger(__name__)

T = TypeVar("T")

RECORD = "record.json"
DETAILS = "details.json"
HISTORY = "history.json"
TRACES = "traces.safetensors"
DREAMS = "dreams.safetensors"
TRACEBACK = "traceback.txt"
SOURCE = "source"  # the folder with a copy of the method's files

_COMPACT = (",", ":")


@dataclass(frozen=True)
class RunFiles:
    """The files that a run keeps besides its record, in either layout."""

    path: Path  # the run's folder, or the packed file that holds it
    line: bytes | None = field(default=None, repr=False)  # the run's line of a packed file

    def read(self, name: str) -> bytes | None:
        """Return the content of a file, or None if the run has not kept it."""
        if not self.has(name):
            return None
        if self.line:
            return json.dumps(self._packed[name]).encode()
        return read_or_warn(self.path / name)

    def has(self, name: str) -> bool:
        """Return whether the run has kept a file."""
        return (self.path / name).exists() if self.line is None else name in self._packed

    def load(self, name: str, content_type: type[T]) -> T | None:
        """Return a JSON file as `content_type`, or None if it is missing or damaged."""
        content = self.read(name)
        if content is None:
            return None
        try:
            return TypeAdapter(content_type).validate_json(content)
        except ValidationError as error:
            cause = describe_invalid(error)
            log.warning("Skipped %s, which is damaged: %s.", self.path / name, cause)
            return None

    def json_files(self, *names: str) -> dict[str, Any]:
        """Return the parsed content of those of the named files that are kept and undamaged."""
        loaded = {name: self.load(name, object) for name in names}
        return {name: content for name, content in loaded.items() if content is not None}

    def sources(self) -> list[Path]:
        """Return the kept copy of the method's file, among the files beside it that it imports."""
        return sorted(self.path.glob(f"{SOURCE}/*.py"))

    @cached_property
    def _packed(self) -> dict[str, Any]:
        files = json.loads(self.line or "{}").get("files")
        return files if isinstance(files, dict) else {}


@dataclass(frozen=True)
class RunStore:
    """A folder of runs. Any number of processes may read and `save` at once, with no lock."""

    root: Path

    def folder(self, run: Run, *, failed: bool = False) -> Path:
        """Return a run's folder. A failure has its own, so that it cannot displace a result."""
        return self.root / run.task / run.method / (f"{run.id}-failed" if failed else run.id)

    def save(self, record: Record, artefacts: Mapping[str, bytes], *, replace: bool) -> None:
        """Write a run's folder. Without `replace`, a result that is there already stays."""
        failed = record.status == "failed"
        with atomic_folder(self.folder(record, failed=failed), replace=replace or failed) as folder:
            for name, content in {**artefacts, RECORD: record.model_dump_json().encode()}.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        if not failed:
            shutil.rmtree(self.folder(record, failed=True), ignore_errors=True)

    def paths(self, task: str = "*", method: str = "*") -> list[Path]:
        """Return the `record.json` of each run that has a folder, failed runs included."""
        return sorted(self.root.glob(f"{task}/{method}/[!.]*/{RECORD}"), key=str)

    def records(self, task: str = "*", method: str = "*") -> Iterator[tuple[Record, RunFiles]]:
        """Yield each run that can be read, failed ones too. The packed ones come first."""
        for path in packed_files.find(self.root, task, method):
            for line, packed in packed_files.runs(path):
                yield packed, RunFiles(path, line)
        for path in self.paths(task, method):
            if record := read_record(path):
                yield record, RunFiles(path.parent)

    def results(self, task: str = "*") -> Iterator[tuple[Record, RunFiles]]:
        """Yield each run that has not failed: it has scores, or was declined."""
        return (run for run in self.records(task) if run[0].status != "failed")

    def tasks(self) -> set[str]:
        """Return the names of the tasks that have any runs."""
        unpacked = (folder for folder in self.root.glob("[!.]*") if any(folder.glob("*/*")))
        packed = (path.parent for path in packed_files.find(self.root, "[!.]*", "*"))
        return {folder.name for folder in (*unpacked, *packed)}

    def pack(self, runs: Sequence[tuple[Record, Mapping[str, Any]]]) -> None:
        """Write runs to the packed files of their tasks and methods.

        Each record comes with the JSON files to keep, by name. It replaces any run with its id, in
        either layout.
        """
        ids, lines = {record.id for record, _ in runs}, defaultdict(list)
        for record, files in runs:
            row = record.model_dump(mode="json") | {"files": files}
            lines[record.task, record.method].append(json.dumps(row, separators=_COMPACT).encode())
        for (task, method), added in lines.items():
            places = packed_files.places(self.root / task, method)
            first, *others = [path for path in places if path.exists()] or places[:1]
            packed_files.rewrite(first, lambda r: r.id in ids, added)
            for path in others:
                packed_files.rewrite(path, lambda r: r.id in ids)
            self._remove_folders(task, method, lambda r: r.id in ids)

    def compress(self, task: str = "*") -> None:
        """Compress the packed files. Runs that are packed later join those that are there."""
        for path in packed_files.find(self.root, task, "*"):
            packed_files.compress(path)

    def remove(self, task: str, method: str, unwanted: Callable[[Record], bool]) -> None:
        """Delete the `unwanted` runs, in both layouts. A record that cannot be read stays."""
        for path in packed_files.find(self.root, task, method):
            packed_files.rewrite(path, unwanted)
        self._remove_folders(task, method, unwanted)

    def is_in_place(self, record: Record, files: RunFiles) -> bool:
        """Return whether a run is where it was saved, and so is no copy that somebody has made."""
        if files.line:
            return files.path in packed_files.places(self.root / record.task, record.method)
        return files.path == self.folder(record, failed=record.status == "failed")

    def delete(self, runs: Sequence[RunFiles]) -> None:
        """Delete just these runs, in either layout."""
        for path in {files.path for files in runs if files.line}:
            unwanted = [parse_record(f.line, str(path)) for f in runs if f.line and f.path == path]
            packed_files.rewrite(path, unwanted.__contains__)
        for files in runs:
            if not files.line:
                _delete_folder(files.path)

    def rename_method(self, method: str, name: str, wanted: Callable[[Record], bool]) -> None:
        """Give the `wanted` runs of a method another name and folder."""
        for path in self.paths("*", method):
            record = read_record(path)
            if record and wanted(record):
                renamed = record.model_copy(update={"method": name})
                renamed = renamed.model_copy(update={"id": digest([record.id, name])})
                target = self.folder(renamed, failed=record.status == "failed")
                with atomic_folder(target) as folder:
                    shutil.copytree(path.parent, folder, dirs_exist_ok=True)
                    (folder / RECORD).write_bytes(renamed.model_dump_json().encode())
                _delete_folder(path.parent)

    def _remove_folders(self, task: str, method: str, unwanted: Callable[[Record], bool]) -> None:
        for path in self.paths(task, method):
            record = read_record(path)
            if record and unwanted(record):
                _delete_folder(path.parent)


def _delete_folder(folder: Path) -> None:
    """Delete a run's folder, and that of its method if it has no other runs."""
    shutil.rmtree(folder)
    with suppress(OSError):
        folder.parent.rmdir()
