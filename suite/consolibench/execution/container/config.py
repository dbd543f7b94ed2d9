"""What a method's container may use, and the command that starts it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from consolibench.core.errors import UsageError
from consolibench.execution.container.engine import Engine

MAX_PROCESSES = 256
LABEL = "consolibench"  # whose value is the folder that `bench` runs in
REUSE_SECONDS = 600  # a container that is older gets no further job

# Both engines would pass these variables to the container, and they may hold a password.
_PROXIES = [f"{kind}_proxy" for kind in ("http", "https", "ftp", "all", "no")]

# An engine relays stdin and stdout through two processes of its own, which is slow for the
# gigabytes of a language model's caches. These scripts take both past it, as descriptors 3 and 4.
_AS_DESCRIPTORS = ("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh")
_AS_STREAMS = ("sh", "-c", 'exec "$@" <&3 >&4 3<&- 4>&-', "sh")


@dataclass(frozen=True)
class Limits:
    """Memory and time limits of one container."""

    memory_gib: float = 8
    minutes: float = 120

    def __post_init__(self) -> None:
        if not 0.25 <= self.memory_gib <= 1 << 16:
            raise UsageError(f"--memory should be from 0.25 to 65,536 GiB, not {self.memory_gib}.")
        if not 0 < self.minutes <= 1e6:
            raise UsageError(f"--time-limit should be above 0 and at most 1e6, not {self.minutes}.")

    @property
    def memory_bytes(self) -> int:
        """The memory limit in bytes. The container's files in /tmp count toward it."""
        return int(self.memory_gib * 2**30)


@dataclass(frozen=True)
class ContainerConfig:
    """The engine, image and limits of the container that a method runs in."""

    engine: Engine
    image: str  # its digest
    limits: Limits
    gpu: bool = False

    def command(
        self, name: str, program: Sequence[str], shared_folders: Sequence[Path]
    ) -> list[str]:
        """Return the command that runs `program` in a new container called `name`.

        Of this machine's files, the container sees only `shared_folders`, and cannot write to them.
        """
        limits = self.limits
        if with_colon := [path for path in shared_folders if ":" in str(path)]:
            raise UsageError(
                f"{with_colon[0]} has a colon in it; set BENCH_CACHE to a plainer path."
            )
        options = [
            "--rm",
            f"--name={name}",
            f"--label={LABEL}={Path.cwd()}",
            "--pull=never",
            "--log-driver=none",  # any other would copy every reply to the disk
            "--network=none",
            "--read-only",
            "--tmpfs=/tmp:rw,exec,nosuid,nodev,mode=1777",
            "--user=65534:65534",
            "--cap-drop=ALL",
            "--security-opt=no-new-privileges",
            f"--memory={limits.memory_bytes}",
            f"--memory-swap={limits.memory_bytes}",
            f"--pids-limit={MAX_PROCESSES}",
            *(f"--env={spelt}=" for proxy in _PROXIES for spelt in (proxy, proxy.upper())),
            *(f"--volume={path}:{path}:ro,z" for path in shared_folders),
        ]
        if self.engine.is_podman:
            # Podman's own time limit still applies if all of our processes have been killed.
            seconds = REUSE_SECONDS + math.ceil(60 * limits.minutes) + 60
            options += ["--read-only-tmpfs=false", f"--timeout={seconds}"]
        if self.gpu:
            options += ["--device=nvidia.com/gpu=all" if self.engine.is_podman else "--gpus=all"]
            # With these as they are here, cuda:0 is the same GPU on both sides.
            options += ["--env=CUDA_VISIBLE_DEVICES", "--env=CUDA_DEVICE_ORDER"]
        run = [self.engine.program, "run", *options]
        if self.engine.passes_pipes:
            return [*_AS_DESCRIPTORS, *run, "--preserve-fds=2", self.image, *_AS_STREAMS, *program]
        return [*run, "--interactive", self.image, *program]
