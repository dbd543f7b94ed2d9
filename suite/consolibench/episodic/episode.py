"""The calls of one episode. They may be made from either side of the proxy."""

import torch
from torch import Tensor

from consolibench.core.contract import Learner
from consolibench.core.errors import MethodError
from consolibench.episodic.contract import Context


def whole(learner: Learner, context: Context, xs: Tensor, ys: Tensor) -> tuple[Tensor, object]:
    """The predictions of an episode that runs to its end, and the method's diagnostics."""
    predictions = unfinished(learner, context, xs, ys)
    learner.call("end")
    return predictions, learner.call("diagnostics")


def unfinished(learner: Learner, context: Context, xs: Tensor, ys: Tensor) -> Tensor:
    """The predictions (seeds, steps, outputs). `ys` has only the steps that get feedback."""
    learner.call("begin", context)
    predictions, shape = [], (len(ys), ys.shape[-1])
    # Copies, because a view would lead back to the whole block, and so to its targets.
    for step, x in enumerate(xs.unbind(1)):
        prediction = as_tensor(learner.call("predict", x.clone()), "predict", device=x.device)
        if prediction.shape != shape:
            raise MethodError(
                f"predict returned the shape {tuple(prediction.shape)}, "
                f"not (seeds, outputs) = {shape}"
            )
        predictions.append(prediction)
        if step < ys.shape[1]:
            learner.call("observe", x.clone(), ys[:, step].clone())
    return torch.stack(predictions, 1)


def as_tensor(
    reply: object, function: str, *, keep_type: bool = False, device: torch.device | str = "cpu"
) -> Tensor:
    """The harness's own copy of what a function returned."""
    if not isinstance(reply, Tensor):
        raise MethodError(f"{function} returned {type(reply).__name__}, not a tensor")
    return reply.detach().to(device, reply.dtype if keep_type else torch.float32, copy=True)
