"""Reads a method's name, parameters and source with `ast`. Only a worker ever imports a method."""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from consolibench.core.errors import UsageError, printable
from consolibench.parsing.parameters import Parameter, evaluate_type
from consolibench.parsing.sources import ENTRY, Source, SourceFile, gather

# A family's base class, such as `consolibench.vision.VisionMethod`.
_BASE = re.compile(r"consolibench\.(\w+)\.(?:\w+\.)?\w+Method")


@dataclass(frozen=True)
class Code:
    """All that is needed to import a method somewhere else."""

    source: Source
    class_name: str


@dataclass(frozen=True)
class MethodSpec:
    """A method's name, settings and source."""

    name: str
    family: str
    description: str
    parameters: dict[str, Parameter]
    constants: dict[str, Any]  # literal class attributes, among which are its declarations
    code: Code
    functions: frozenset[str] = frozenset()  # those that it, or a base in its source, defines
    # For a class that has no file of its own: its script, or the folder that its notebook runs in.
    script: str | None = None

    @property
    def path(self) -> str:
        """The path of the method's own file."""
        return self.code.source.files[ENTRY].path

    @property
    def defaults(self) -> dict[str, Any]:
        """Each parameter's default."""
        return {name: parameter.default for name, parameter in self.parameters.items()}


@dataclass
class _Class:
    """A class definition, with the definitions of its base classes that are in the source."""

    family: str | None = None
    bodies: dict[str, tuple[ast.ClassDef, SourceFile]] = field(default_factory=dict)  # bases first


def read_method(path: Path, name: str) -> MethodSpec:
    """Read the one method that a file defines, and give it `name`. None of the file is run."""
    source = gather(path)
    nodes = source.files[ENTRY].outline.classes
    classes = {n: _resolve(source, f"{ENTRY}.{n}") for n in nodes}
    methods = {n: found for n, found in classes.items() if found.family}
    bases = {base for method in methods.values() for base in list(method.bodies)[:-1]}
    leaves = [n for n in methods if f"{ENTRY}.{n}" not in bases]
    if not leaves:
        raise UsageError(
            f"{path} defines no method; it needs a dataclass that extends a family's base class, "
            "imported by name, as in `from consolibench.vision import VisionMethod`."
        )
    if len(leaves) > 1:
        raise UsageError(f"{path} defines {' and '.join(leaves)}; keep one method to a file.")
    return describe_method(Code(source, leaves[0]), name)


def describe_method(code: Code, name: str) -> MethodSpec:
    """Read the method that `code` names, and give it `name`."""
    method = _resolve(code.source, f"{ENTRY}.{code.class_name}")
    if not method.family:
        raise UsageError(
            f"{code.class_name} is no method; it must extend a family's base class, imported by "
            "name, as in `from consolibench.vision import VisionMethod`."
        )
    parameters, constants = _read_attributes(method)
    node, _ = method.bodies[f"{ENTRY}.{code.class_name}"]
    description = printable(ast.get_docstring(node) or "")
    statements = (statement for body, _ in method.bodies.values() for statement in body.body)
    functions = frozenset(s.name for s in statements if isinstance(s, ast.FunctionDef))
    return MethodSpec(name, method.family, description, parameters, constants, code, functions)


def _resolve(source: Source, dotted: str, seen: tuple[str, ...] = ()) -> _Class:
    """Find the class with a dotted name, following imports and bases. `seen` stops a cycle."""
    module, _, name = dotted.rpartition(".")
    if module not in source.files or dotted in seen:
        base = _BASE.fullmatch(dotted)
        return _Class(family=base[1] if base else None)
    file, imports, seen = source.files[module], _imported_names(source, module), (*seen, dotted)
    node = file.outline.classes.get(name)
    if node is None:
        return _resolve(source, imports[name], seen) if name in imports else _Class()

    merged = _Class()
    for base_node in reversed(node.bases):
        head, dot, rest = ast.unparse(base_node).partition(".")
        parent = _resolve(source, imports.get(head, f"{module}.{head}") + dot + rest, seen)
        merged.family = parent.family or merged.family
        merged.bodies |= parent.bodies
    merged.bodies[dotted] = node, file
    return merged


def _read_attributes(method: _Class) -> tuple[dict[str, Parameter], dict[str, Any]]:
    """Return the dataclass fields of a class, and its other class attributes, each by name."""
    parameters, constants = dict[str, Parameter](), dict[str, Any]()
    for node, file in method.bodies.values():
        # A method that builds on a control or a reference is not thereby one itself.
        constants.pop("role", None)
        constants.pop("keeps", None)  # nor need its memory hold the same
        for statement in node.body:
            match statement:
                case ast.AnnAssign(target=ast.Name(id=name)) if _is_parameter(statement):
                    if not any("dataclass" in ast.unparse(d) for d in node.decorator_list):
                        raise UsageError(f"{node.name} in {file.path} has fields; add @dataclass.")
                    parameters[name] = _parameter(name, statement, file, parameters.get(name))
                    constants.pop(name, None)
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                ):
                    if name in parameters:
                        raise UsageError(
                            f"{name} is a field of a base class of {node.name} in {file.path}; "
                            "repeat its type to give it another default."
                        )
                    try:
                        constants[name] = ast.literal_eval(value)
                    except (ValueError, TypeError):
                        constants[name] = value  # refused later if it is a declaration
    return parameters, constants


def _is_parameter(node: ast.AnnAssign) -> bool:
    is_state = node.value is not None and "init=False" in ast.unparse(node.value)
    return not is_state and "ClassVar" not in ast.unparse(node.annotation)


def _parameter(
    name: str, node: ast.AnnAssign, file: SourceFile, inherited: Parameter | None
) -> Parameter:
    """Read a dataclass field. Its help is its comment, or else that of the field it overrides."""
    where = file.place(node.lineno)
    value = node.value
    if isinstance(value, ast.Call):
        if ast.unparse(value.func).endswith("Field"):
            raise UsageError(
                f"The field {name} ({where}) has pydantic's Field as its default; "
                f"write it as `{name}: Annotated[float, Field(ge=0)] = 0.5`."
            )
        value = next((k.value for k in value.keywords if k.arg == "default"), None)
    try:
        annotation = evaluate_type(node.annotation)
    except (ValueError, TypeError) as error:
        raise UsageError(
            f"The field {name} ({where}) has the type {ast.unparse(node.annotation)}; use int, "
            "float, bool, str, a Literal or tuple[int, ...], perhaps with a range or `| None`."
        ) from error
    try:
        default = ast.literal_eval(value or "no default")
    except (ValueError, TypeError, SyntaxError) as error:
        raise UsageError(
            f"The field {name} ({where}) needs a literal default, such as 3, 1e-3 or (64, 64); "
            "keep what is learned in plain attributes."
        ) from error
    comment = _comment(node, file) or (inherited.help if inherited else "")
    default = Parameter(name, annotation, None).check(default, where)
    return Parameter(name, annotation, default, comment)


def _comment(node: ast.AnnAssign, file: SourceFile) -> str:
    """Return the comment at the end of a field's line, or else one on the line above it."""
    lines = file.text.split("\n")
    after = lines[(node.end_lineno or node.lineno) - 1].encode()[node.end_col_offset :].decode()
    above = lines[node.lineno - 2].strip()
    text = after if "#" in after or not above.startswith("#") else above
    return text.partition("#")[2].strip()


def _imported_names(source: Source, module: str) -> dict[str, str]:
    """Return the full dotted name behind each name that a module imports."""
    names: dict[str, str] = {}
    for node in source.files[module].outline.imports:
        if isinstance(node, ast.ImportFrom):
            origin = source.imported_module(module, node)
            names |= {a.asname or a.name: f"{origin}.{a.name}" for a in node.names}
        else:
            for alias in node.names:
                top = alias.name.partition(".")[0]
                names[alias.asname or top] = alias.name if alias.asname else top
    return names
