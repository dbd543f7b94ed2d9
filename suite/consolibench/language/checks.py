"""Tests whether a method treats each text on its own, after every run and for `bench check`."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from consolibench.core import progress
from consolibench.core.errors import MethodError
from consolibench.family.contract import Learner
from consolibench.family.differences import is_consistent
from consolibench.family.plan import Outcome
from consolibench.language.hooks import Compressing, Rewriting
from consolibench.language.passes import score
from consolibench.language.phase_two import FittedMethod, fit_method
from consolibench.language.plan import RunSetup
from consolibench.language.rewrites import Prefix, Update, cache_index, checked_update
from consolibench.language.slots import Cache, Slots, checked_slots

_TEXTS, _CANDIDATES = 3, 16  # the shortest of so many are read
_STEPS = 4  # of each text, at most
# By the backbone's type, the share of an update's norm that is put down to rounding.
_TOLERANCE = {"float32": 1e-4, "bfloat16": 2e-2}

# Calls the hook again, perhaps beside an altered text, and returns its result as one vector.
_Call = Callable[[bool], Tensor]


@torch.no_grad()
def is_batch_dependent(model: FittedMethod) -> bool:
    """Return whether what the method does to a text depends on the texts that are read beside it.

    A few short texts are read once. The method then gets the same arguments again: with the texts
    taking turns, as in a batch, and text by text in reverse order. So the backbone's own rounding
    plays no part. `compress` gets each in a batch with another, which differs in the two orders.
    An error is never taken for dependence, and never raised.
    """
    if not (model.rewrites or model.keep):
        return False
    tolerance = _TOLERANCE[model.phase_one.protocol.dtype]
    try:
        texts = _short_calls(model)
        calls = [(text, step) for text, steps in enumerate(texts) for step in range(len(steps))]
        in_turns = sorted(calls, key=lambda call: call[1])
        one_by_one = sorted(calls, key=lambda call: (-call[0], -call[1] if model.keep else 0))

        def changes(order: list[tuple[int, int]], altered: bool) -> Tensor:
            found = {(text, step): texts[text][step](altered) for text, step in order}
            return torch.cat([torch.zeros(0), *(found[call] for call in in_turns)])

        def difference(_: int) -> Tensor | None:
            together, alone = changes(in_turns, False), changes(one_by_one, True)
            gap = together - alone
            return gap if gap.norm() > tolerance * together.norm() else None

        return is_consistent(difference)
    except MethodError:
        return False


def _short_calls(model: FittedMethod) -> list[list[_Call]]:
    """Read a few short texts, and return the first calls of the method's hook on each."""
    examples = chain(*map(model.phase_one.examples, ("validation", "scored")))
    shortest = sorted(islice(examples, _CANDIDATES), key=lambda example: len(example.tokens))
    texts: list[list[_Call]] = []

    def rewrite(prefix: Prefix) -> Update | None:
        if len(texts[-1]) < _STEPS:
            copy = deepcopy(prefix)
            texts[-1].append(lambda _: _change(model, copy))
        return model.rewrite(prefix)

    def compress(cache: Cache, slots: int) -> Slots:
        if len(texts[-1]) < _STEPS:
            texts[-1].append(partial(_kept_beside_another, model, deepcopy(cache), slots))
        return model.compress(cache, slots)

    backbone = model.backbone
    hook = Compressing.on(backbone, compress, model.keep) if model.keep else Rewriting(rewrite)
    for example in shortest[:_TEXTS]:
        texts.append([])
        with progress.part(1, 1):
            score(model.backbone, [example], hook, 1)
    return texts


def _kept_beside_another(model: FittedMethod, cache: Cache, slots: int, altered: bool) -> Tensor:
    """Return all that the method keeps of a text as one vector, from a batch of two.

    The second text is a copy of the first, or if `altered`, has other keys, values and tokens.
    """
    names = ("keys", "values", "positions", "carry", "queries", "tokens")
    batch: dict[str, Any] = {name: torch.cat([getattr(cache, name)] * 2) for name in names}
    if altered:
        for name in ("keys", "values", "queries"):
            batch[name][1] = 3 * batch[name][1].flip(-2) + 1
        batch["tokens"][1] = batch["tokens"][1].flip(0)
    given, read = replace(cache, **batch), cache.start + cache.tokens.shape[1]
    kept = checked_slots(model.compress(given, slots), given.keys, read, slots)
    assert kept.carry is not None
    held = torch.cat([kept.keys[0], kept.values[0], kept.carry[0]], -1).cpu()
    return pad(held, (0, 0, 0, slots - held.shape[2])).flatten()


def _change(model: FittedMethod, prefix: Prefix) -> Tensor:
    """Return all that the method adds to the keys and the values of a prefix, as one vector."""
    update = checked_update(model.rewrite(deepcopy(prefix)), prefix.keys)
    change = torch.zeros(2, *prefix.keys.shape)
    index = cache_index(update.positions.cpu(), prefix.keys)
    for side, added in zip(change, (update.keys, update.values), strict=True):
        if added is not None:
            side.scatter_(2, index, added.to(side).expand_as(index))
    return change.flatten()


def check_batch_independence(
    setup: RunSetup, learner: Learner, outcomes: Mapping[int, Outcome]
) -> str | None:
    """Return an error if texts get other losses one by one than in one batch, in reverse order."""
    learner.reset()
    model = fit_method(replace(setup, since=0), learner)
    examples = [*model.phase_one.examples("phase_1")]
    alone = score(model.backbone, examples, model.hook, 1).loss
    together = score(model.backbone, examples[::-1], model.hook, len(examples)).loss.flip(0)
    flagged = any(outcome.scores.batch_dependent for outcome in outcomes.values())
    if alone.allclose(together, atol=1e-4) and not flagged:
        return None
    fix = "pass what one text needs in the Update's `carry`"
    if setup.keep:
        fix = "treat each row of the batch on its own, with random draws that all rows share"
    return (
        "a text's loss changes with the texts read beside it; keep nothing in globals or on the "
        f"class, and {fix}"
    )
