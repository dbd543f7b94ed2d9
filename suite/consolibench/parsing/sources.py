"""A method's source with the local files that it imports, gathered without running any of it."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import decode_source, resolve_name
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from consolibench.core.errors import UsageError, one_line
from consolibench.core.folders import read_small_file
from consolibench.core.workspace import bundled
from consolibench.parsing import hashes
from consolibench.parsing.excerpts import Excerpt, place_of

MAX_FILES = 200

ENTRY = "consolibench_method"  # the module name of the method's own file
BASELINES = "consolibench.baselines"


class Outline(NamedTuple):
    """The parts of a module that say what it needs and what it defines. Do not change them."""

    imports: list[ast.Import | ast.ImportFrom]  # including those inside functions
    classes: dict[str, ast.ClassDef]  # those at the top level, by name


@dataclass(frozen=True)
class SourceFile:
    """One module. A package without an `__init__.py` has no text."""

    path: str
    text: str
    is_package: bool = False
    excerpts: Sequence[Excerpt] = ()  # where its parts come from, if it was put together

    def place(self, line: int) -> str:
        """Name a line of the text by where its author wrote it, such as "mine.py, line 3"."""
        return "{}, line {}".format(*place_of(line, self.excerpts) or (self.path, line))

    def tree(self) -> ast.Module:
        """Parse the text, or raise a `UsageError` that says where it is wrong."""
        try:
            return ast.parse(self.text, self.path)
        except SyntaxError as error:
            where = f" at line {error.lineno}" if error.lineno else ""
            raise UsageError(f"{self.path} has a syntax error{where}: {error.msg}.") from error
        except (ValueError, RecursionError, MemoryError) as error:
            raise UsageError(f"Cannot parse {self.path}: {one_line(error)}.") from error

    @property
    def outline(self) -> Outline:
        """Its imports and its classes."""
        return _outline(self.path, self.text)


@dataclass(frozen=True)
class Source:
    """A method's modules, by name.

    A worker runs these texts and not the files, so an edit during a sweep has no effect on it.
    """

    files: dict[str, SourceFile]

    @cached_property
    def code_hash(self) -> str:
        """A hash of what the code does, which rewording or reformatting it leaves unchanged."""
        return _code_hash(tuple((name, file.text) for name, file in self.files.items()))

    @cached_property
    def text_hash(self) -> str:
        """A hash that also covers docstrings and annotations."""
        return hashes.text_hash({name: file.text for name, file in self.files.items()})

    @cached_property
    def names_read(self) -> set[str]:
        """The variables and attributes that its code reads."""
        return {
            node.id if isinstance(node, ast.Name) else node.attr
            for file in self.files.values()
            for node in ast.walk(file.tree())
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
        }

    @cached_property
    def strings(self) -> set[str]:
        """The string literals in its own files."""
        return {
            node.value
            for name, file in self.files.items()
            if not name.startswith(BASELINES)
            for node in ast.walk(file.tree())
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
        }

    @property
    def libraries(self) -> set[str]:
        """The top-level names of the packages that it imports, other than its own modules."""
        names = (name for module in self.files for name in _imports(self, module))
        return {name for name in names if "." not in name} - self.files.keys()

    @property
    def suite_names(self) -> set[str]:
        """The dotted names that it imports from consolibench, other than baselines."""
        names = {name for module in self.files for name in _imports(self, module)}
        return {n for n in names if n.startswith("consolibench.") and not n.startswith(BASELINES)}

    def imported_module(self, module: str, node: ast.ImportFrom) -> str:
        """Return the absolute name of the module in a `from … import` inside `module`."""
        file = self.files[module]
        package = module if file.is_package else module.rpartition(".")[0]
        try:
            return resolve_name("." * node.level + (node.module or ""), package)
        except ImportError as error:
            raise UsageError(
                f"{file.path} has a relative import at line {node.lineno}; "
                "import the files beside it by their plain names."
            ) from error


def gather(path: Path) -> Source:
    """Read a method's file, and each baseline or local file that it imports, directly or not."""
    return with_imports(_read(path), [path.parent])


def with_imports(entry: SourceFile, folders: Sequence[Path]) -> Source:
    """Return a method's own module with the baselines, and files in `folders`, that it imports."""
    source, path = Source({ENTRY: entry}), entry.path
    pending = [ENTRY]
    while pending:
        for name in _imports(source, module := pending.pop()):
            if name not in source.files and (file := _find(name, folders)):
                source.files[name] = file
                pending.append(name)
            elif name not in source.files and _names_a_baseline(name):
                raise UsageError(
                    f"{source.files[module].path} imports {name}, which this version does not "
                    "have; correct the name, or see CHANGELOG.md if an earlier version had it."
                )
        if len(source.files) > MAX_FILES:
            raise UsageError(f"{path} imports more local files than the limit of {MAX_FILES}.")
    # A folder that merely shares its name with a library, such as `datasets`, is no import.
    modules = [name for name, file in source.files.items() if file.path.endswith(".py")]
    needed = {package for module in modules for package in _with_parents(module)}
    return Source({name: file for name, file in source.files.items() if name in needed})


def _imports(source: Source, module: str) -> Iterator[str]:
    """Yield each dotted name that `module` imports, and the packages above it."""
    for node in source.files[module].outline.imports:
        origin = "" if isinstance(node, ast.Import) else f"{source.imported_module(module, node)}."
        for alias in node.names:
            yield from _with_parents(origin + alias.name)


# A board reads the same files many times. These two caches go by the text, so they see an edit.
@lru_cache(MAX_FILES)
def _outline(path: str, text: str) -> Outline:
    tree = SourceFile(path, text).tree()
    return Outline(
        [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)],
        {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)},
    )


@lru_cache(MAX_FILES)
def _code_hash(texts: tuple[tuple[str, str], ...]) -> str:
    return hashes.code_hash(dict(texts))


def _with_parents(name: str) -> Iterator[str]:
    """Yield "a", "a.b" and "a.b.c" for "a.b.c"."""
    return accumulate(name.split("."), "{}.{}".format)


def _names_a_baseline(name: str) -> bool:
    """Return whether a dotted name has the form of a baseline's module: a family, then a file."""
    return name.startswith(f"{BASELINES}.") and name.removeprefix(BASELINES).count(".") == 2


def _find(name: str, folders: Sequence[Path]) -> SourceFile | None:
    """Read the module `name` if it is a baseline or lies in one of `folders`, or return None."""
    if name.startswith(f"{BASELINES}."):
        path = bundled("baselines").joinpath(*name.split(".")[2:]).with_suffix(".py")
        return _read(path) if path.is_file() else None
    if name.partition(".")[0] == "consolibench":
        return None
    stems = [folder.joinpath(*name.split(".")) for folder in folders]
    for stem in stems:
        for path in (stem / "__init__.py", stem.with_suffix(".py")):
            if path.is_file():
                return _read(path)
    packages = (SourceFile(f"{stem}/", "", is_package=True) for stem in stems if stem.is_dir())
    return next(packages, None)


def _read(path: Path) -> SourceFile:
    try:
        text = decode_source(read_small_file(path))
    except (SyntaxError, LookupError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    return SourceFile(str(path), text, is_package=path.name == "__init__.py")
