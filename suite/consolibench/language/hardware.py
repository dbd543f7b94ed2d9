"""Estimates how many jobs fit in RAM or on the GPU, and explains when the GPU runs out."""

from collections.abc import Iterator
from contextlib import contextmanager

from consolibench.core.devices import is_cuda, require_device
from consolibench.core.errors import MethodError, UsageError
from consolibench.language.plan import RunSetup

_GIB = 1 << 30
_OVERHEAD = 2 * _GIB  # in RAM: for the libraries, activations, caches and method
_CUDA_CONTEXT = _GIB
# On a GPU: the activations, caches and method at the paper's sizes, and its backbone's parameters.
_WORKING_MEMORY, _AT_PARAMETERS = 11 * _GIB, 8e9
_BYTES = {"float32": 4, "bfloat16": 2}
_TRAINING_COPIES = 4  # the weights, their gradients and Adam's two moments


def jobs_that_fit(setup: RunSetup) -> int:
    """Return how many such jobs can run at once, or raise a `UsageError` if none can.

    A GPU runs one at a time.
    """
    weights = setup.pretrained.parameters * _BYTES[setup.protocol.dtype]
    on_gpu = is_cuda(setup.protocol.device)
    overhead = _overhead_on_a_gpu(setup.pretrained.parameters) if on_gpu else _OVERHEAD
    frozen, training = (n * weights + overhead for n in (1, _TRAINING_COPIES))
    job = training if setup.control and (setup.since or not setup.fit.exists()) else frozen
    needed = job if setup.phase_one.exists() else training
    if needed > (free := _free_bytes(setup.protocol.device)):
        raise UsageError(
            f"{setup.pretrained.name} needs about {needed / _GIB:.0f} GiB of "
            f"{'GPU ' if on_gpu else ''}memory, and {free / _GIB:.1f} are free; use a larger "
            "machine, or a smaller model with --set task.backbone=NAME."
        )
    return 1 if on_gpu else free // job


@contextmanager
def explain_full_gpu() -> Iterator[None]:
    """Turn a GPU's out-of-memory error, in the harness or the method, into advice on the fix."""
    import torch

    try:
        yield
    except (torch.OutOfMemoryError, MethodError) as error:
        if not any(isinstance(e, torch.OutOfMemoryError) for e in (error, error.__cause__)):
            raise
        raise UsageError(
            "the GPU ran out of memory; lower batch or max_tokens in the task file's protocol."
        ) from error


def _overhead_on_a_gpu(parameters: int) -> int:
    """Estimate the bytes that a job needs beside the backbone's weights.

    Activations and caches grow as depth × width, and parameters as depth × width². Models grow in
    both about alike, which gives the power of 2/3.
    """
    return _CUDA_CONTEXT + int(_WORKING_MEMORY * (parameters / _AT_PARAMETERS) ** (2 / 3))


def _free_bytes(device: str) -> int:
    """Return the free memory of a GPU, or for any other device the free RAM."""
    if not is_cuda(device):
        import psutil

        return int(psutil.virtual_memory().available)
    import torch

    if not torch.cuda.is_available():
        raise UsageError(
            "This protocol needs a CUDA GPU, and torch finds none; use --protocol standard."
        )
    require_device(device)
    return torch.cuda.mem_get_info(device)[0]
