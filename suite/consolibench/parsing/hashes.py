"""The two hashes of a method's source. Both are the same on every version of Python.

The *code hash* covers what the method does, and is a part of each run's id. It ignores layout,
comments, docstrings, annotations, the libraries that only annotations need, and the declared
ablation. Where it cannot tell whether a change matters, it changes: a needless rerun is better than
a stale result. So it counts which attributes of a class have an annotation, since that makes them
fields of a dataclass.

The *text hash* also covers docstrings and annotations. It tells versions apart in labels.

Records hold both, so a change to what either function returns outdates them.
"""

import ast
import io
import re
import tokenize
from collections.abc import Iterable, Iterator, Mapping

from consolibench.core.hashing import digest

_IGNORED_FIELDS = {"annotation", "returns", "kind", "type_comment", "ctx"}  # of a syntax node
_ANY_NAME = ("id", "value", "attr", "name")  # the fields of a node that may hold a name
_FIELD_MARKERS = ("ClassVar", "InitVar", "KW_ONLY")  # annotations that a dataclass acts on
# Code with one of these names may read its own docstrings or annotations, so all its text counts.
_READS_ITS_TEXT = re.compile(
    "__doc__|getdoc|__annotations__|get_type_hints|singledispatch(method)?"
    "|jit|BaseModel|validate_call"
)
# An unused import counts, since it may be there for its side effects. These packages have none.
_INERT = {"__future__", "collections", "consolibench", "numpy", "pydantic", "torch", "typing"}


def code_hash(texts: Mapping[str, str]) -> str:
    """Hash what some modules do, given the text of each by its name."""
    trees = {module: ast.parse(text) for module, text in texts.items()}
    annotated = {module: _names_in_annotations(tree) for module, tree in trees.items()}
    for tree in trees.values():
        _strip(tree)
    nodes = {module: list(ast.walk(tree)) for module, tree in trees.items()}
    reads_ablation = any("ablation" in _names(own, ("attr", "value")) for own in nodes.values())
    for module, tree in trees.items():
        if not reads_ablation and _drop_ablations(nodes[module]):
            nodes[module] = list(ast.walk(tree))
    flat: dict[str, list[object]] = {}
    for module, tree in trees.items():
        if any(map(_READS_ITS_TEXT.fullmatch, _names(nodes[module], _ANY_NAME))):
            flat[module] = list(_tokens(texts[module]))
            continue
        used = {"*", *_names(nodes[module]), *_names_taken(module, nodes)}
        flat[module] = list(_flatten(tree, used, annotated[module]))
    return digest(flat)


def text_hash(texts: Mapping[str, str]) -> str:
    """Hash the tokens of modules, ignoring only comments, blank lines and spacing."""
    return digest({name: list(_tokens(text)) for name, text in texts.items()})


def _strip(tree: ast.Module) -> None:
    """Remove from a tree, in place, the docstrings, annotations and other text with no effect."""
    pending: list[tuple[ast.AST, ast.AST]] = [(tree, tree)]
    while pending:  # no recursion, since a long sum is a deep tree
        node, scope = pending.pop()
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            scope = node
        for name, value in ast.iter_fields(node):
            if name in _IGNORED_FIELDS:
                setattr(node, name, None)
            elif isinstance(value, list):
                setattr(node, name, [kept for item in value for kept in _code(item, node, scope)])
        pending += [(child, scope) for child in ast.iter_child_nodes(node)]


def _drop_ablations(nodes: Iterable[ast.AST]) -> bool:
    """Remove each `ablation = …` of a class, and return whether there was one.

    It says what to compare with, and moves no result.
    """
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    found = any(_declares_ablation(line) for node in classes for line in node.body)
    for node in classes:
        node.body = [line for line in node.body if not _declares_ablation(line)]
    return found


def _declares_ablation(line: ast.stmt) -> bool:
    match line:
        case ast.Assign(targets=[ast.Name(id="ablation")]):
            return True
    return False


def _code(node: object, parent: ast.AST, scope: ast.AST) -> list[object]:
    """Return what takes a node's place in a stripped tree: nothing, itself or a plainer node."""
    match node:
        case ast.Pass() | ast.Expr(value=ast.Constant()):
            return []
        case ast.Constant(value="") if isinstance(parent, ast.JoinedStr):  # only some Pythons
            return []
        case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
            return [kept for item in node.orelse for kept in _code(item, parent, scope)]
        case ast.AnnAssign(target=target, annotation=annotation, value=value):
            markers = [marker for marker in _FIELD_MARKERS if marker in ast.unparse(annotation)]
            if isinstance(scope, ast.ClassDef) and "ClassVar" not in markers:
                return [*markers, node]
            return [ast.Assign([target], value)] if value else []
    return [node]


def _names(nodes: Iterable[ast.AST], fields: tuple[str, ...] = ("id", "value")) -> set[str]:
    """Return the variables that code uses, and its strings, since `__all__` lists names so."""
    values = (getattr(node, field, None) for node in nodes for field in fields)
    return {value for value in values if isinstance(value, str)}


def _names_in_annotations(tree: ast.Module) -> set[str]:
    """Return the words in a module's annotations, quoted or not."""
    found = (getattr(n, "annotation", None) or getattr(n, "returns", None) for n in ast.walk(tree))
    return {word for node in found if node for word in re.findall(r"\w+", ast.unparse(node))}


def _names_taken(module: str, nodes: Mapping[str, list[ast.AST]]) -> set[str]:
    """Return the names that the other modules may take from `module`, which must then keep them."""
    others = [node for name, own in nodes.items() if name != module for node in own]
    names, last_part = set[str](), module.rpartition(".")[2]
    for node in others:
        if isinstance(node, ast.ImportFrom) and (node.level or node.module == module):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.alias) and {"*", last_part} & {*node.name.split(".")}:
            # It may be imported as a whole, so any name elsewhere could be one of its own.
            return _names(others, _ANY_NAME)
    return names


def _flatten(tree: ast.Module, used: set[str], annotated: set[str]) -> Iterator[object]:
    """Write out a stripped tree as plain data, without the imports that cannot change a result.

    Empty fields are left out, since each version of Python adds some.
    """

    def expand(node: object) -> Iterator[object]:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            yield node
            return
        level, origin = getattr(node, "level", 0), getattr(node, "module", None)
        for alias in sorted(node.names, key=lambda alias: alias.name):
            name = alias.asname or alias.name.partition(".")[0]
            inert = (origin or alias.name).partition(".")[0] in _INERT
            if name in used or not (name in annotated or inert):
                yield [level, origin, alias.name, alias.asname]

    pending: list[object] = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.Constant):
            yield item.value if isinstance(item.value, str) else [ascii(item.value)]
        elif isinstance(item, ast.AST):
            fields = {
                name: [part for node in value for part in expand(node)]
                if isinstance(value, list)
                else [value]
                for name, value in ast.iter_fields(item)
                if value is not None
            }
            yield [type(item).__name__, {name: len(held) for name, held in fields.items() if held}]
            pending += reversed([part for _, held in sorted(fields.items()) for part in held])
        else:
            yield item


def _tokens(text: str) -> Iterator[str]:
    """Yield the tokens that count. Python 3.12 splits up an f-string, so it is joined again."""
    lines = io.StringIO(text).readlines()
    opened: list[tuple[int, int]] = []
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        kind = tokenize.tok_name[token.type]
        if kind.endswith("STRING_START"):
            opened.append(token.start)
        elif kind.endswith("STRING_END"):
            (first, start), (last, end) = opened.pop(), token.end
            if not opened:
                yield ("".join(lines[first - 1 : last - 1]) + lines[last - 1][:end])[start:]
        elif opened or kind in ("COMMENT", "NL", "ENDMARKER"):
            continue
        else:
            yield f"<{kind}>" if kind in ("INDENT", "DEDENT", "NEWLINE") else token.string
