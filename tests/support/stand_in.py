"""The CPU as a stand-in for a GPU's numbers, on any version of torch.

Work for the device "cpu:0" trains in bfloat16 wherever a GPU would, and its methods draw other
random numbers than on the CPU, as they would on a GPU. For the errors that a GPU raises, see
`simulated_device`.
"""

from contextlib import contextmanager, nullcontext
from functools import cache, partial
from operator import attrgetter
from unittest.mock import patch

from warm_pool import WarmPool

NAME = "cpu:0"

# CUDA's autocast computes these in float32, and the CPU's leaves them in the type of their input.
_IN_FLOAT32 = (
    *("softmax.int", "log_softmax.int", "logsumexp.default", "layer_norm.default"),
    *("sum.default", "sum.dim_IntList", "cumsum.default", "linalg_vector_norm.default"),
    *("exp.default", "log.default", "pow.Tensor_Scalar", "rsqrt.default", "softplus.default"),
)

_device = "cpu"  # of the work item that this worker has last received


@contextmanager
def standing_in():
    """Send all work to workers that know the stand-in, and yield its name as a device."""
    with patch("consolibench.execution.schedule.LocalPool", PoolWithTheStandIn):
        yield NAME
    PoolWithTheStandIn.shut_down()


class PoolWithTheStandIn(WarmPool):
    idle = []  # noqa: RUF012

    def do(self, item, on_progress, key=None):
        return super().do(_Announced(item), on_progress, key)


class _Announced:
    """Unpickles as `item`, and prepares the worker for the item's device."""

    def __init__(self, item):
        self._item = item

    def __reduce__(self):
        return _prepare, (self._item,)


def _prepare(item):
    global _device
    _device = item.device
    _install()
    return item


@cache  # which also keeps the library, and so its kernels
def _install():
    import torch

    from consolibench.core import devices
    from consolibench.execution.learners.local import LocalLearner

    def mixed_precision(_):
        return devices.in_bfloat16("cpu") if _device == NAME else nullcontext()

    def seed(learner, number, usual=LocalLearner.seed):
        usual(learner, number)
        if learner._device == NAME:
            torch.manual_seed(number + 1)

    def in_float32(op, first, *rest, **named):
        with torch.autocast("cpu", enabled=False):
            return op(first.float() if first.dtype == torch.bfloat16 else first, *rest, **named)

    devices.mixed_precision, LocalLearner.seed = mixed_precision, seed
    kernels = torch.library.Library("aten", "IMPL")
    for op in attrgetter(*_IN_FLOAT32)(torch.ops.aten):
        kernels.impl(op, partial(in_float32, op), "AutocastCPU")
    return kernels
