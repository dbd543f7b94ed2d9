"""Chooses and checks the torch device. A run on the CPU can be planned without loading torch."""

import logging
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from consolibench.core.errors import UsageError

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

AUTO = "auto"

_DEVICE_FILE = "device.txt"
_PROCESSORS = Path("/proc/cpuinfo")

# `is_available` is true even of a GPU that this build has no kernels for, so one is launched.
_TRY_GPU = """
import sys, torch
if torch.cuda.is_available():
    try:
        torch.ones(1, device="cuda").add(1).item()
    except Exception as error:
        sys.exit(str(error).strip().partition("\\n")[0])
    print(torch.cuda.get_device_name())
"""


def find_gpu() -> str | None:
    """Return the model of the CUDA GPU, or None if torch sees none.

    Raise a `UsageError` if torch sees one and cannot compute on it. The trial is in a new process,
    so that this one holds none of the GPU's memory.
    """
    if not shutil.which("nvidia-smi"):
        return None
    trial = subprocess.run([sys.executable, "-P", "-c", _TRY_GPU], capture_output=True, text=True)
    if trial.returncode:
        cause = trial.stderr.strip().rpartition("\n")[2].rstrip(".") or "it crashes"
        raise UsageError(
            f"torch cannot compute on this machine's GPU ({cause:.120}); check that the GPU is "
            "free, and install a build of torch for it from https://pytorch.org/get-started."
        )
    return trial.stdout.strip().rpartition("\n")[2] or None


@cache
def best_device() -> str:
    """Return "cuda" if there is a GPU that torch can compute on, and otherwise "cpu"."""
    try:
        return "cuda" if find_gpu() else "cpu"
    except UsageError as error:
        log.warning("Using the CPU, since %s", error)
        return "cpu"


def require_device(device: str) -> None:
    """Refuse a device on which torch cannot compute, before any work is spent."""
    if device in (AUTO, "cpu"):
        return
    import torch

    try:
        torch.ones(1, device=device).add(1).item()  # `zeros` alone would launch no kernel
    except (AssertionError, ImportError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise UsageError(
            f"torch cannot use the device {device!r} here ({cause:.80}); "
            "give --device auto, cpu, or one such as cuda:0."
        ) from error


@cache
def processor_features() -> frozenset[str]:
    """Return the words in which Linux describes the processor, such as `avx512f`."""
    return frozenset(_PROCESSORS.read_text().split() if _PROCESSORS.exists() else ())


def is_cuda(device: str) -> bool:
    """Return whether a device is `cuda` or `cuda:N`."""
    return device.partition(":")[0] == "cuda"


def device_name(device: str) -> str:
    """Return the name that a record gives a device. For a GPU, that is its model."""
    if not is_cuda(device):
        return device
    import torch

    return torch.cuda.get_device_name(device) if torch.cuda.is_available() else device


def note_device(folder: Path, device: str, *, cpu_in_bfloat16: bool = False) -> None:
    """Write into a new entry of the cache which device made it. Other devices may reuse it."""
    name = "cpu in bfloat16" if cpu_in_bfloat16 else device_name(device)
    (folder / _DEVICE_FILE).write_text(name)


def noted_devices(entries: Iterable[Path]) -> set[str]:
    """Return the names of the devices that made these entries of the cache, where they say."""
    notes = (entry / _DEVICE_FILE for entry in entries)
    return {note.read_text() for note in notes if note.exists()}


def mixed_precision(device: "torch.device") -> AbstractContextManager[object]:
    """Return a context that computes in bfloat16 on a GPU that has it, and else does nothing."""
    import torch

    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return in_bfloat16("cuda")
    return nullcontext()


def in_bfloat16(kind_of_device: str) -> AbstractContextManager[object]:
    """Return a context in which products and convolutions are computed in bfloat16."""
    import torch

    # In torch 2.9, a weight whose cast was cached under `no_grad` gets no gradient afterwards.
    return torch.autocast(kind_of_device, torch.bfloat16, cache_enabled=False)
