"""The source uses no private name of a library, so a new version of one cannot break it unseen."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = ("suite", "baselines", "scripts")
# Python documents these, for all their underscores.
OF_PYTHON = {"_asdict", "_exit", "_field_defaults", "_fields", "_getframe", "_make", "_replace"}


def names_in(text):
    """Return the dotted names that a module imports or reads, and the names that it defines."""
    used, defined = set(), set()
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Import(names=aliases):
                used.update(alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases):
                used.update(f"{module}.{alias.name}" for alias in aliases)
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                defined.add(name)
            case ast.Attribute(value=owner, attr=name):
                used.add(f"torch.{name}" if getattr(owner, "id", None) == "torch" else name)
            case ast.FunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                defined.add(name)
    return used, defined


def private_names(texts):
    """Return the private names that these modules use, and that none of them defines."""
    used, defined = (set().union(*sets) for sets in zip(*map(names_in, texts), strict=True))
    allowed = defined | OF_PYTHON
    foreign = (name for name in used if not name.startswith("consolibench."))
    return {
        name
        for name in foreign
        if name == "torch.ops" or not allowed.issuperset(re.findall(r"\b_(?!_)\w+", name))
    }


def test_the_source_uses_only_public_names_of_libraries():
    paths = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]
    assert private_names(path.read_text() for path in paths) == set()


@pytest.mark.parametrize(
    "line",
    [
        "import torch._dynamo",
        "from torch.optim.adam import _fused_adam",
        "torch._fused_adam_(weights)",
        "torch.ops.aten.mm(a, b)",
        "model.weight._version",
    ],
)
def test_a_private_name_is_found(line):
    assert private_names([line])
