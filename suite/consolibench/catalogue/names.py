"""Gives each of a user's methods and tasks a name of its own within a folder of runs.

A method or a task is known by its file, but records hold only names, since they may be published.
So a folder of runs keeps a note for each name, with the file that has it. The first file to be run
gets the name that it asks for, and the next gets another: `idea-b/mine.py` becomes `idea-b-mine`.
"""

import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from consolibench.catalogue import lookup
from consolibench.catalogue.cards import METHOD
from consolibench.catalogue.requests import declarations
from consolibench.core.folders import write_atomically
from consolibench.core.hashing import file_digest
from consolibench.core.workspace import expand_user
from consolibench.family.plan import Request
from consolibench.family.task import Task
from consolibench.parsing.methods import MethodSpec
from consolibench.records.store import SOURCE, RunStore

log = logging.getLogger(__name__)

TASK = "task"

_FOLDER = ".names"


class Name(NamedTuple):
    """A name, with its kind: `TASK`, or the family of a method."""

    kind: str
    text: str


class Note(BaseModel):
    """What a name stood for when it was last run.

    Its paths start from the folder of runs, so that a project can be moved or copied.
    """

    path: str | None = None  # the file of the method or the task
    script: str | None = None  # for a class with no file: its script, or its notebook's folder
    wanted: str | None = None  # the name that it asked for, if it got another
    code: str | None = None  # a method's code hash, or the hash of a task's file
    ablation: Any = None
    defaults: dict[str, Any] = {}

    @property
    def home(self) -> str | None:
        """Where the method or the task is defined."""
        return self.path or self.script


def claim_names(requests: Sequence[Request], out: Path) -> list[Request]:
    """Return the requests with their names in the folder of runs `out`, and note them there."""
    from filelock import FileLock

    if all(map(_is_all_bundled, requests)):
        return list(requests)
    with FileLock(out / _FOLDER / ".lock"):  # two commands may bring namesakes at once
        names = Names(out)
        for method in {request.method.path: request.method for request in requests}.values():
            if submitted := lookup.submitted_method(method.name, method.family):
                names.make_way_for(submitted)
        named = names.give(requests)
        names.save()
    return named


class Names:
    """The names in one folder of runs. A name that it gives is not given again."""

    def __init__(self, out: Path) -> None:
        self.out = expand_user(out).resolve()
        self._saved = dict(self._read_notes())
        self._notes = dict(self._saved)

    def note(self, name: Name) -> Note | None:
        """Return the saved note on a name, if there is one."""
        return self._saved.get(name)

    def absolute(self, noted: str) -> Path:
        """Return the path that a note gives."""
        return Path(os.path.normpath(self.out / noted))

    def give(self, requests: Sequence[Request]) -> list[Request]:
        """Return the requests with each method, ablation and task under its name in this folder."""
        methods = {(r.method.path, r.method.script): r.method for r in requests}
        named = {key: self.method(method) for key, method in methods.items()}
        besides = {key: self._name_of_ablation_beside(method) for key, method in methods.items()}
        tasks = {r.task_file: r.task for r in requests if r.task_file}
        task_names = {file: self._task_name(task, file) for file, task in tasks.items()}
        given = []
        for request in requests:
            key, task, declared = (request.method.path, request.method.script), request.task, {}
            if request.task_file:
                task = task.model_copy(update={"name": task_names[request.task_file]})
            if besides[key]:
                declared["ablation"] = besides[key]
            declared = request.declarations | declared
            given.append(replace(request, method=named[key], task=task, declarations=declared))
        return given

    def method(self, method: MethodSpec) -> MethodSpec:
        """Return the method under its name in this folder."""
        if _is_baseline(method):
            return method
        name, note = self._method_name(method)
        if note:
            self._notes[name] = note.model_copy(update=dict(self.meaning(method)))
        return replace(method, name=name.text)

    def task(self, reference: str, known: Iterable[str] = ()) -> Task:
        """Return what `lookup.find_task` does, under its name in this folder."""
        task = lookup.find_task(reference, known)
        name = self._task_name(task, expand_user(reference).resolve())
        return task.model_copy(update={"name": name})

    def meaning(self, method: MethodSpec) -> dict[str, Any]:
        """Return the fields of a note that say what a method is now."""
        ablation = self._name_of_ablation_beside(method)
        return {
            "code": method.code.source.code_hash,
            "ablation": ablation or declarations(method, method.defaults)["ablation"],
            "defaults": method.defaults,
        }

    def make_way_for(self, submitted: MethodSpec) -> None:
        """Free a submission's name, if another file has it. That file's runs are renamed on disk.

        If the two have the same code, the file has become the submission, which keeps its runs.
        """
        name, code = Name(submitted.family, submitted.name), submitted.code.source.code_hash
        holder = self._notes.get(name)
        if not holder or holder.code == code or _is_same_submission(holder, submitted):
            return
        free = next(other for other in _alternatives(name, None) if other not in self._notes)
        RunStore(self.out).rename_method(
            name.text,
            free.text,
            lambda record: record.family == name.kind and record.provenance.method_code != code,
        )
        self._notes[free] = self._notes.pop(name).model_copy(update={"wanted": name.text})

    def save(self) -> None:
        """Write the notes that are new or have changed, and delete those that have gone."""
        for name, note in self._notes.items():
            if note.wanted and name not in self._saved:
                log.info(
                    "Another file has the name %s, so the runs of %s are called %s.",
                    note.wanted,
                    os.path.relpath(self.absolute(note.home or "")),
                    name.text,
                )
            if note != self._saved.get(name):
                with suppress(OSError):  # a full disk is for the runs to report
                    write_atomically(self._note_path(name), note.model_dump_json().encode())
        for name in self._saved.keys() - self._notes.keys():
            self._note_path(name).unlink(missing_ok=True)
        self._saved = dict(self._notes)

    def release(self, names: Iterable[Name]) -> None:
        """Let other files have these names, which no run uses any more."""
        for name in names:
            self._notes.pop(name, None)
        self.save()

    def _method_name(self, method: MethodSpec) -> tuple[Name, Note | None]:
        """Return the name of a user's method, with its note if the method owns that name."""
        wanted, home = Name(method.family, method.name), Path(method.script or method.path)
        if home.is_relative_to(self.out) and home.parent.name == SOURCE:
            return Name(method.family, home.parents[2].name), None  # the copy that a run keeps
        field = "script" if method.script else "path"
        note = Note.model_validate(
            {field: os.path.relpath(home, self.out), "code": method.code.source.code_hash}
        )
        submitted = lookup.submitted_method(method.name, method.family)
        if submitted and submitted.path == method.path:
            return wanted, note
        holder = self._notes.get(wanted)
        if holder and not holder.path and not method.script and holder.code == note.code:
            return wanted, None  # a file with the source of a class
        return self._take(wanted, note, is_reserved=submitted is not None)

    def _name_of_ablation_beside(self, method: MethodSpec) -> str | None:
        beside = lookup.ablation_beside(method)
        if beside is None or _is_baseline(beside):
            return beside.name if beside else None
        return self._method_name(beside)[0].text

    def _task_name(self, task: Task, file: Path) -> str:
        if task.name in lookup.task_files():
            return task.name
        note = Note(path=os.path.relpath(file, self.out), code=file_digest(file))
        return self._take(Name(TASK, task.name), note)[0].text

    def _take(self, wanted: Name, note: Note, *, is_reserved: bool = False) -> tuple[Name, Note]:
        """Give the file of `note` the name that it has, or had before a move, or a free one."""
        namesakes = {
            name: held
            for name, held in self._notes.items()
            if Name(name.kind, held.wanted or name.text) == wanted
        }
        own = (name for name, held in namesakes.items() if held.home == note.home)
        moved = (name for name, held in namesakes.items() if self._has_moved(held, note))
        others = _alternatives(wanted, self.absolute(note.home or ""))
        candidates = others if is_reserved else itertools.chain([wanted], others)
        free = (name for name in candidates if name not in self._notes)
        name = next(itertools.chain(own, moved, free))
        update = {"path": note.path, "script": note.script, "code": note.code}
        update["wanted"] = None if name == wanted else wanted.text
        self._notes[name] = self._notes.get(name, note).model_copy(update=update)
        return name, self._notes[name]

    def _has_moved(self, held: Note, note: Note) -> bool:
        """Return whether `note` is of the same method or task as `held`, in another place."""
        if held.home is None:
            return note.script is not None
        return not self.absolute(held.home).exists() and held.code in (None, note.code)

    def _read_notes(self) -> Iterator[tuple[Name, Note]]:
        for path in sorted((self.out / _FOLDER).glob("[!.]*.json")):
            kind, _, text = path.stem.partition("-")
            with suppress(OSError, ValidationError):
                yield Name(kind, text), Note.model_validate_json(path.read_bytes())

    def _note_path(self, name: Name) -> Path:
        return self.out / _FOLDER / f"{name.kind}-{name.text}.json"


def _alternatives(name: Name, file: Path | None) -> Iterator[Name]:
    """Yield other names for a file: after its folder, unless we work there, and then numbered."""
    texts: Iterator[str] = (f"{name.text}-{number}" for number in itertools.count(2))
    if file:
        folder = file.parents[1 if file.name == METHOD else 0]
        if file.is_file() and folder != Path.cwd():
            texts = itertools.chain([lookup.safe_name(f"{folder.name}-{name.text}")], texts)
    bundled = lookup.task_files() if name.kind == TASK else lookup.method_files(name.kind)
    taken = {*bundled, *lookup.submission_folders()}
    return (Name(name.kind, text) for text in texts if text not in taken)


def _is_baseline(method: MethodSpec) -> bool:
    return method.name in lookup.method_files(method.family)


def _is_all_bundled(request: Request) -> bool:
    return _is_baseline(request.method) and request.task.name in lookup.task_files()


def _is_same_submission(note: Note, submitted: MethodSpec) -> bool:
    """Return whether a note is on this submission, here or in another installation."""
    return Path(note.path or "").parts[-3:] == Path(submitted.path).parts[-3:]
