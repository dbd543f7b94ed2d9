"""Lists the public names with their arguments, and the commands with their options."""

import inspect
from importlib import import_module

import typer.main

from consolibench.cli.app import app
from consolibench.family.registry import FAMILIES

PACKAGES = ["consolibench", *(f"consolibench.{family}" for family in FAMILIES)]


def python_names():
    """By dotted name, the arguments of each public function, class and method, in order."""
    found = {}
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            value, dotted = getattr(package, name), f"{package.__name__}.{name}"
            found[dotted] = _arguments(value)
            owners = [c for c in getattr(value, "__mro__", ()) if "consolibench" in c.__module__]
            for member in {m for owner in owners for m in vars(owner) if not m.startswith("_")}:
                found[f"{dotted}.{member}"] = _arguments(getattr(value, member))
    return found


def command_options():
    """By command, its options."""
    commands = typer.main.get_command(app).commands
    return {
        name: sorted(flag for option in command.params for flag in option.opts if flag[0] == "-")
        for name, command in commands.items()
    }


def _arguments(value):
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):  # a property, a constant or an exception
        return []
    return [f"*{p.name}" if p.kind is p.KEYWORD_ONLY else p.name for p in parameters]
