"""Imports a method's modules from the text that was hashed, here and in the processes it starts."""

import importlib
import linecache
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

from consolibench.parsing.excerpts import compile_in_place
from consolibench.parsing.methods import Code
from consolibench.parsing.sources import BASELINES, ENTRY, Source


def import_method(code: Code) -> Any:
    """Import the method's files anew, and return its class.

    The importer stays installed, for imports inside functions. So a process holds only one method.
    """
    install_importer(code.source)
    for name in code.source.files:
        if not name.startswith(BASELINES):
            sys.modules.pop(name, None)
    return getattr(importlib.import_module(ENTRY), code.class_name)


def install_importer(source: Source) -> None:
    """Have the modules of `source` imported from its texts, even if their files have changed."""
    remove_importer()
    sys.meta_path.insert(0, _SourceImporter(source))
    sys.path.append(_ImporterForChildren(source))


def remove_importer() -> None:
    """Undo `install_importer`."""
    sys.meta_path[:] = [each for each in sys.meta_path if not isinstance(each, _SourceImporter)]
    sys.path[:] = [each for each in sys.path if not isinstance(each, _ImporterForChildren)]


class _SourceImporter(MetaPathFinder, Loader):
    def __init__(self, source: Source) -> None:
        self.files = source.files

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if file := self.files.get(name):
            return ModuleSpec(name, self, origin=file.path, is_package=file.is_package)
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = self.files[module.__name__]
        module.__file__ = file.path
        linecache.cache[file.path] = (len(file.text), None, file.text.splitlines(True), file.path)
        for part in compile_in_place(file.text, file.path, file.excerpts):
            exec(part, vars(module))


class _ImporterForChildren(str):
    """An entry of `sys.path` that installs the importer in any process that unpickles it.

    joblib and `multiprocessing` start a worker as a new Python, and send it a pickle of `sys.path`
    so that it can import the function that it is to run. A method's modules are on no path.
    """

    source: Source

    def __new__(cls, source: Source) -> Self:
        entry = super().__new__(cls, "<the modules of a consolibench method>")
        entry.source = source
        return entry

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive_in_child, (self.source,)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # `copy` would otherwise use `__reduce__`


def _arrive_in_child(source: Source) -> str:
    install_importer(source)
    return sys.path[-1]
