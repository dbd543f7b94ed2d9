"""Phase 2: fits the method once, and loads it from the cache for each task that scores it."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from consolibench.core import progress
from consolibench.core.devices import note_device
from consolibench.core.errors import MethodError
from consolibench.core.hashing import derive_seed, file_digest
from consolibench.family.cached_scores import build_with_cost
from consolibench.family.contract import Learner
from consolibench.language.cache.rewrites import Prefix, Update
from consolibench.language.cache.slots import Cache, Slots
from consolibench.language.model.backbone import Backbone
from consolibench.language.model.hooks import Compressing, Rewriting
from consolibench.language.model.passes import score
from consolibench.language.phases.method_loader import MethodLoader, require_all_saved
from consolibench.language.phases.phase_one import PhaseOne
from consolibench.language.plan import BACKBONE, RunSetup
from consolibench.records.record import Cost
from consolibench.records.store import HISTORY

_STATE = "method.safetensors"
_WEIGHTS = "backbone.safetensors"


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
    def hook(self) -> Rewriting | Compressing:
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
    layout = PhaseOne(setup.phase_one, setup.protocol).facts.layout
    method = MethodLoader(learner, layout, setup.protocol.device, setup.seed)

    def learn(folder: Path) -> None:
        _fit(setup, method, folder)
        if learner.call("_fits") and (setup.keep or learner.call("_rewrites")):
            model = _load_fit(setup, method, folder)
            require_all_saved(partial(_validation_loss, model), model.restart)
            method.import_anew()  # as in a job that finds the fit in the cache
        note_device(folder, setup.protocol.device)
        shutil.rmtree(setup.checkpoints, ignore_errors=True)

    carried = build_with_cost(setup.fit, learn, learner, setup.since)
    return replace(_load_fit(setup, method, setup.fit), carried=carried)


def _fit(setup: RunSetup, method: MethodLoader, folder: Path) -> None:
    """Call the method's `fit`, and save in `folder` what it has learned."""
    # Those from after `since` are this command's own, before Slurm queued it again.
    if setup.checkpoints.exists() and setup.checkpoints.stat().st_mtime < setup.since:
        shutil.rmtree(setup.checkpoints, ignore_errors=True)
    # Nothing that a container writes outlasts it, so it gets no checkpoints.
    checkpoints = None if setup.in_container else setup.checkpoints
    lesson = PhaseOne(setup.phase_one, setup.protocol).lesson(2, checkpoints, setup.keep)
    with progress.history() as reported:
        weights, state = method.fit(lesson)
    if weights is not None:
        if not setup.control:
            role = "control" if setup.keep is None else "reference"
            raise MethodError(
                f'fit returned weights, which only a {role} may; declare role = "{role}"'
            )
        save_file(weights, folder / _WEIGHTS)
    save_file(state, folder / _STATE)
    rows = [row for row in reported if row.keys() >= {"examples", "train_loss", "val_loss"}]
    (folder / HISTORY).write_text(json.dumps(rows))


def _load_fit(setup: RunSetup, method: MethodLoader, folder: Path) -> FittedMethod:
    """Load the method and the backbone as `_fit` saved them."""
    learner, parameters = method.learner, method.load(load_file(folder / _STATE))
    backbone = Backbone(setup.phase_one / BACKBONE, setup.protocol.dtype, setup.protocol.device)
    if has_weights := (folder / _WEIGHTS).exists():
        parameters += _replace_weights(backbone, folder / _WEIGHTS)
    history = json.loads((folder / HISTORY).read_bytes())
    # This can be trusted: a method that lies gets only what returning None would give it.
    rewrites = bool(learner.call("_rewrites"))
    has_drawn = has_weights or history or method.has_drawn

    def restart() -> None:
        method.import_anew()
        method.load(load_file(folder / _STATE))

    return FittedMethod(
        PhaseOne(setup.phase_one, setup.protocol),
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


def _validation_loss(model: FittedMethod) -> float:
    with progress.part(1, 1):
        example = model.phase_one.examples("validation")[0]
        return score(model.backbone, [example], model.hook, 1).loss.item()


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
