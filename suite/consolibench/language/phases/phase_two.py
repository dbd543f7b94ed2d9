"""Phase 2: fits the method once, and loads it from the cache for each task that scores it."""

import json
import math
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from consolibench.core import progress
from consolibench.core.devices import note_device
from consolibench.core.errors import MethodError
from consolibench.core.hashing import derive_seed, file_digest
from consolibench.family.cached_scores import build_with_cost
from consolibench.family.contract import Learner
from consolibench.language.cache.rewrites import Prefix, Update
from consolibench.language.cache.slots import Cache, Slots
from consolibench.language.model.backbone import Backbone
from consolibench.language.model.hooks import Compressing, Hook, Rewriting
from consolibench.language.model.passes import score
from consolibench.language.phases.method_loader import CHANGES, MethodLoader
from consolibench.language.phases.phase_one import PhaseOne
from consolibench.language.plan import BACKBONE, RunSetup
from consolibench.records.record import Cost
from consolibench.records.store import HISTORY

_STATE = "method.safetensors"
_WEIGHTS = "backbone.safetensors"
_ROUNDING = 1e-5  # of a loss
_NOT_SAVED = (
    "fit left what it learned on the class or in a global, which is not saved; make it an "
    "attribute of self in setup"
)
_NO_FILES = (
    "was written by an earlier call of the method, and nothing may pass between calls but the "
    "cache and its `carry`; if it is fixed data, make it outside of a run"
)


@dataclass(frozen=True)
class FittedMethod:
    """A method after `fit`, with the backbone that it is scored on."""

    phase_one: PhaseOne
    backbone: Backbone
    learner: Learner
    # Imports and loads the method anew, so that nothing is left of its earlier calls.
    restart: Callable[[], None]
    seed: int
    history: list[dict[str, float]]
    carried: Cost  # the cost of fitting, if an earlier job did it
    keep: float | None  # the budget, if its hook is `compress`
    rewrites: bool  # whether the method overrides `rewrite`
    is_plain: bool  # whether it is just the backbone of phase 1, and so the same in every seed
    parameters: int  # how many numbers it has learned, those of the backbone included
    # If nothing has been drawn on the way to it, a hash of what it has learned.
    undrawn_state: str | None

    @property
    def hook(self) -> Hook:
        """What a pass calls at the end of each step."""
        if self.keep is None:
            return Rewriting(self.rewrite, self.rewrite_batch)
        return Compressing.on(self.backbone, self.compress, self.keep)

    def rewrite(self, prefix: Prefix) -> Update | None:
        """Call the method's `rewrite`, and then restore the method.

        Texts take turns in a batch, so nothing of one call may reach the next.
        """
        if not self.rewrites:
            return None
        self.learner.seed(derive_seed(self.seed, "rewrite", str(prefix.tokens.tolist())))
        update: Update | None = self._call("rewrite", prefix)
        return update

    def rewrite_batch(self, batch: Prefix) -> Update | None:
        """Return the updates of a batch of texts, if the method can make them in one call."""
        if not self.rewrites:
            return Update(torch.zeros(*batch.keys.shape[:2], 0, dtype=torch.int64))
        update: Update | None = self._call("_rewrite_batch", batch)
        return update

    def compress(self, cache: Cache, slots: int) -> Slots:
        """Call the method's `compress`, and then restore the method."""
        self.seed_for(cache)
        kept: Slots = self._call("compress", cache, slots)
        return kept

    def seed_for(self, cache: Cache) -> None:
        """Seed the method's draws by the place in the text.

        A seed that followed from the tokens, as for `rewrite`, would tell it of evicted ones.
        """
        self.learner.seed(derive_seed(self.seed, "compress", str(cache.start)))

    def _call(self, name: str, *arguments: object) -> Any:
        result = self.learner.call(name, *arguments)
        self.learner.restore()
        return result


def fit_method(setup: RunSetup, learner: Learner) -> FittedMethod:
    """Fit the method unless the cache has the result. Either way, load it from what was saved."""
    method = MethodLoader(setup, learner)

    def learn(folder: Path) -> None:
        _fit(method, folder)
        if learner.call("_fits") and (setup.keep or learner.call("_rewrites")):
            _require_all_saved(_load_fit(method, folder))
            method.import_anew()  # as in a job that finds the fit in the cache
        note_device(folder, setup.protocol.device)
        shutil.rmtree(setup.checkpoints, ignore_errors=True)

    carried = build_with_cost(setup.fit, learn, learner, setup.since)
    return replace(_load_fit(method, setup.fit), carried=carried)


def _fit(method: MethodLoader, folder: Path) -> None:
    """Call the method's `fit`, and save in `folder` what it has learned."""
    setup, learner = method.setup, method.learner
    # Those from after `since` are this command's own, before Slurm queued it again.
    if setup.checkpoints.exists() and setup.checkpoints.stat().st_mtime < setup.since:
        shutil.rmtree(setup.checkpoints, ignore_errors=True)
    method.set_up()
    before = learner.call("_fingerprints")
    # Nothing that a container writes outlasts it, so it gets no checkpoints.
    checkpoints = None if setup.in_container else setup.checkpoints
    with progress.history() as reported:
        weights = learner.call("fit", method.phase_one.lesson(2, checkpoints, setup.keep))
    if weights is not None:
        if not setup.control:
            role = "control" if setup.keep is None else "reference"
            raise MethodError(
                f'fit returned weights, which only a {role} may; declare role = "{role}"'
            )
        save_file(_checked_tensors(weights, "fit"), folder / _WEIGHTS)
    state = _checked_tensors(learner.call("state"), "state")
    state[CHANGES] = learner.call("_changes_since", before, list(state))
    save_file(state, folder / _STATE)
    rows = [row for row in reported if row.keys() >= {"examples", "train_loss", "val_loss"}]
    (folder / HISTORY).write_text(json.dumps(rows))


def _load_fit(method: MethodLoader, folder: Path) -> FittedMethod:
    """Load the method and the backbone as `_fit` saved them."""
    setup, learner = method.setup, method.learner
    learner.guard_files(_NO_FILES)
    parameters = method.load(folder / _STATE)
    backbone = Backbone(setup.phase_one / BACKBONE, setup.protocol.dtype, setup.protocol.device)
    if has_weights := (folder / _WEIGHTS).exists():
        parameters += _replace_weights(backbone, folder / _WEIGHTS)
    history = json.loads((folder / HISTORY).read_bytes())
    # This can be trusted: a method that lies gets only what returning None would give it.
    rewrites = bool(learner.call("_rewrites"))
    has_drawn = has_weights or history or method.has_drawn

    def restart() -> None:
        method.import_anew()
        method.load(folder / _STATE)

    return FittedMethod(
        method.phase_one,
        backbone,
        learner,
        restart,
        setup.seed,
        history,
        carried=Cost(),
        keep=setup.keep,
        rewrites=rewrites,
        is_plain=not (rewrites or has_weights or history or setup.keep),
        parameters=parameters,
        undrawn_state=None if has_drawn else file_digest(folder / _STATE),
    )


def _require_all_saved(model: FittedMethod) -> None:
    """Fail if the method, which has just been fitted, acts otherwise once it is imported anew."""
    examples = [model.phase_one.examples("validation")[0]]

    def loss() -> float:
        with progress.part(1, 1):
            return score(model.backbone, examples, model.hook, 1).loss.item()

    def loss_after_a_restart() -> float:
        model.restart()
        try:
            return loss()
        except MethodError as error:
            raise MethodError(f"{_NOT_SAVED} (without it, {error})") from error

    agree = partial(math.isclose, rel_tol=_ROUNDING)
    fitted, restarted = loss(), loss_after_a_restart()
    # A method that draws from a generator of its own may never give the same loss twice.
    if not agree(fitted, restarted) and agree(restarted, loss_after_a_restart()):
        raise MethodError(_NOT_SAVED)


@torch.no_grad()
def _replace_weights(backbone: Backbone, path: Path) -> int:
    """Copy the weights that `fit` returned into the backbone, and return how many there are."""
    current, count = backbone.model.state_dict(), 0
    with safe_open(path, "pt") as file:
        for name in file.offset_keys():
            weight = file.get_tensor(name)
            if name not in current or weight.shape != current[name].shape:
                raise MethodError(
                    f"fit returned {name} of the shape {tuple(weight.shape)}, "
                    "and the backbone has no such weight"
                )
            current[name].copy_(weight)
            count += weight.numel()
    return count


def _checked_tensors(returned: object, source: str) -> dict[str, Tensor]:
    """Check that the method's function `source` returned tensors by name, and copy them to save."""
    if not (
        isinstance(returned, Mapping) and all(isinstance(v, Tensor) for v in returned.values())
    ):
        raise MethodError(f"{source} should return tensors by name, not {type(returned).__name__}")
    for name, tensor in returned.items():
        if tensor.isnan().any():
            raise MethodError(f"{source} returned NaN in {name}")
    return {
        str(name): tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in returned.items()
    }
