"""Says how many jobs fit in RAM or on the GPU, and explains when the GPU runs out."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from consolibench.core.devices import is_cuda, require_device
from consolibench.core.errors import MethodError, UsageError
from consolibench.core.free_memory import free_memory
from consolibench.language.model.footprint import GIB, least_memory
from consolibench.language.plan import RunSetup


def jobs_that_fit(setup: RunSetup) -> int:
    """Return how many such jobs can run at once, or raise a `UsageError` if none can."""
    need = partial(least_memory, setup.pretrained, setup.protocol)
    job = need(trains_it=setup.control and bool(setup.since or not setup.fit.exists()))
    needed = job if setup.phase_one.exists() else need(trains_it=True)
    return how_many_fit(setup.pretrained.name, setup.protocol.device, job, needed)


def how_many_fit(model: str, device: str, job: int, needed: int) -> int:
    """Return how many jobs of so many bytes fit, if the most that is `needed` at once does.

    A GPU runs one at a time.
    """
    on_gpu = is_cuda(device)
    if needed > (free := _free_bytes(device)):
        raise UsageError(
            f"{model} needs about {needed / GIB:.0f} GiB of "
            f"{'GPU ' if on_gpu else ''}memory, and {free / GIB:.1f} are free; use a larger "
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


def _free_bytes(device: str) -> int:
    """Return the free memory of a GPU, or for any other device the free RAM."""
    if not is_cuda(device):
        return free_memory()
    import torch

    if not torch.cuda.is_available():
        raise UsageError(
            "This protocol needs a CUDA GPU, and torch finds none; use --protocol standard."
        )
    require_device(device)
    return torch.cuda.mem_get_info(device)[0]
