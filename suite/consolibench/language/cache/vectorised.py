"""Runs a method's `rewrite`, which is written for one text, on a whole batch in one call.

With a small backbone, a call for each text would take most of a run's time. `torch.vmap` gives the
same numbers, but only for a function that changes nothing and draws nothing. So each method is
tried first, and any other is still called for each text.
"""

import warnings
from copy import deepcopy
from dataclasses import dataclass, field
from types import MethodType
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from consolibench.core.generators import generators_kept
from consolibench.language.cache.rewrites import Prefix, Rewrite, Update, one_of
from consolibench.language.state.contents import contents
from consolibench.language.state.draws import generator_states


@dataclass
class _Trials:
    """What has been found out about the `rewrite` of one method."""

    works: bool = True
    starts: set[int] = field(default_factory=set)  # of the steps at which it changed nothing


# By class, since the harness restores an instance's attributes after each call.
_TRIALS: WeakKeyDictionary[type, dict[tuple[str, bool], _Trials]] = WeakKeyDictionary()


def vectorised(rewrite: Rewrite, batch: Prefix) -> Update | None:
    """Return the updates of all texts of a batch, or None if they must be made one by one."""
    if not isinstance(rewrite, MethodType):  # the state of a closure cannot be watched
        return None
    known = _TRIALS.setdefault(type(rewrite.__self__), {})
    trials = known.setdefault((rewrite.__name__, torch.is_grad_enabled()), _Trials())
    try:
        if trials.works and batch.start not in trials.starts:
            trials.works = _is_pure(rewrite, deepcopy(one_of(batch, 0)))
            trials.starts.add(batch.start)
        return _mapped(rewrite, batch) if trials.works else None
    except Exception:  # either vmap cannot do it, or the ordinary call will say what is wrong
        trials.works = False
        return None


@generators_kept()
def _is_pure(rewrite: MethodType, prefix: Prefix) -> bool:
    """Return whether a call leaves its argument, the method and all generators as they were.

    The call is on a copy of the method, so that the trial counts in none of its running means.
    """
    method = deepcopy(rewrite.__self__)
    shared = [*map(vars, type(method).__mro__), rewrite.__func__.__globals__]
    watched = [prefix, method, rewrite.__self__, *shared]
    before = contents(watched), generator_states(prefix.keys.device)
    rewrite.__func__(method, prefix)
    return before == (contents(watched), generator_states(prefix.keys.device))


def _mapped(rewrite: Rewrite, batch: Prefix) -> Update:
    def for_one(given: dict[str, Tensor]) -> dict[str, Tensor]:
        prefix = Prefix(start=batch.start, **given)
        layers, heads, _, size = prefix.keys.shape
        update = rewrite(prefix)
        update = Update(prefix.last_step[:, :0]) if update is None else update
        if not isinstance(update, Update):
            raise TypeError
        shape = (layers, heads, update.positions.shape[1], size)
        return {
            name: tensor.expand(shape) if name in ("keys", "values") else tensor
            for name, tensor in vars(update).items()
            if tensor is not None
        }

    tensors = {name: x for name, x in vars(batch).items() if isinstance(x, Tensor)}
    # The fused kernels of attention have no rule for vmap. Where another operation has none, torch
    # loops by itself, and warns of the time that this takes.
    with sdpa_kernel(SDPBackend.MATH), warnings.catch_warnings(action="ignore"):
        return Update(**torch.vmap(for_one)(tensors))
