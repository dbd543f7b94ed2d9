"""Builds the image that a method runs in, on first use."""

import logging
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from consolibench.core.errors import UsageError, printable
from consolibench.core.hashing import digest
from consolibench.core.workspace import bundled
from consolibench.execution.container.engine import Engine

log = logging.getLogger(__name__)

LIBRARIES = ("torch", "numpy", "pydantic", "safetensors")

_NAME = "localhost/consolibench-method"
_TORCH_INDEX = "--index-url https://download.pytorch.org/whl/"
# A method's container needs none of these folders of the package. Some are there only in a wheel.
_LEFT_OUT = {"baselines", "board", "cli", "results", "submissions", "submitting", "tasks"}


def prepare_image(
    engine: Engine, libraries: Sequence[str], requirements: Sequence[str], *, gpu: bool, logs: Path
) -> str:
    """Return the digest of an image with a family's `libraries` and a submission's `requirements`.

    The image is built if it does not exist, and the build's output goes to a file in `logs`.
    """
    base = os.environ.get("BENCH_BASE_IMAGE") or "python:{}.{}-slim".format(*sys.version_info)
    wheels = _wheels_folder()
    context = {
        "Dockerfile": Path(__file__).with_name("Dockerfile").read_text(),
        **_requirement_files(libraries, requirements, wheels, gpu=gpu),
        **_package_files(),
    }
    key = digest([base, context, sorted(p.name for p in wheels.iterdir()) if wheels else None])
    tag = f"{_NAME}:{key}"
    inspection = "image", "inspect", "--format", "{{.Id}}", tag
    if not (found := engine.ask(*inspection)):
        if not engine.is_podman and engine.ask("buildx", "version") is None:
            raise UsageError(
                "Docker needs its buildx plugin to build the image; install docker-buildx (or "
                "docker-buildx-plugin), or use Podman."
            )
        log.info("Building the image %s. The first takes a few minutes.", tag)
        output = logs / f"{key}.log"
        if cause := _build(engine, tag, base, context, wheels, output):
            card = "the card's requirements and " if requirements else ""
            raise UsageError(
                f"The image does not build ({printable(cause):.200}); check {card}the connection, "
                f"and see {output}."
            )
        found = str(engine.ask(*inspection))
    return f"sha256:{found.removeprefix('sha256:')}"


def _wheels_folder() -> Path | None:
    if not (folder := os.environ.get("BENCH_WHEELS")):
        return None
    if not Path(folder).is_dir():
        raise UsageError(f"BENCH_WHEELS names {folder}, which is no folder; correct or unset it.")
    return Path(folder).resolve()


def _requirement_files(
    libraries: Sequence[str], requirements: Sequence[str], wheels: Path | None, *, gpu: bool
) -> dict[str, str]:
    """Return the Dockerfile's requirement files, by name.

    They pin the versions that are installed here, so that the numbers agree. With a folder of
    `wheels`, they take whichever versions it holds.
    """
    torch, *others = (
        name if wheels else f"{name}=={metadata.version(name).partition('+')[0]}"
        for name in (*LIBRARIES, *libraries)
    )
    source = ["--no-index", "--find-links /wheels"] if wheels else []
    files = {
        "torch.txt": [*(source or _torch_index(gpu=gpu)), torch],
        "libraries.txt": [*source, *others],
        "card.txt": [*source, torch, *others, *requirements],  # a card cannot change our pins
    }
    return {name: "\n".join([*lines, ""]) for name, lines in files.items()}


def _torch_index(*, gpu: bool) -> list[str]:
    """Return the line that chooses torch's build: the CPU's, or the one for CUDA that is here."""
    build = metadata.version("torch").partition("+")[2] if gpu else "cpu"
    named = not gpu or re.fullmatch(r"cu\d+", build)  # PyPI's build has no name
    return [_TORCH_INDEX + build] if named else []


def _package_files() -> dict[str, str]:
    """Return the package's code by path in the image, without its tasks, encoders or records."""
    package, baselines = Path(__file__).parents[2], bundled("baselines")
    files = {path.relative_to(package): path for path in package.rglob("*.py")}
    files = {name: path for name, path in files.items() if name.parts[0] not in _LEFT_OUT}
    files |= {"baselines" / path.relative_to(baselines): path for path in baselines.rglob("*.py")}
    return {f"suite/consolibench/{name}": path.read_text("utf-8") for name, path in files.items()}


def _build(
    engine: Engine, tag: str, base: str, context: dict[str, str], wheels: Path | None, output: Path
) -> str | None:
    """Build the image. If that fails, return the line of the `output` that says why."""
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, output.open("wb") as transcript:
        for name, text in context.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, "utf-8")
        empty = Path(folder, "wheels")
        empty.mkdir()
        options = [
            f"--tag={tag}",
            f"--build-arg=BASE={base}",
            f"--build-context=wheels={wheels or empty}",
            *(["--network=none"] if wheels else []),
        ]
        failed = subprocess.call(
            [engine.program, "build", *options, folder],
            stdin=subprocess.DEVNULL,
            stdout=transcript,
            stderr=subprocess.STDOUT,
            env=os.environ | {"DOCKER_BUILDKIT": "1"},  # the older builder cannot mount
        )
    if not failed:
        return None
    lines = output.read_text(errors="replace").strip().splitlines() or ["it printed nothing"]
    return next((line for line in lines if "ERROR:" in line), lines[-1])
