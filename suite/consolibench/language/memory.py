"""How many language jobs fit this machine."""

from collections.abc import Iterator
from contextlib import contextmanager

from consolibench.core.devices import is_cuda
from consolibench.core.errors import MethodError, UsageError
from consolibench.language.plan import RunSetup

_GIB = 1 << 30
# The libraries, the activations, the caches and the method; on a GPU, at the paper's sizes.
_OVERHEAD, _OVERHEAD_ON_A_GPU = 2 * _GIB, 12 * _GIB
_BYTES = {"float32": 4, "bfloat16": 2}
_TRAINING_COPIES = 4  # the weights, their gradients and Adam's two moments


def jobs_that_fit(setup: RunSetup) -> int:
    """At least one, or an error with the fix. A GPU does one at a time."""
    weights = setup.origin.parameters * _BYTES[setup.protocol.dtype]
    on_gpu = is_cuda(setup.protocol.device)
    overhead = _OVERHEAD_ON_A_GPU if on_gpu else _OVERHEAD
    frozen, training = (n * weights + overhead for n in (1, _TRAINING_COPIES))
    job = training if setup.control and (setup.since or not setup.fit.exists()) else frozen
    needed = job if setup.phase_one.exists() else training
    free = _on_the_gpu(setup.protocol.device) if on_gpu else _in_main_memory()
    if needed > free:
        raise UsageError(
            f"{setup.origin.name} needs about {needed / _GIB:.0f} GiB of "
            f"{'GPU ' if on_gpu else ''}memory, and {free / _GIB:.1f} are free; use a larger "
            "machine, or a smaller model with --set task.backbone=NAME."
        )
    return 1 if on_gpu else free // job


@contextmanager
def naming_a_full_gpu() -> Iterator[None]:
    """Give the fix if the GPU fills up after all, under the harness or under the method."""
    import torch

    try:
        yield
    except (torch.OutOfMemoryError, MethodError) as error:
        if not any(isinstance(e, torch.OutOfMemoryError) for e in (error, error.__cause__)):
            raise
        raise UsageError(
            "the GPU ran out of memory; lower batch or max_tokens in the task file's protocol."
        ) from error


def _in_main_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def _on_the_gpu(device: str) -> int:
    import torch

    if not torch.cuda.is_available():
        raise UsageError(
            "This protocol needs a CUDA GPU, and torch finds none; use --protocol standard."
        )
    return torch.cuda.mem_get_info(device)[0]
