"""Makes the files that torch and safetensors open in native code visible to audit hooks.

Python raises the audit event "open" for each file that it opens. `torch.save` and safetensors open
theirs in C++ and Rust, and raise none.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from importlib import import_module
from typing import Any

_READ = "r", os.O_RDONLY
_WRITE = "w", os.O_WRONLY | os.O_CREAT | os.O_TRUNC

_SAFETENSORS = ("safetensors", "safetensors.numpy", "safetensors.torch")
# By module and name, how each function opens the first path among its arguments.
_OPENERS = {
    ("torch", "save"): _WRITE,
    ("torch.jit", "save"): _WRITE,
    ("torch.jit", "load"): _READ,
    **{(module, "serialize_file"): _WRITE for module in _SAFETENSORS},
    **{(module, "safe_open"): _READ for module in _SAFETENSORS},
}


@contextmanager
def native_opens_audited() -> Iterator[None]:
    """Within the block, have these libraries raise the audit event "open" as Python does."""
    modules = {module: import_module(module) for module, _ in _OPENERS}
    with ExitStack() as stack:
        for (module, name), (mode, flags) in _OPENERS.items():
            opener = getattr(modules[module], name)
            stack.callback(setattr, modules[module], name, opener)
            setattr(modules[module], name, _audited(opener, mode, flags))
        yield


def _audited(opener: Callable[..., Any], mode: str, flags: int) -> Callable[..., Any]:
    @wraps(opener, updated=())
    def audited(*arguments: Any, **keywords: Any) -> Any:
        for value in (*arguments, *keywords.values()):
            if isinstance(value, str | os.PathLike):
                sys.audit("open", os.fspath(value), mode, flags)
                break
        return opener(*arguments, **keywords)

    if not isinstance(opener, type):
        return audited
    # A class must stay one, since libraries write annotations such as `safe_open | None`.
    return type(opener.__name__, (), {"__new__": lambda _, *a, **k: audited(*a, **k)})
