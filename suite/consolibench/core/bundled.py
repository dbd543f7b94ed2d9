"""The folders that ship inside the package, wherever it is installed."""

import os
from importlib import import_module
from pathlib import Path
from typing import Literal


def bundled(name: Literal["tasks", "baselines", "submissions", "results"]) -> Path:
    """The folder of that name: at the top of a clone, or inside an installed package."""
    return Path(import_module(f"consolibench.{name}").__path__[0])


def here_and_bundled(name: Literal["submissions", "results"]) -> list[Path]:
    """The working folder's, which commands write to, and the package's. In a clone they are one."""
    theirs = os.environ.get("BENCH_RESULTS") if name == "results" else None
    return list(dict.fromkeys([Path(name).resolve(), Path(theirs or bundled(name)).resolve()]))
