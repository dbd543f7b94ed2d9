"""`LanguageMethod`, the base class of language methods."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from consolibench.family.contract import Method
from consolibench.language.cache.rewrites import Layout, Prefix, Update
from consolibench.language.cache.slots import Slots
from consolibench.language.cache.vectorised import vectorised
from consolibench.language.state.attributes import Attributes, Changes, Fingerprints
from consolibench.language.state.draws import generator_states
from consolibench.language.training.lesson import Lesson

NUMBER = "number "  # the prefix of a plain number's name in `state()`


class LanguageMethod(Method):
    """A method that changes a language model's cache of keys and values after each line.

    It has one of two hooks: `rewrite`, or for tasks with a budget `compress`.

    Subclass it as a dataclass, whose fields are the hyperparameters. The harness calls `setup` and
    `fit`, saves the method, and loads it into a new instance, whose hook is then scored. So
    what it learns must be kept in attributes: modules that `setup` makes, tensors, NumPy arrays,
    numbers and strings, and lists and dicts of arrays, numbers and strings.
    """

    def setup(self, cache: Layout) -> None:
        """Make the method's modules and parameters, as attributes.

        Args:
            cache: The shape of the backbone's cache.
        """

    def fit(self, lesson: Lesson) -> Mapping[str, Tensor] | None:
        """Learn from the examples of phase 2.

        Args:
            lesson: The backbone, the examples and a training loop.

        Returns:
            None. A method with `role = "control"`, or under a budget "reference", may instead
                return new weights for the backbone, by the names and in the shapes of its
                `state_dict`.
        """
        return None

    def rewrite(self, prefix: Prefix) -> Update | None:
        """Choose a change to one text's cache, at the end of a line.

        During scoring, any change to `self` is undone before the next call. To remember something
        within a text, use `Update.carry`.

        Args:
            prefix: The text's cache so far.

        Returns:
            What to add to the cache, or None to leave it as it is.
        """
        return None

    def compress(self, cache: Any, slots: int) -> Slots:
        """Fit the caches of a batch of texts into the budget, at the end of a step.

        Each text must be treated on its own. During scoring, any change to `self` is undone before
        the next call. To remember something about a slot, use `Slots.carry`.

        Args:
            cache: A `Cache` of what the last call kept, and the step that has been read since. On a
                task of documents it is a `DocumentCache`, whose one step is the whole document.
            slots: The most that each head of each layer may keep.

        Returns:
            The new cache. Its slots may be kept, merged or made anew.
        """
        raise NotImplementedError

    def weights(self) -> list[Tensor]:
        """Return the parameters among the method's attributes and in its modules."""
        return list(self._as_module().parameters())

    def state(self) -> dict[str, Tensor]:
        """Return the method's weights, tensors and numbers, as tensors by name."""
        numbers = {
            NUMBER + name: torch.from_numpy(np.array(value))
            for name, value in vars(self).items()
            if isinstance(value, int | float | np.number | np.bool)
        }
        return self._as_module().state_dict() | numbers

    def load(self, state: Mapping[str, Tensor]) -> None:
        """Load what has been learned, and put the modules into evaluation mode.

        Args:
            state: The result of `state()` on another instance, after its `fit`.
        """
        own = {name: tensor for name, tensor in state.items() if "." not in name}
        for name, tensor in own.items():
            setattr(self, name.removeprefix(NUMBER), tensor.item() if NUMBER in name else tensor)
        self._enter_evaluation_mode()
        module = self._as_module()
        weights = {name: tensor for name, tensor in state.items() if NUMBER not in name}
        if unmatched := weights.keys() ^ module.state_dict().keys():
            name = min(unmatched).partition(".")[0]
            raise ValueError(f"self.{name} is not as setup made it; make it in setup, not in fit")
        module.load_state_dict(weights)

    def to(self, device: str) -> None:
        """Move the method's modules and tensors.

        Args:
            device: A device of torch, such as "cuda".
        """
        module = self._as_module().to(device)
        vars(self).update(module.named_parameters(recurse=False))
        vars(self).update(module.named_buffers(recurse=False))

    def _rewrites(self) -> bool:
        """Return whether the method overrides `rewrite`. The harness calls this by name."""
        return type(self).rewrite is not LanguageMethod.rewrite

    def _fits(self) -> bool:
        """Return whether the method overrides `fit`. The harness calls this by name."""
        return type(self).fit is not LanguageMethod.fit

    def _rewrite_batch(self, batch: Prefix) -> Update | None:
        """Call `rewrite` on a whole batch, if that can be done. The harness calls this by name."""
        return vectorised(self.rewrite, batch)

    def _generator_states(self, device: str) -> str:
        """Return a hash of the generators on the method's side. The harness calls this by name."""
        return generator_states(device)

    def _fingerprints(self) -> Fingerprints:
        """Return a fingerprint of each attribute. The harness calls this by name."""
        return self._attributes().fingerprints()

    def _changes_since(self, before: Fingerprints, state_names: list[str]) -> Tensor:
        """Return, encoded, what has changed and is not in `state()`. The harness calls this."""
        in_state = {f"self.{name.removeprefix(NUMBER)}" for name in state_names}
        return self._attributes().changes_since(before).without(in_state).encoded()

    def _apply_changes(self, encoded: Tensor, before_load: Fingerprints, device: str) -> None:
        """Make those of the changes that `load` has not seen to. The harness calls this by name."""
        attributes = self._attributes()
        now = attributes.fingerprints()
        loaded = {path for path in now if now[path] != before_load.get(path)}
        attributes.apply(Changes.decoded(encoded, device).without(loaded))

    def _attributes(self) -> Attributes:
        """Return the attributes, but for the modules' weights, which `load` fills in place."""
        modules = (value for value in vars(self).values() if isinstance(value, nn.Module))
        states = (module.state_dict(keep_vars=True) for module in modules)
        return Attributes(self, (tensor for state in states for tensor in state.values()))

    def _as_module(self) -> nn.Module:
        """Gather the modules and tensors among the attributes into one module."""
        module = nn.Module()
        for name, value in vars(self).items():
            # A method that rewrites may have used that name before there was such a hook.
            if name != "compress" and callable(getattr(LanguageMethod, name, None)):
                raise TypeError(f"self.{name} hides a function of the base class; rename it")
            if isinstance(value, nn.Module | nn.Parameter):
                setattr(module, name, value)
            elif isinstance(value, Tensor):
                module.register_buffer(name, value)
            elif isinstance(value, list | tuple | dict):
                items = value.values() if isinstance(value, dict) else value
                if any(isinstance(item, nn.Module | Tensor) for item in items):
                    raise TypeError(f"self.{name} cannot be saved; use nn.ModuleList or the like")
        return module
