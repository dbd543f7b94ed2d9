"""The checks of `bench doctor`, which tell whether this machine can do a run."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from consolibench.catalogue import lookup
from consolibench.core.devices import find_gpu
from consolibench.core.errors import UsageError
from consolibench.core.wording import counted
from consolibench.core.workspace import Workspace
from consolibench.execution.container.engine import find_engine
from consolibench.execution.pool import available_cores
from consolibench.execution.tracking import Mirror
from consolibench.family.registry import load_family
from consolibench.records.store import RunStore

_TRY_TORCH = """
import torch, torchvision
print(f"{torch.__version__}, with torchvision {torchvision.__version__}")
"""


class CheckResult(NamedTuple):
    """What one check found. If it is not `ok`, the detail says how to fix it."""

    subject: str
    ok: bool
    detail: str


def examine(workspace: Workspace) -> Iterator[CheckResult]:
    """Yield the result of each check. None of them downloads, decodes or trains anything."""
    checks: dict[str, Callable[[], str]] = {
        "machine": _machine,
        "torch": _torch,
        "gpu": _gpu,
        "cache": partial(_folder, workspace.cache, workspace.require_cache),
        "runs": partial(_folder, workspace.out, workspace.require_out),
        "tracking": partial(_tracking, Mirror(RunStore(workspace.out))),
        "container": _engine,
    }
    for task in map(lookup.bundled_task, lookup.task_files()):
        checks[task.name] = partial(load_family(task.family).data_status, task, workspace)
    for subject, check in checks.items():
        try:
            yield CheckResult(subject, True, check())
        except UsageError as error:
            yield CheckResult(subject, False, str(error))


def _machine() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"consolibench {metadata.version('consolibench')}, Python {platform.python_version()}, "
        f"{available_cores()} cores, {memory:.0f} GiB"
    )


def _torch() -> str:
    # Load it in a new process, as a worker would.
    trial = subprocess.run([sys.executable, "-P", "-c", _TRY_TORCH], capture_output=True, text=True)
    if trial.returncode:
        cause = trial.stderr.strip().rpartition("\n")[2]
        raise UsageError(f"It does not load ({cause}); install a matching torch and torchvision.")
    return trial.stdout.strip()


def _gpu() -> str:
    if model := find_gpu():
        return f"{model}, which --device auto takes"
    return "torch sees no CUDA GPU, so --device auto takes the CPU"


def _folder(path: Path, require: Callable[[], None]) -> str:
    require()
    return f"{path}, {shutil.disk_usage(path).free / 2**30:.0f} GiB free"


def _tracking(mirror: Mirror) -> str:
    try:
        version = metadata.version("mlflow")
    except metadata.PackageNotFoundError as error:
        raise UsageError("MLflow is not installed; install it, or pass --no-track.") from error
    store = mirror.database or "the store in MLFLOW_TRACKING_URI"
    return f"MLflow {version}, {store}, {counted(len(mirror.unsent()), 'run')} not mirrored yet"


def _engine() -> str:
    try:
        return find_engine().program
    except UsageError as error:
        return f"Only --container and `bench verify` need one. {error}"
