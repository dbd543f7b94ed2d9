"""Finds which of a method's attributes have changed, and makes the same changes in another process.

That is how what `fit` learns outside of `state()` reaches the instance that is scored, and how a
checkpoint keeps what a hook changes during training, such as a running mean.

An attribute is known by its path, such as "self.net.mean". Its *holder* is the method, one of its
modules, or a function, whose attributes are the variables of its closure.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import CellType, FunctionType, MethodType
from typing import Any, NoReturn

from torch import Tensor, nn

from consolibench.family.contract import Method
from consolibench.language.state.contents import contents
from consolibench.language.state.plain_data import count_numbers, decode, encode

_OF_EVERY_MODULE = frozenset(vars(nn.Module()))

# For each path, a text that changes with the value. A tensor's starts with its `id`.
Fingerprints = Mapping[str, str]


@dataclass
class Changes:
    """The attributes that have changed, by their paths."""

    values: dict[str, Any]  # of those that are plain data
    in_place: list[str]  # the tensors among those that were written to, and not replaced
    unsaved: dict[str, str]  # for each of the others, the name of its type

    def encoded(self) -> Tensor:
        """Return the changes as bytes."""
        return encode(vars(self))

    @classmethod
    def decoded(cls, encoded: Tensor, device: str) -> "Changes":
        """Undo `encoded`, for a method on this device."""
        return cls(**decode(encoded, device))

    def without(self, paths: Collection[str]) -> "Changes":
        """Return the changes of all other attributes."""
        return Changes(
            {path: value for path, value in self.values.items() if path not in paths},
            [path for path in self.in_place if path not in paths],
            {path: kind for path, kind in self.unsaved.items() if path not in paths},
        )

    @property
    def numbers(self) -> int:
        """How many numbers the values hold."""
        return count_numbers(self.values)


class Attributes:
    """The attributes of a method and of all that it holds, as they are now.

    Args:
        root: The method, or any other object from whose attributes the search starts.
        saved: Tensors that are saved in another way, and are left out here.

    Attributes:
        values: The value at each path. A holder comes before what it holds.
    """

    def __init__(self, root: object, saved: Iterable[Tensor]) -> None:
        self.values: dict[str, Any] = {}
        self._holders: dict[str, object] = {}
        self._saved = set(map(id, saved))
        self._covered = set(self._saved)  # what is accounted for, wherever else it is referred to
        self._search(root, "self")

    def fingerprints(self) -> Fingerprints:
        """Return what `changes_since` compares with."""
        return {path: self._fingerprint(value) for path, value in self.values.items()}

    def changes_since(self, before: Fingerprints) -> Changes:
        """Return the attributes that are new, or differ from their earlier `fingerprints`."""
        changes = Changes({}, [], {})
        for path, value in self.values.items():
            is_inside_an_unsaved = any(path.startswith(f"{outer}.") for outer in changes.unsaved)
            if is_inside_an_unsaved or self._fingerprint(value) == before.get(path):
                continue
            if self._encoded(value) is None:
                changes.unsaved[path] = type(value).__name__
                continue
            changes.values[path] = value
            if isinstance(value, Tensor) and before.get(path, "").startswith(f"{id(value)} "):
                changes.in_place.append(path)
        return changes

    def apply(self, changes: Changes) -> None:
        """Make the changes here. An attribute that could not be saved becomes an `Unsaved`."""
        stand_ins = {path: Unsaved(path, kind) for path, kind in changes.unsaved.items()}
        values: dict[str, Any] = changes.values | stand_ins
        for path, value in values.items():
            old: Any = self.values.get(path)
            is_filled = path in changes.in_place or isinstance(old, nn.Parameter)
            if is_filled and _have_one_shape(old, value):
                old.detach().copy_(value)
                continue
            holder_path, _, name = path.rpartition(".")
            if isinstance(holder := self._holders[holder_path], FunctionType):
                _cells_of(holder)[name].cell_contents = value
            else:
                setattr(holder, name, value)

    def _search(self, holder: object, path: str) -> None:
        self._holders[path] = holder
        self._covered.add(id(holder))
        for name, value in _held_by(holder).items():
            if id(value) in self._saved:
                continue
            self.values[f"{path}.{name}"] = value
            if _is_a_holder(value) and id(value) not in self._covered:
                self._search(value, f"{path}.{name}")

    def _fingerprint(self, value: object) -> str:
        if isinstance(value, Method | nn.Module):  # a new one may be put in the place of its like
            return type(value).__qualname__
        if _is_a_holder(value):
            return repr((id(value), getattr(value, "__code__", None)))
        if (encoded := self._encoded(value)) is None:
            return str(hash(contents(value, self._covered)))
        content = hashlib.sha256(encoded.numpy().tobytes()).hexdigest()
        return f"{id(value)} {content}" if isinstance(value, Tensor) else content

    def _encoded(self, value: object) -> Tensor | None:
        try:
            return encode(value, refused=self._saved)  # a copy of one of those would go stale
        except TypeError:
            return None


@dataclass
class Unsaved:
    """Stands in for an attribute that `fit` changed and that could not be saved. Any use fails.

    So a method may keep such things as its optimiser, as long as its hook does not need them.
    """

    _path: str
    _kind: str

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            f"{self._path} was changed by fit, and this {self._kind} cannot be saved; keep what it "
            "learns in tensors, NumPy arrays, lists or dicts"
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__") and not name.startswith("__array"):  # as `copy` looks them up
            raise AttributeError(name)
        self._refuse()

    __call__ = __getitem__ = __iter__ = __len__ = __eq__ = _refuse


def _have_one_shape(one: object, other: object) -> bool:
    return isinstance(one, Tensor) and isinstance(other, Tensor) and one.shape == other.shape


def _is_a_holder(value: object) -> bool:
    return isinstance(value, Method | nn.Module | MethodType | FunctionType)


def _held_by(holder: object) -> dict[str, Any]:
    """Return the attributes of one holder, by name."""
    if isinstance(holder, MethodType):
        return {"__self__": holder.__self__}
    if isinstance(holder, FunctionType):
        variables = {}
        for name, cell in _cells_of(holder).items():
            with suppress(ValueError):  # the variable has no value yet
                variables[name] = cell.cell_contents
        return variables
    if isinstance(holder, nn.Module):
        plain = {name: x for name, x in vars(holder).items() if name not in _OF_EVERY_MODULE}
        tensors = [*holder.named_parameters(recurse=False), *holder.named_buffers(recurse=False)]
        return plain | dict(tensors) | dict(holder.named_children())
    return vars(holder)


def _cells_of(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
