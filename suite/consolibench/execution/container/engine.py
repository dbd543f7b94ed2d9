"""Finds the container engine, and runs its short commands."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from typing import Any

from consolibench.core.errors import UsageError

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Engine:
    """Docker or Podman. A `docker` may be Podman under another name."""

    program: str
    is_podman: bool
    passes_pipes: bool = False  # whether it can hand a container our own pipes

    def ask(self, *arguments: str) -> str | None:
        """Run a short command of the engine. Return its output, or None if it fails or hangs."""
        try:
            return subprocess.check_output(
                [self.program, *arguments],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                text=True,
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
            ).strip()
        except subprocess.SubprocessError:
            return None

    def removal(self, container: str) -> list[str]:
        """Return the arguments that kill a container at once, and delete it."""
        return ["rm", "--force", *(["--time=0"] if self.is_podman else []), container]


def find_engine() -> Engine:
    """Return the engine in `BENCH_ENGINE`, or else the first that answers and can set limits."""
    chosen, faults = os.environ.get("BENCH_ENGINE"), []
    for name in [chosen] if chosen else ["podman", "docker"]:
        if not (program := shutil.which(name)):
            faults.append(f"{name} is not installed")
        elif (info := _info(program)) is None:
            faults.append(f"`{name} info` fails")
        elif not _can_limit(info):
            faults.append(f"{name} cannot limit memory and processes here, which needs cgroup v2")
        else:
            is_local_podman = "host" in info and not info["host"].get("serviceIsRemote")
            return Engine(program, is_podman="host" in info, passes_pipes=is_local_podman)
    raise UsageError(
        f"No container engine answers ({', and '.join(faults)}); install Podman "
        "(`apt install podman`, `brew install podman`) or Docker, and start it. "
        "`bench run` needs none if you drop --container."
    )


def _info(program: str) -> dict[str, Any] | None:
    answer = Engine(program, is_podman=False).ask("info", "--format", "{{json .}}")
    try:
        info: dict[str, Any] = json.loads(answer or "")
    except ValueError:
        return None
    return None if info.get("ServerErrors") else info  # Docker's client, with no daemon


def _can_limit(info: dict[str, Any]) -> bool:
    """Return whether the engine can enforce limits. One that cannot would only warn, and go on."""
    if "host" in info:
        return {"memory", "pids"} <= set(info["host"].get("cgroupControllers") or ())
    return bool(info.get("MemoryLimit") and info.get("PidsLimit"))
