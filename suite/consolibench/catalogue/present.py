"""Finds what the names in a folder of runs stand for now."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from consolibench.catalogue import lookup
from consolibench.catalogue.names import TASK, Name, Names
from consolibench.core.errors import UsageError
from consolibench.family.task import Task
from consolibench.parsing.methods import MethodSpec, read_method
from consolibench.records.store import RunStore


class PresentMethod(NamedTuple):
    """What a method's name stands for: as its file has it, or else as it was last run."""

    file: Path | None  # for a class, its script
    code: str | None
    ablation: Any
    defaults: dict[str, Any]


class Present:
    """The present methods and tasks behind the names in a folder of runs. It reads each once."""

    def __init__(self, out: Path, task_references: Sequence[str] = ()) -> None:
        self.names = Names(out)
        self._task_references = [*filter(lookup.is_path, task_references)]
        self.method, self.task = cache(self._method), cache(self._task)
        self.find_method, self.find_task = cache(self._find_method), cache(self._find_task)

    def kept_source(self, name: str, family: str) -> Path | None:
        """Return a run's copy of the file that a method was last run from, if there is one."""
        if not (note := self.names.note(Name(family, name))):
            return None
        for record, files in RunStore(self.names.out).records(method=name):
            if record.provenance.method_code == note.code:
                for path in files.sources():
                    with suppress(UsageError):  # a file that the method imports defines no method
                        if read_method(path, name).code.source.code_hash == note.code:
                            return path
        return None

    def _method(self, name: str, family: str) -> PresentMethod | None:
        """Return what a method's name stands for, or None if that is not known."""
        if found := self.find_method(name, family):
            with suppress(UsageError):  # an edit has broken a declaration
                return PresentMethod(Path(found[1].path), **self.names.meaning(found[1]))
        if note := self.names.note(Name(family, name)):
            file = self.names.absolute(note.home) if note.home else None
            return PresentMethod(file, note.code, note.ablation, note.defaults)
        return None

    def _task(self, name: str) -> Task | None:
        """Return the task of that name, or None if it is a user's whose file cannot be read."""
        found = self.find_task(name)
        return found[1] if found else None

    def _find_method(self, name: str, family: str) -> tuple[str, MethodSpec] | None:
        """Return what `--method` takes for a name, and the method, if it has a file."""
        if name in lookup.method_files(family):
            return name, lookup.bundled_method(name, family)
        note = self.names.note(Name(family, name))
        submitted = lookup.submitted_method(name, family)
        noted = self.names.absolute(note.home) if note and note.home else None
        if submitted and not (noted and noted.exists() and noted != Path(submitted.path)):
            return name, submitted
        if note and not note.path:
            return None
        for reference in [*([str(noted)] if noted else []), *lookup.files_here(name)]:
            with suppress(UsageError):
                method = self.names.method(lookup.read_method_file(reference))
                if (method.name, method.family) == (name, family):
                    return reference, method
        return None

    def _find_task(self, name: str) -> tuple[str, Task] | None:
        """Return what `--task` takes for a name, and the task, if its file can be read."""
        if name in lookup.task_files():
            return name, lookup.bundled_task(name)
        note = self.names.note(Name(TASK, name))
        noted = [str(self.names.absolute(note.path))] if note and note.path else []
        for reference in [*self._task_references, *noted, f"{name}.yaml", f"{name}.yml"]:
            with suppress(UsageError):
                if (task := self.names.task(reference)).name == name:
                    return reference, task
        return None
