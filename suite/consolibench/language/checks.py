"""Tests whether a method treats each text on its own, after every run and for `bench check`."""

import logging
import math
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from consolibench.core import progress
from consolibench.core.errors import MethodError
from consolibench.family.contract import Learner
from consolibench.family.differences import is_consistent
from consolibench.family.plan import Outcome
from consolibench.language.cache.rewrites import Prefix, Update, checked_update
from consolibench.language.cache.slots import Cache, Slots, checked_slots
from consolibench.language.documents.harness import check_independence
from consolibench.language.documents.plan import SleepSetup
from consolibench.language.model.backbone import Example
from consolibench.language.model.hooks import Compressing, Rewriting
from consolibench.language.model.passes import score
from consolibench.language.phases.phase_two import FittedMethod, fit_method
from consolibench.language.plan import RunSetup

log = logging.getLogger(__name__)

_TEXTS, _CANDIDATES = 3, 16  # the shortest of so many are read
_STEPS = 16  # of each text, at most; they are spread over all of it
# By the backbone's type, the share of a result's norm that is put down to rounding.
_TOLERANCE = {"float32": 1e-4, "bfloat16": 2e-2}


class _Call(NamedTuple):
    """One call of the method's hook. Its results are flattened to vectors of one length."""

    result: Tensor
    repeat: Callable[[], Tensor]


@torch.no_grad()
def is_batch_dependent(model: FittedMethod) -> bool:
    """Return whether the hook's result for a text depends on anything but that text's argument.

    A few short texts are read. Then the method is imported anew, and gets the same arguments again
    from the last to the first, so that no call finds what an earlier step has left: not on the
    class, in a global, in a closure or in a file. `compress` also gets another text beside each.
    The backbone's own rounding plays no part.

    The method has just been scored without an error, so one that it raises here is a dependence.
    """
    if not (model.rewrites or model.keep):
        return False
    tolerance = _TOLERANCE[model.phase_one.protocol.dtype]

    def agree(ones: list[Tensor], others: list[Tensor]) -> bool:
        pairs = zip(ones, others, strict=True)
        return all(one.dist(other) <= tolerance * one.norm() for one, other in pairs)

    def backwards(calls: list[_Call]) -> list[Tensor]:
        model.restart()
        return [call.repeat() for call in reversed(calls)][::-1]

    def difference(_: int) -> Tensor | None:
        calls = _read_short_texts(model)
        first, again = [call.result for call in calls], backwards(calls)
        return None if agree(first, again) else torch.cat(first) - torch.cat(again)

    try:
        calls = _read_short_texts(model)
        if agree([call.result for call in calls], again := backwards(calls)):
            return False
        # Only if the method does not repeat itself can the difference be chance.
        return agree(again, backwards(calls)) or is_consistent(difference)
    except MethodError as error:
        log.warning("The method gets no rank: with its calls in another order, %s.", error)
        return True


def _read_short_texts(model: FittedMethod) -> list[_Call]:
    """Read a few short texts, one by one, and return calls of the hook from all parts of each."""
    examples = chain(*map(model.phase_one.examples, ("validation", "scored")))
    shortest = sorted(islice(examples, _CANDIDATES), key=lambda example: len(example.tokens))
    return [call for example in shortest[:_TEXTS] for call in _read(model, example)]


def _read(model: FittedMethod, example: Example) -> list[_Call]:
    """Read one text, and return the calls at up to `_STEPS` of its steps."""
    calls: list[_Call] = []

    def rewrite(prefix: Prefix) -> Update | None:
        if prefix.start not in starts:
            return model.rewrite(prefix)
        update = model.rewrite(deepcopy(prefix))

        def repeat() -> Tensor:
            return _flat_update(model.rewrite(deepcopy(prefix)), prefix)

        calls.append(_Call(_flat_update(update, prefix), repeat))
        return update

    def compress(cache: Cache, slots: int) -> Slots:
        kept = _kept_beside_another(model, cache, slots, altered=False)

        def repeat() -> Tensor:
            return _flat_slots(_kept_beside_another(model, cache, slots, altered=True), slots)

        if cache.start in starts:
            calls.append(_Call(_flat_slots(kept, slots), repeat))
        return kept

    backbone = model.backbone
    hook = Compressing.on(backbone, compress, model.keep) if model.keep else Rewriting(rewrite)
    steps = backbone.steps(example.tokens[:-1].tolist(), hook.longest_step)
    *all_starts, _, _ = accumulate(map(len, steps), initial=0)  # no call follows the last step
    starts = set(all_starts[:: -max(1, math.ceil(len(all_starts) / _STEPS))])
    with progress.part(1, 1):
        score(backbone, [example], hook, 1)
    return calls


def _kept_beside_another(model: FittedMethod, cache: Cache, slots: int, *, altered: bool) -> Slots:
    """Return what the method keeps of a text, when it is the first of a batch of two.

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
    return Slots(kept.keys[:1], kept.values[:1], kept.positions[:1], kept.carry[:1])


def _flat_slots(kept: Slots, slots: int) -> Tensor:
    """Return the keys, values and carry of one text as a vector, padded to so many `slots`."""
    assert kept.carry is not None
    held = torch.cat([kept.keys[0], kept.values[0], kept.carry[0]], -1).cpu()
    return pad(held, (0, 0, 0, slots - held.shape[2])).flatten()


def _flat_update(returned: Update | None, prefix: Prefix) -> Tensor:
    """Return all that an update adds to the keys and the values of a prefix, as one vector."""
    update = checked_update(returned, prefix.keys)
    change, (_, heads, _, size) = torch.zeros(2, *prefix.keys.shape), prefix.keys.shape
    index = update.positions.cpu()[:, None, :, None].expand(-1, heads, -1, size)
    for side, added in zip(change, (update.keys, update.values), strict=True):
        if added is not None:
            side.scatter_(2, index, added.to(side).expand_as(index))
    return change.flatten()


def check_batch_independence(
    setup: RunSetup | SleepSetup, learner: Learner, outcomes: Mapping[int, Outcome]
) -> str | None:
    """Return an error if texts get other losses one by one than in one batch, in reverse order."""
    if isinstance(setup, SleepSetup):
        return check_independence(outcomes)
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
        "a text's loss changes with the texts read beside it; keep nothing in globals, in files "
        f"or on the class, and {fix}"
    )
