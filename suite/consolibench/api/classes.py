"""Turns a live class into a method that workers can run."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.family.contract import Method
from consolibench.parsing.class_source import class_source
from consolibench.parsing.definitions import Definition, find_definition
from consolibench.parsing.live_files import (
    is_importable,
    private_folders,
    require_unchanged_imports,
)
from consolibench.parsing.methods import Code, MethodSpec, describe_method
from consolibench.parsing.sources import ENTRY, with_imports

_BETWEEN_WORDS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def method_of_class(cls: type) -> MethodSpec:
    """Return the method of the class's file, if it is one, or else a source written for the class.

    In the second case `MyMethod` gets the name "my-method".
    """
    if not issubclass(cls, Method):
        raise UsageError(
            f"{cls.__name__} is no method; it must extend a family's base class, such as "
            "consolibench.vision.VisionMethod."
        )
    definition = find_definition(cls)
    beside = [] if definition.text.is_cell else [Path(definition.origin).resolve().parent]
    folders = [*beside, *private_folders()]
    method = _method_file(definition, folders)
    if method is None:
        script = Path() if definition.text.is_cell else Path(definition.origin)
        method = replace(_written_method(cls, folders), script=str(script.resolve()))
    require_unchanged_imports(method.code.source)
    return method


def _method_file(definition: Definition, folders: list[Path]) -> MethodSpec | None:
    """Return the method that `--method` finds in the class's file, if it is that very class."""
    text = definition.text
    if text.is_cell or definition.node not in text.tree.body:
        return None
    with suppress(UsageError):  # the file has several methods, say
        method = lookup.read_method_file(str(Path(text.filename).resolve()))
        files = method.code.source.files
        if (
            method.code.class_name == definition.name
            and with_imports(files[ENTRY], folders).files.keys() == files.keys()
            and is_importable(text, definition.namespace)
        ):
            return method
    return None


def _written_method(cls: type, folders: list[Path]) -> MethodSpec:
    name = lookup.safe_name(_BETWEEN_WORDS.sub("-", cls.__name__)) or "method"
    # No such file exists. The last part names the copy that is kept beside each record.
    path = f"<class {cls.__name__}>/{name}.py"
    source = with_imports(class_source(cls, path), folders)
    if name in source.files:  # its copy must not replace that of a module which it imports
        source = with_imports(class_source(cls, path.replace(".py", "-class.py")), folders)
    method = describe_method(Code(source, cls.__name__), name)
    is_taken = name in lookup.method_files(method.family)
    return replace(method, name=name + lookup.LOCAL) if is_taken else method
