"""Compares the modules that a program has imported with their files."""

import ast
import dis
import json
import re
import subprocess
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType

from consolibench.core.errors import UsageError
from consolibench.parsing.bytecode import globals_read
from consolibench.parsing.definitions import (
    Namespace,
    Text,
    find_definition,
    functions_of,
    is_same,
    read_text,
)
from consolibench.parsing.live_values import changed_value
from consolibench.parsing.sources import ENTRY, Source

_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")
_RUNS_THE_SUITE = re.compile(r"consolibench\.api\b")  # the modules of `run` and its like
_MUTATORS = {"add", "append", "extend", "insert", "pop", "remove", "setdefault", "sort", "update"}


def private_folders() -> list[Path]:
    """Return the folders that this process imports from, and that a worker would not."""
    command = [sys.executable, "-P", "-c", "import json, sys; print(json.dumps(sys.path))"]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    shared = {Path(folder).resolve() for folder in json.loads(printed.splitlines()[-1])}
    ours = (Path(entry).resolve() for entry in sys.path)
    return [folder for folder in ours if folder not in shared]


def is_importable(text: Text, namespace: Namespace) -> bool:
    """Return whether importing a file anew would give `namespace`, and start no runs.

    That is false of a script whose runs are not under `if __name__ == "__main__":`, and of a
    module whose globals have been changed since, under that guard or from outside.
    """
    guarded = [node for node in text.tree.body if _is_guard(node)]
    rest = [node for node in text.tree.body if not _is_guard(node)]
    read, _ = globals_read(compile(ast.Module(rest, []), text.filename, "exec"))
    rebound = _names_bound(guarded) - (_names_imported(guarded) & _names_imported(rest))
    return not (
        rebound & read
        or _is_running(text, guarded)
        or _starts_runs(rest, namespace)
        or _changed_name(text, namespace)
    )


def require_unchanged_imports(source: Source) -> None:
    """Refuse a source with a local file that differs from the module imported from it."""
    for name, file in source.files.items():
        namespace = getattr(sys.modules.get(name), "__dict__", {})
        if name == ENTRY or not file.text or not namespace:
            continue
        if changed := _changed_name(read_text(file.path, namespace), namespace):
            raise UsageError(
                f"{name}.{changed} is no longer as {file.path} says, and a run would use the "
                f"file; put the change in the file, and call importlib.reload({name})."
            )


def _changed_name(text: Text, namespace: Namespace) -> str | None:
    """Return a function, class or constant of a module that is not as its file has it, if any."""
    rest = [node for node in text.tree.body if not _is_guard(node)]
    written = [name for node in rest for name in _writes(node)]
    computed = set(written)
    for node in rest:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=given)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as given)
            ) if written.count(name) == 1:
                with suppress(ValueError, TypeError):  # it is no literal
                    if not is_same(ast.literal_eval(given), namespace.get(name)):
                        return name
                    computed.remove(name)
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) if name not in written:
                value = namespace.get(name)
                if name not in namespace or not _is_as_written(value, node, text):
                    return name
    scopes = [node for node in rest if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    caches = {name for node in scopes for name in _writes(node)}
    return changed_value(namespace, sorted(computed), caches)


def _is_as_written(value: object, node: ast.FunctionDef | ast.ClassDef, text: Text) -> bool:
    value = getattr(value, "__wrapped__", value)
    if not isinstance(value, type | FunctionType):
        return bool(node.decorator_list)
    if any(function.__code__.co_filename != text.filename for function in functions_of(value)):
        return bool(node.decorator_list)
    try:
        find_definition(value)
    except UsageError:
        return False
    return True


def _writes(statement: ast.stmt) -> Iterator[str]:
    """Yield a global's name each time that a statement may assign to it or change it in place."""
    is_scope = isinstance(statement, ast.FunctionDef | ast.ClassDef)
    for node in ast.walk(statement):
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) if not is_scope:
                yield name
            case ast.Global(names=names):
                yield from names
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
                yield re.split(r"\W", ast.unparse(node))[0]
            case ast.Attribute(attr=attribute) if attribute in _MUTATORS:
                yield re.split(r"\W", ast.unparse(node))[0]


def _is_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) in _GUARDS and not node.orelse


def _is_running(text: Text, guarded: list[ast.stmt]) -> bool:
    """Return whether this call comes from the file's top level, outside its guard."""
    return any(
        (frame.f_code.co_filename, frame.f_code.co_name) == (text.filename, "<module>")
        and not any(node.lineno <= line <= (node.end_lineno or 0) for node in guarded)
        for frame, line in traceback.walk_stack(sys._getframe())
    )


def _starts_runs(statements: list[ast.stmt], namespace: Namespace) -> bool:
    """Return whether the statements, or the functions among them that they call, use the API."""
    functions = {node.name: node for node in statements if isinstance(node, ast.FunctionDef)}
    pending = [n for n in statements if not isinstance(n, ast.FunctionDef | ast.ClassDef)]
    while pending:
        for node in ast.walk(pending.pop()):
            match node:
                case ast.Name(id=name) if name in functions:
                    pending.append(functions.pop(name))
                    continue
                case ast.Name(id=name):
                    value = namespace.get(name)
                case ast.Attribute(value=ast.Name(id=name), attr=attribute) if (
                    namespace.get(name) is sys.modules["consolibench"]
                ):
                    value = getattr(namespace[name], attribute, None)
                case _:
                    continue
            if isinstance(value, FunctionType) and _RUNS_THE_SUITE.match(value.__module__ or ""):
                return True
    return False


def _names_bound(statements: list[ast.stmt]) -> set[str]:
    code = compile(ast.Module(statements, []), "", "exec")
    return {i.argval for i in dis.get_instructions(code) if i.opname == "STORE_NAME"}


def _names_imported(statements: list[ast.stmt]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {n.asname or n.name.partition(".")[0] for n in nodes if isinstance(n, ast.alias)}
