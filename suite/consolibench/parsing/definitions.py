"""Finds the text that defined a live class or function, in a file or in a notebook's cell."""

import ast
import inspect
import linecache
import sys
import tokenize
from abc import ABCMeta
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING, dataclass
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from consolibench.core.errors import UsageError
from consolibench.parsing.bytecode import behaviour, nested_code
from consolibench.parsing.sources import SourceFile

Namespace = Mapping[str, Any]

_TOP_LEVEL_AWAIT = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # a cell may have it


@dataclass(frozen=True)
class Text:
    """The present text of a file, or that of a cell which has been run."""

    filename: str  # as code objects give it
    lines: list[str]
    is_cell: bool

    @cached_property
    def tree(self) -> ast.Module:
        """The syntax tree. That of a cell which did not parse, and so never ran, is empty."""
        try:
            return SourceFile(self.filename, "".join(self.lines)).tree()
        except UsageError:
            if not self.is_cell:
                raise
            return ast.Module([], [])

    @cached_property
    def code(self) -> CodeType:
        """The text, compiled as an import would."""
        code: CodeType = compile(self.tree, self.filename, "exec", _TOP_LEVEL_AWAIT)
        return code

    def has(self, function: FunctionType) -> bool:
        """Return whether the text still gives this function. A cell's text never changes."""
        live = function.__code__
        return self.is_cell or any(
            code.co_qualname == live.co_qualname and behaviour(code) == behaviour(live)
            for code in nested_code(self.code)
        )


@dataclass(frozen=True)
class Definition:
    """The statement that made a class or a function."""

    value: Any  # the class, or the function inside its decorators
    node: ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef | ast.Assign
    text: Text
    namespace: Namespace  # its globals

    @property
    def name(self) -> str:
        """The name that the statement binds."""
        node = self.node
        return ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else node.name

    @property
    def origin(self) -> str:
        """What the user calls its file or cell."""
        filename = self.text.filename
        if not self.text.is_cell:
            return filename
        return _cell_label(filename, self.namespace) or f"Cell {Path(filename).name}"

    def lines(self) -> list[str]:
        """Return its lines without their indent. Those within a string stay as they are."""
        in_strings = {
            number
            for node in ast.walk(self.node)
            if isinstance(node, ast.Constant | ast.JoinedStr)
            for number in range(node.lineno + 1, (node.end_lineno or 0) + 1)
        }
        first = first_line(self.node)
        lines = [line.rstrip("\n") for line in self.text.lines[first - 1 : self.node.end_lineno]]
        indent = lines[0][: self.node.col_offset]
        return [
            line if number in in_strings else line.removeprefix(indent)
            for number, line in enumerate(lines, first)
        ]

    def captured(self) -> dict[str, object]:
        """Return the values that it took from names as it was defined, whatever they hold now.

        These are its closure, and each base, default or class attribute that is a bare name.
        """
        found: dict[str, object] = {}
        pairs: list[tuple[ast.expr | None, object]] = []
        if isinstance(self.node, ast.ClassDef):
            pairs += zip(self.node.bases, self.value.__bases__, strict=False)
            if _is_plain(self.value):
                own = _bound_names(self.node)
                pairs += [
                    (given, _attribute(self.value, name))
                    for name, given in _assigned(self.node).items()
                    if ast.unparse(given) not in own - {name}
                ]
            # A class such as NamedTuple does not stay among the bases.
            pairs = [(n, v) for n, v in pairs if not (n in self.node.bases and v in (tuple, dict))]
        for function in functions_of(self.value):
            code = function.__code__
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                with suppress(ValueError):  # the variable has no value yet
                    found[name] = cell.cell_contents
        if isinstance(self.node, ast.FunctionDef | ast.Assign):
            inner = self.node.value if isinstance(self.node, ast.Assign) else self.node
            assert isinstance(inner, ast.FunctionDef | ast.Lambda)
            pairs += zip(inner.args.defaults, self.value.__defaults__ or (), strict=False)
            by_keyword = self.value.__kwdefaults__ or {}
            for argument, default in zip(
                inner.args.kwonlyargs, inner.args.kw_defaults, strict=True
            ):
                pairs.append((default, by_keyword.get(argument.arg)))
        return found | {node.id: value for node, value in pairs if isinstance(node, ast.Name)}

    def enclosing_variables(self) -> set[str]:
        """Return the local variables of the functions that it was defined in."""
        inside = self.value.__qualname__
        return {
            name
            for code in (nested_code(self.text.code) if "<locals>" in inside else ())
            if inside.startswith(f"{code.co_qualname}.<locals>.")
            for name in (*code.co_varnames, *code.co_cellvars)
        }


def find_definition(value: type | FunctionType) -> Definition:
    """Return the definition of a class or a function, or raise a `UsageError` that says why not."""
    name, functions = value.__name__, functions_of(value)
    namespace = namespace_of(value)
    texts = [read_text(f.__code__.co_filename, namespace) for f in functions[:1]]
    difference = None
    for text in texts or texts_of(namespace):
        for node in _candidates(value, text):
            found = _difference(value, node, text)
            if not found:
                return Definition(value, node, text, namespace)
            difference = difference or found
    if difference:
        raise UsageError(
            f"{difference} is no longer as its source says, since one of the two was changed; "
            f"define {name} again by running its cell or reloading its module, and change "
            "settings through `params`."
        )
    if name == "<lambda>":
        raise UsageError("A lambda that the method uses has no line of its own; write it with def.")
    raise UsageError(
        f"Python has no source for {name}, as for all that is made by exec, by type() or at a "
        "plain prompt; define it in a file or in a notebook's cell."
    )


def functions_of(value: type | FunctionType) -> list[FunctionType]:
    """Return the function itself, or the functions that are written in a class's body."""
    if not isinstance(value, type):
        return [value]
    prefix = f"{value.__qualname__}."
    members = map(_function_in, vars(value).values())
    return [f for f in members if f and f.__code__.co_qualname.startswith(prefix)]


def namespace_of(value: type | FunctionType) -> Namespace:
    """Return the globals of the module, script or notebook that defined a class or a function."""
    if functions := functions_of(value):
        return functions[0].__globals__
    return getattr(sys.modules.get(value.__module__), "__dict__", {})


def texts_of(namespace: Namespace) -> list[Text]:
    """Return the texts that may have filled a namespace: its file, and cells from the newest."""
    names = [namespace["__file__"]] if namespace.get("__file__") else []
    names += [name for name in reversed([*linecache.cache]) if _cell_label(name, namespace)]
    return [read_text(name, namespace) for name in names]


def read_text(filename: str, namespace: Namespace) -> Text:
    """Return the text that a code object's file name stands for. It may have no lines."""
    if Path(filename).is_file() and not _cell_label(filename, namespace):
        with tokenize.open(filename) as file:  # `linecache` may hold an earlier text
            return Text(filename, file.readlines(), is_cell=False)
    return Text(filename, linecache.getlines(filename), is_cell=True)


def _cell_label(filename: str, namespace: Namespace) -> str | None:
    """Return a name such as "Cell In[3]", if the namespace is IPython's and has run that cell."""
    shell = namespace["get_ipython"]() if "get_ipython" in namespace else None
    label = shell and shell.compile.format_code_name(filename)
    return " ".join(label) if label else None


def first_line(node: ast.stmt) -> int:
    """Return the line at which a statement starts, with its decorators."""
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])


def is_same(one: object, other: object) -> bool:
    """Return whether two values are one object, or equal plain data."""
    plain = (int, float, complex, str, bytes, tuple, list, dict)
    if isinstance(one, set | frozenset):
        return type(one) is type(other) and one == other
    return one is other or (type(one) in plain and repr(one) == repr(other))


def _candidates(
    value: type | FunctionType, text: Text
) -> Iterator[ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef | ast.Assign]:
    """Yield the statements that may have defined a value, the nearest to its code first."""
    lines = [function.__code__.co_firstlineno for function in functions_of(value)]
    nodes = []
    for node in ast.walk(text.tree):
        match node:
            case ast.ClassDef(name=name) if isinstance(value, type):
                pass
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                name = "" if isinstance(value, type) else name
            case ast.Assign(targets=[ast.Name()], value=ast.Lambda()) if node.lineno in lines:
                starts_its_line = text.lines[node.lineno - 1][: node.col_offset].strip() == ""
                name = "<lambda>" if starts_its_line else ""
            case _:
                continue
        if name == (value.__name__ if isinstance(value, type) else value.__code__.co_name):
            nodes.append(node)
    around = [n for n in nodes if lines and first_line(n) <= lines[0] <= (n.end_lineno or 0)]
    yield from sorted(around or nodes, key=lambda node: -node.lineno)


def _difference(value: type | FunctionType, node: ast.stmt, text: Text) -> str | None:
    """Return the name of a part of the live value that the statement would not give, if any."""
    for function in functions_of(value):
        if not text.has(function):
            return function.__qualname__
    if not (isinstance(value, type) and isinstance(node, ast.ClassDef) and _is_plain(value)):
        return None
    bound = _bound_names(node)
    changed = {name for name in bound ^ vars(value).keys() if not name.startswith("_")}
    changed -= getattr(value, "__dataclass_fields__", {}).keys() & bound
    for name, given in _assigned(node).items():
        with suppress(ValueError, TypeError):  # it is no literal
            if not is_same(ast.literal_eval(given), _attribute(value, name)):
                changed.add(name)
    written = (p.name for p in node.body if isinstance(p, ast.FunctionDef) and not p.decorator_list)
    changed.update(
        name for name in written if _function_in(vars(value).get(name)) not in functions_of(value)
    )
    return f"{value.__name__}.{min(changed)}" if changed else None


def _is_plain(cls: type) -> bool:
    """Return whether a class's attributes are what its body says, unlike those of an Enum."""
    return type(cls) in (type, ABCMeta) and not issubclass(cls, tuple)


def _assigned(node: ast.ClassDef) -> dict[str, ast.expr]:
    """Return the last expression that a class's body assigns to each name."""
    found = {}
    for statement in node.body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ) if not name.startswith("__"):
                found[name] = value
    return found


def _bound_names(node: ast.ClassDef) -> set[str]:
    """Return the names that a class's body gives a value."""
    names, pending = set[str](), list[ast.AST](node.body)
    while pending:
        part = pending.pop()
        match part:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(part.name)
            case ast.alias():
                names.add(part.asname or part.name.partition(".")[0])
            case ast.Name(ctx=ast.Store()):
                names.add(part.id)
            case ast.AnnAssign(value=None) | ast.comprehension() | ast.Lambda():
                pass
            case _:
                pending += ast.iter_child_nodes(part)
    return names


def _attribute(cls: type, name: str) -> object:
    """Return a class's own attribute. With slots, a field's default is kept apart from it."""
    value = vars(cls).get(name, MISSING)
    fields = getattr(cls, "__dataclass_fields__", {})
    return fields[name].default if inspect.ismemberdescriptor(value) and name in fields else value


def _function_in(member: object) -> FunctionType | None:
    """Return the function behind a class's member, through properties and decorators."""
    if isinstance(member, property | cached_property):
        member = member.fget if isinstance(member, property) else member.func
    elif isinstance(member, classmethod):
        member = member.__func__
    inner = inspect.unwrap(member) if callable(member) else None
    return inner if isinstance(inner, FunctionType) else None
