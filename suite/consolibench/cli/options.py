"""The options that several commands share, and the functions that parse their values."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from consolibench.catalogue.references import split_references
from consolibench.core.errors import UsageError, unknown
from consolibench.core.workspace import expand_user

if TYPE_CHECKING:
    from consolibench.execution.container.config import Limits
    from consolibench.execution.slurm import Cluster

RUNS = Path("runs")
FIGURE_FORMATS = ("png", "pdf")

Names = partial(Option, metavar="NAME|FILE")  # an option that takes tasks or methods
names = split_references  # parses such an option, which may be repeated or hold commas


def _require_existing(out: Path) -> Path:
    if out != RUNS and not expand_user(out).is_dir():
        raise UsageError(
            f"There is no folder of runs {out}; correct --out, or use --output to write."
        )
    return out


Protocol = Annotated[
    str,
    Option(
        "--protocol", metavar="NAME", parser=str.lower, help="Such as quick, standard or paper."
    ),
]
Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder of runs.")]
Runs = Annotated[
    Path,
    Option("--out", metavar="DIR", callback=_require_existing, help="The folder of runs to read."),
]
DataDir = Annotated[
    str | None,
    Option("--data-dir", metavar="DIR", help="Where the data sets are. Default: $BENCH_DATA."),
]
Jobs = Annotated[
    int | None,
    Option("--jobs", metavar="N", help="How many at once, of one thread each. Default: all cores."),
]
Device = Annotated[
    str,
    Option("--device", metavar="NAME", parser=str.lower, help="auto, or any of torch's: cuda:1."),
]
Tasks = Annotated[list[str] | None, Names(help="Tasks or families. Default: all with results.")]
Seeds = Annotated[
    int | None,
    Option("--seeds", metavar="N", help="Run seeds 0 to N−1. Default: the protocol's count."),
]
Conditions = Annotated[
    list[str] | None,
    Option("--set", metavar="task.NAME=VALUE", help="Only at this value: task.budget=32KiB."),
]
DisplayNames = Annotated[
    list[str] | None,
    Option("--name", metavar="METHOD=NAME", help='What to call a method: mine="Sleep (ours)".'),
]
Diagnostics = Annotated[
    bool, Option("--diagnostics", help="Add the columns that explain a score, and the cost.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
NoTrack = Annotated[bool, Option("--no-track", help="Leave MLflow alone.")]

_Hosting = partial(Option, rich_help_panel="Container and cluster")
Container = Annotated[
    bool, _Hosting("--container", help="Confine the method, with Docker or Podman.")
]
Memory = Annotated[
    float | None, _Hosting(metavar="GIB", help="For each job. Default: 8 in a container.")
]
TimeLimit = Annotated[float | None, _Hosting(metavar="MINUTES", help="For each job. Default: 120.")]
Slurm = Annotated[bool, _Hosting("--slurm", help="Send the jobs to Slurm, and wait.")]
Partition = Annotated[str | None, _Hosting(metavar="NAME", help="Slurm's.")]
Gpus = Annotated[int | None, _Hosting(metavar="N", help="For each job on Slurm.")]


def sweep(assignments: Iterable[str] | None) -> dict[str, list[str]]:
    """Return the values that `--set` gives each parameter. Commas in brackets do not split."""
    values: dict[str, list[str]] = defaultdict(list)
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        parts = [part.strip() for part in re.split(r",(?![^\[(]*[\])])", text)]
        if not equals or not all(parts) or "=" in text:
            raise UsageError(
                f"--set takes NAME=VALUE or NAME=VALUE,VALUE, once for each parameter, "
                f"not {assignment!r}."
            )
        values[name.strip().replace("-", "_")] += parts
    return dict(values)


def figure_format(text: str) -> str:
    """Return a figure's file format in lower case, or raise `UsageError` if it is unknown."""
    if text.lower() not in FIGURE_FORMATS:
        raise unknown("figure format", text.lower(), FIGURE_FORMATS)
    return text.lower()


def limits(
    container: bool, memory: float | None, minutes: float | None, slurm: bool = False
) -> "Limits | None":
    """Return the memory and time limits of a container, or None without `--container`."""
    from consolibench.execution.container.config import Limits

    if container:
        memory = Limits.memory_gib if memory is None else memory
        return Limits(memory, Limits.minutes if minutes is None else minutes)
    if not slurm and (memory, minutes) != (None, None):
        raise UsageError("--memory and --time-limit confine a job; add --container.")
    return None


def cluster(
    slurm: bool,
    partition: str | None,
    gpus: int | None,
    memory: float | None,
    minutes: float | None,
) -> "Cluster | None":
    """Return what to ask of Slurm for each job, or None without `--slurm`."""
    from consolibench.execution.slurm import Cluster

    if slurm:
        minutes = Cluster.minutes if minutes is None else minutes
        return Cluster(partition, minutes, memory, gpus or 0)
    if (partition, gpus) != (None, None):
        raise UsageError("--partition and --gpus are for a cluster; add --slurm, or use --device.")
    return None
