"""Tells whether a module's computed globals, such as `config = Config()`, have been changed.

Only running the module shows what they were, so it is run in a new Python, as by a worker.
"""

import hashlib
import json
import subprocess
import sys
from argparse import Namespace
from collections.abc import Collection, Mapping
from contextlib import redirect_stdout
from dataclasses import is_dataclass
from enum import Enum
from pathlib import Path, PurePath
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from consolibench.core.hashing import digest, file_digest

_MAX_DEPTH = 20
_EMPTY = {"None", "[]", "{}"}

_confirmed: set[str] = set()  # the modules, each with its values, that were found unchanged


def changed_value(
    namespace: Mapping[str, Any], names: Collection[str], caches: Collection[str]
) -> str | None:
    """Return one of a module's globals `names` that importing it again would give another value.

    One that differs at each import, as a random draw does, is not judged. Nor is one of `caches`,
    which the module's own functions write to, if it starts empty.
    """
    live = {name: _describe(namespace[name]) for name in names if name in namespace}
    live = {name: value for name, value in live.items() if value is not None}
    if not live:
        return None
    path = namespace["__file__"]
    key = digest([path, file_digest(Path(path)), live])
    if key in _confirmed:
        return None
    module = namespace["__name__"].replace("__main__", "_script")
    request = json.dumps([path, module, namespace.get("__package__"), [*live], sys.path])
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=request, capture_output=True, text=True, check=False)
    if done.returncode:  # the run will fail too, and say why
        return None
    for name, value in json.loads(done.stdout.splitlines()[-1]).items():
        if value != live[name] and not (name in caches and value in _EMPTY):
            return str(name)
    _confirmed.add(key)
    return None


def _describe(value: Any, depth: int = 0) -> str | None:
    """Return a text that is equal for equal data, or None for what is no data, such as a logger."""
    kind = type(value)
    if value is None or isinstance(value, int | float | complex | str | bytes | PurePath | Enum):
        return repr(value)
    if isinstance(value, type | FunctionType):
        return value.__qualname__
    if depth > _MAX_DEPTH or isinstance(value, ModuleType):
        return None
    if hasattr(value, "__array__"):
        return _describe_array(value)

    def inside(item: object) -> str:
        return _describe(item, depth + 1) or "?"

    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{inside(k)}: {inside(v)}" for k, v in value.items()) + "}"
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(inside, value))) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inside, value)) + "]"
    if is_dataclass(value) or isinstance(value, SimpleNamespace | Namespace) or _is_users(kind):
        held = {*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())}
        public = {name: getattr(value, name, None) for name in sorted(held) if name[0] != "_"}
        return kind.__qualname__ + inside(public)
    return None


def _describe_array(array: Any) -> str:
    import numpy as np

    plain = array.detach().cpu().double() if hasattr(array, "detach") else array
    numbers = np.asarray(plain)
    content = repr(numbers.tolist()).encode() if numbers.dtype == object else numbers.tobytes()
    return f"{numbers.shape} {hashlib.sha256(content).hexdigest()}"


def _is_users(kind: type) -> bool:
    """Return whether a class is neither Python's own nor an installed library's."""
    if kind.__module__.partition(".")[0] in sys.stdlib_module_names:
        return False
    return "-packages" not in (getattr(sys.modules.get(kind.__module__), "__file__", None) or "")


def _fresh_values(path: str, name: str, package: str | None, names: list[str]) -> dict[str, object]:
    module = sys.modules[name] = ModuleType(name)
    module.__file__, module.__package__ = path, package
    with redirect_stdout(sys.stderr):
        exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    return {each: _describe(vars(module).get(each)) for each in names}


if __name__ == "__main__":
    *arguments, sys.path[:] = json.load(sys.stdin)
    first, second = _fresh_values(*arguments), _fresh_values(*arguments)
    steady = {name: value for name, value in first.items() if value == second[name]}
    sys.stdout.write("\n" + json.dumps(steady) + "\n")
