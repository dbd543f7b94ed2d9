"""Decides when slow imports, such as torch's, happen: at first use, or once before forking."""

from collections.abc import Callable, Container, Mapping
from importlib import import_module
from typing import Any


def lazy_exports(
    package: str, names_by_module: Mapping[str, Container[str]]
) -> Callable[[str], Any]:
    """Return a package's `__getattr__`, which imports each name from its module on first use."""

    def find(name: str) -> Any:
        for module, names in names_by_module.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find


def resolve(target: str) -> Any:
    """Import and return the object that "module:name" refers to."""
    module, _, name = target.partition(":")
    return getattr(import_module(module), name)


def preload_optimisers() -> None:
    """Load what torch's optimisers import on first use, which would cost each fork seconds."""
    import torch

    torch.optim.SGD([torch.zeros(1)])
