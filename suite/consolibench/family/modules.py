"""Finds the torch modules that a method holds, wherever it keeps them."""

import gc
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType

from torch import Tensor, nn


def modules_of(method: object) -> Iterator[nn.Module]:
    """Yield each module that a method's attributes, its classes or its file's globals lead to.

    The search goes through containers, other objects and closures, but into no library.
    """
    own_file = sys.modules.get(type(method).__module__)
    namespaces = [vars(owner) for owner in (*type(method).__mro__, own_file) if owner]
    shared = [v for space in namespaces for name, v in space.items() if not name.startswith("__")]
    waiting, seen = [method, *shared], {}
    while waiting:
        value = waiting.pop()
        if id(value) in seen or isinstance(value, type | ModuleType | Tensor):
            continue
        seen[id(value)] = value  # kept alive, so that no other object takes its id
        if isinstance(value, nn.Module):
            yield value
        if isinstance(value, FunctionType):  # its globals may be a library's
            waiting += [value.__closure__, value.__defaults__, value.__kwdefaults__]
        else:
            waiting += filter(gc.is_tracked, gc.get_referents(value))
