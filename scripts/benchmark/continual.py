"""The continual baselines against other people's code, with no budget and with their settings."""

from collections.abc import Iterator, Sequence

from scripts.benchmark.timing import Ratio, bench, shell

_PLAIN = "task.budget=none layers=2 weight_bits=32 outputs=all"
_STORED = "bits=8 warp=0"
_ALONE = "--no-ablation --no-track"
# Those of "Three types of incremental learning", and of "Dark Experience" with a reservoir of 200.
_THREE_TYPES = f"{_PLAIN} hidden=400 steps=2000 batch=128 rule=adam lr=1e-3"
SETTINGS = {
    "finetune": _THREE_TYPES,
    "er": f"{_THREE_TYPES} {_STORED} per_class=100 replay=1",
    "derpp": f"{_PLAIN} hidden=100 steps=1200 batch=10 rule=sgd lr=0.03 {_STORED} "
    "examples=200 replayed=128 alpha=0.2 beta=1 logit_bits=32",
    "icarl": "task.budget=none weight_bits=32 outputs=all steps=300 rule=adam lr=3e-3 noise=0 "
    "per_class=50",
    "ranpac": "task.budget=none width=500",
}
# These two are compared on frozen features, and the others on split-mnist.
TASKS = {"icarl": "split-cifar10", "ranpac": "split-cifar10"}
TARGETS = {"er": 2.5}


def against_peers(commands: Sequence[str]) -> Iterator[Ratio]:
    """Time one seed of each peer, given as METHOD=COMMAND, against one of ours."""
    for method, _, command in (each.partition("=") for each in commands):
        task = _task(method)
        bench(f"data {task}")
        theirs = shell(command).cpu_seconds
        ours, target = bench(run_as_the_peer(method)).cpu_seconds, TARGETS.get(method)
        yield Ratio(f"{method} on {task}, theirs / ours", theirs, ours, "CPU-s", at_least=target)


def run_as_the_peer(method: str) -> str:
    """Return the command that runs one seed of a method with its peer's settings."""
    settings = "".join(f" --set {setting}" for setting in SETTINGS[method].split())
    return f"run --method {method} --task {_task(method)} --seed 0 --jobs 1 {_ALONE}{settings}"


def _task(method: str) -> str:
    return TASKS.get(method, "split-mnist")
