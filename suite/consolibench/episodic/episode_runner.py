"""Runs a method through blocks of episodes, and checks everything that it returns."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from consolibench.core.errors import MethodError
from consolibench.episodic.contract import Context
from consolibench.episodic.worlds import Block, World
from consolibench.family.contract import Learner

RETRIEVED = "retrieved"  # the diagnostic that says which episodes a memory retrieved
MAX_CODE = 4096  # units of a task code
MAX_DIAGNOSTICS = 32

_RUN_EPISODE = "consolibench.episodic.episode_runner:run_episode"


@dataclass(frozen=True)
class BlockResult:
    """What a method scored and reported in one block."""

    task: Tensor  # (seeds)
    accuracy: Tensor  # (seeds, trials)
    code: Tensor | None  # (seeds, units), at the block's end
    episodes: int
    diagnostics: dict[str, list[Tensor]]  # by name, for each episode that reported it


class EpisodeRunner:
    """Runs one method in one world. A seed that diverges is noted in `failures`; the rest go on.

    With `one_seed` the world has one seed, and the method's tensors lack the seed axis. It is taken
    off what the method gets and put on what it returns, so the results have it either way.
    """

    def __init__(self, learner: Learner, world: World, *, oracle: bool, one_seed: bool) -> None:
        self.learner, self.world, self._oracle, self._one_seed = learner, world, oracle, one_seed
        self.failures: dict[int, str] = {}  # the reason, by position on the seed axis
        self._seeds = len(world.seeds)
        self._code_shapes: set[tuple[int, ...] | None] = set()
        self._frozen_weights: list[Tensor] = []

    def run_block(self, block: Block, phase: str, *, ranked: bool = False) -> BlockResult:
        """Run every episode of a block to its end. `phase` names it in error messages.

        A `ranked` block is sent to the method step by step, so that it cannot see a target early.
        Other blocks are sent a whole episode at a time, which is faster across processes.
        """
        predictions, diagnostics = [], defaultdict(list)
        for episode in range(block.x.shape[1]):
            arguments = self._episode(block, episode)
            if ranked:
                reply = run_episode(self.learner, *arguments)
            else:
                reply = self.learner.delegate(_RUN_EPISODE, *arguments)
            shape = self._for_method(block.y[:, episode]).shape
            match reply:
                case (Tensor() as answers, reported) if answers.shape == shape:
                    predictions.append(self._from_method(answers.to("cpu", torch.float32)))
                case _:
                    raise MethodError("it sent something other than the predictions of an episode")
            for name, value in self._diagnostics(reported).items():
                diagnostics[name].append(value)
        for name, values in diagnostics.items():
            self._note_divergence(torch.cat(values, 1), f"the diagnostic {name}", phase)
        accuracy = self._accuracy(block, predictions, phase)
        return BlockResult(block.task, accuracy, self._code(phase), len(predictions), diagnostics)

    def probe(self, block: Block) -> Tensor:
        """Return the accuracy (seeds, 1) on an unfinished episode, and restore the method."""
        predictions = self._from_method(run_steps(self.learner, *self._episode(block, 0)))
        accuracy = self._accuracy(block, [predictions], "the probe")
        self.require_frozen()
        self.learner.restore()
        return accuracy

    def freeze(self) -> None:
        """Start a test, and keep a copy of the weights for `require_frozen`."""
        self.learner.call("freeze")
        self.learner.call("_enter_evaluation_mode")
        self._frozen_weights = self._weights()

    def require_frozen(self) -> None:
        """Fail the method if its weights are not what they were at `freeze`."""
        weights = self._weights()
        if len(weights) != len(self._frozen_weights) or not all(
            map(_same, weights, self._frozen_weights)
        ):
            raise MethodError(
                "its weights changed after freeze(); learn only while `not self.frozen`, "
                "and leave memories out of weights()"
            )

    def _episode(self, block: Block, episode: int) -> tuple[Context, Tensor, Tensor]:
        """Return an episode's context, its inputs, and the targets that the method may see."""
        given = block.task, block.x[:, episode], block.y[:, episode, : block.feedback]
        task, xs, ys = map(self._for_method, given)
        return Context(self.world.support, task.clone() if self._oracle else None), xs, ys

    def _for_method(self, tensor: Tensor) -> Tensor:
        return tensor[0] if self._one_seed else tensor

    def _from_method(self, tensor: Tensor) -> Tensor:
        return tensor[None] if self._one_seed else tensor

    def _accuracy(self, block: Block, episodes: list[Tensor], phase: str) -> Tensor:
        predictions = torch.stack(episodes, 1)
        self._note_divergence(predictions, "its predictions", phase)
        return self.world.accuracy(block, predictions).double()

    def _code(self, phase: str) -> Tensor | None:
        """Ask for the method's task code (seeds, units), and check it."""
        reply = self.learner.call("representation")
        code = None if reply is None else _copy_tensor(reply, "representation")
        self._code_shapes.add(None if code is None else tuple(code.shape))
        if len(self._code_shapes) > 1:
            raise MethodError("representation should return the same shape every time")
        if code is None:
            return None
        shape, code = tuple(code.shape), self._from_method(code)
        if code.ndim != 2 or len(code) != self._seeds or not 1 <= code.shape[1] <= MAX_CODE:
            wanted = "(units) = (" if self._one_seed else f"(seeds, units) = ({self._seeds}, "
            raise MethodError(
                f"representation returned the shape {shape}, not {wanted}1 to {MAX_CODE})"
            )
        self._note_divergence(code, "its representation", phase)
        return code

    def _diagnostics(self, reply: object) -> dict[str, Tensor]:
        """Check the method's diagnostics, and return each as (seeds, values)."""
        if not isinstance(reply, Mapping) or len(reply) > MAX_DIAGNOSTICS:
            raise MethodError(f"diagnostics should return a dict of at most {MAX_DIAGNOSTICS}")
        checked = {}
        for name, given in reply.items():
            is_number = self._one_seed and isinstance(given, int | float)
            own = _copy_tensor(
                torch.tensor(given) if is_number else given, f"diagnostics, for {name},"
            )
            axes = ["seeds", "look-ups"] if name == RETRIEVED else ["seeds"]
            value = self._from_method(own)
            if value.ndim != len(axes) or len(value) != self._seeds:
                wanted = ", ".join(axes[1:] if self._one_seed else axes)
                raise MethodError(
                    f"the diagnostic {name} has the shape {tuple(own.shape)}, not ({wanted})"
                )
            checked[str(name)] = value if name == RETRIEVED else value[:, None]
        return checked

    def _weights(self) -> list[Tensor]:
        reply = self.learner.call("weights")
        if not isinstance(reply, list | tuple):
            raise MethodError(f"weights returned {type(reply).__name__}, not a list of tensors")
        return [_copy_tensor(weight, "weights", keep_type=True) for weight in reply]

    def _note_divergence(self, values: Tensor, what: str, phase: str) -> None:
        """Fail the seeds whose `values` are not finite, and the whole job once all have failed."""
        for position in (~values.flatten(1).isfinite().all(1)).nonzero().flatten().tolist():
            self.failures.setdefault(position, f"it diverged in {phase}: NaN or infinity in {what}")
        if len(self.failures) == self._seeds:
            raise MethodError(self.failures[0])


def _same(now: Tensor, then: Tensor) -> bool:
    """Compare two tensors, counting the NaNs of a seed that has diverged as equal."""
    return now.shape == then.shape and bool(((now == then) | (now.isnan() & then.isnan())).all())


def run_episode(
    learner: Learner, context: Context, xs: Tensor, ys: Tensor
) -> tuple[Tensor, object]:
    """Run the steps of an episode and end it. Return the predictions and the diagnostics."""
    predictions = run_steps(learner, context, xs, ys)
    learner.call("end")
    return predictions, learner.call("diagnostics")


def run_steps(learner: Learner, context: Context, xs: Tensor, ys: Tensor) -> Tensor:
    """Begin an episode, and return the predictions (seeds, steps, outputs) of all its steps.

    `xs` is (seeds, steps, inputs). `ys` has the targets of only the first steps, which get
    feedback. For a method that is written for one seed, all three lack the seed axis.
    """
    learner.call("begin", context)
    predictions, shape = [], (*ys.shape[:-2], ys.shape[-1])
    # The method gets copies: through a view it could reach the whole block, and so its targets.
    for step, x in enumerate(xs.unbind(-2)):
        prediction = _copy_tensor(learner.call("predict", x.clone()), "predict", device=x.device)
        if prediction.shape != shape:
            axes = "(outputs)" if xs.ndim == 2 else "(seeds, outputs)"
            raise MethodError(
                f"predict returned the shape {tuple(prediction.shape)}, not {axes} = {shape}"
            )
        predictions.append(prediction)
        if step < ys.shape[-2]:
            learner.call("observe", x.clone(), ys.select(-2, step).clone())
    return torch.stack(predictions, -2)


def _copy_tensor(
    reply: object, function: str, *, keep_type: bool = False, device: torch.device | str = "cpu"
) -> Tensor:
    """Return a copy of the tensor that the method's `function` returned, by default in float32."""
    if not isinstance(reply, Tensor):
        raise MethodError(f"{function} returned {type(reply).__name__}, not a tensor")
    return reply.detach().to(device, reply.dtype if keep_type else torch.float32, copy=True)
