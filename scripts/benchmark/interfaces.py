"""Times each kind of task through each interface, on a small and a large input made for this."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import yaml
from scripts.benchmark.continual import run_as_the_peer
from scripts.benchmark.language import SHORTENED, shortened_run
from scripts.benchmark.timing import Ratio, Spent, bench, in_turns, shell

import consolibench
from consolibench.catalogue import lookup
from consolibench.core.workspace import Workspace, bundled
from consolibench.execution.container.engine import find_engine
from consolibench.execution.container.image import prepare_image
from consolibench.family.registry import load_family
from consolibench.language.data import chains

IN_A_CONTAINER = 1.15  # the most times as long as outside one

_TASK = "task.yaml"
_BACKBONE = str(bundled("tasks") / "backbones" / "chains")
_FACTS, _LENGTHS = 7, [1, 2, 3]  # no bundled task has these


def _traces(family: str, rows: int, **params: object) -> dict[str, Any]:
    """Write traces of 48 numbers around the centres of six classes, and return their task."""
    generator = np.random.default_rng(0)
    centres, labels = generator.normal(0, 0.4, (6, 48)), generator.integers(6, size=rows)
    np.savez("traces.npz", traces=generator.normal(centres[labels]), labels=labels)
    return {"family": family, "data": {"traces": "traces.npz"}, "params": params}


def _ring(trials: int) -> dict[str, Any]:
    ring = yaml.safe_load(lookup.task_files()["ring"].read_text())
    standard = {"seeds": 1, "epochs": 2, "trials": trials}
    return {**ring, "params": {"angles": 8}, "protocols": {"standard": standard}}


def _problems(count: int, **params: object) -> dict[str, Any]:
    few = dict.fromkeys(("phase_1", "validation", "seen", "watched", "drift", "longer"), 8)
    return {
        "family": "language",
        "data": {"generator": "chains", "facts": _FACTS, "lengths": _LENGTHS, "longer": [4]},
        "params": {"backbone": _BACKBONE, **params},
        "protocols": {"standard": {"sizes": {**few, "phase_2": count, "test": count}}},
    }


def _documents(count: int) -> dict[str, Any]:
    with Path("documents.jsonl").open("w") as file:
        for problem in islice(chains.problems("documents", _FACTS, _LENGTHS), count):
            context, _, question = problem.question.rpartition("\n")
            row = {"context": context, "questions": [question], "answers": [problem.answer]}
            print(json.dumps(row), file=file)
    return {
        "family": "language",
        "data": {"documents": "documents.jsonl"},
        "params": {"backbone": _BACKBONE, "keep": 0.25},
        "protocols": {"standard": {"sizes": {"test": None}, "reply_tokens": 4}},
    }


class Feature(NamedTuple):
    """A method, and a function that makes a task of some size for it."""

    method: str
    task: Callable[[int], dict[str, Any]]
    sizes: tuple[int, int]
    unit: str


FEATURES = {
    "vision": Feature("refiner", partial(_traces, "vision"), (600, 20_000), "traces"),
    "continual": Feature(
        "er", partial(_traces, "continual", days=3, budget=20_000), (600, 200_000), "traces"
    ),
    "episodic": Feature("em", _ring, (5, 100), "trials"),
    "rewrite": Feature("refiner", _problems, (16, 160), "problems"),
    "compress": Feature("h2o", partial(_problems, keep=0.4), (16, 640), "problems"),
    "sleep": Feature("snapkv", _documents, (8, 160), "documents"),
}


def through_each_interface(name: str) -> Iterator[Ratio]:
    """Time one seed from an empty cache: from Python, and in a container, against the command."""
    method, make_task, sizes, unit = FEATURES[name]
    line = f"run --method {method} --task {_TASK} --seed 0 --jobs 1 --no-track"
    Path("call.py").write_text(
        f"import consolibench\nrecords = consolibench.run({method!r}, {_TASK!r}, seed=0, jobs=1, "
        "track=False, out='python')\nassert records[0]['status'] == 'ok'"
    )
    for size in sizes:
        task = make_task(size) | {"name": f"{name}-{size}"}
        Path(_TASK).write_text(yaml.safe_dump(task))
        _build_image(task["family"])
        command = _from_an_empty_cache(bench, line)
        python = _from_an_empty_cache(shell, f"'{sys.executable}' call.py")
        what, against = f"{method} on {size:,} {unit}", partial(Ratio, under=command, unit="CPU-s")
        yield against(f"{what}, Python / command", python)
        inside = _from_an_empty_cache(bench, f"{line} --container")
        yield against(f"{what}, container / command", inside, at_most=IN_A_CONTAINER)


def in_a_container() -> Iterator[Ratio]:
    """Time each run that has a target, from an empty cache, in containers and outside."""
    cifar10 = "run --method refiner --task cifar10 --jobs 1 --no-track"
    for what, family, line in (
        ("ten seeds of refiner on cifar10", "vision", cifar10),
        ("er on split-mnist", "continual", run_as_the_peer("er")),
        *((f"the shortened {name}", "language", shortened_run(name)) for name in SHORTENED),
    ):
        _build_image(family)
        outside, inside = (_from_an_empty_cache(bench, line + how) for how in ("", " --container"))
        yield Ratio(
            f"{what}, container / command", inside, outside, "CPU-s", at_most=IN_A_CONTAINER
        )


def _build_image(family: str) -> None:
    """Build the image of a family's containers, which is done once and so is not timed."""
    libraries, logs = load_family(family).method_libraries, Workspace.locate().cache
    prepare_image(find_engine(), libraries, (), gpu=False, logs=logs)


def _from_an_empty_cache(run: Callable[..., Spent], line: str) -> float:
    with TemporaryDirectory() as cache:
        return run(line, BENCH_CACHE=cache).cpu_seconds


def through_lm_eval() -> Iterator[Ratio]:
    """Time each kind of request with `online`, against lm-eval's own model on the same backbone."""
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    Path(_TASK).write_text(yaml.safe_dump(_problems(16) | {"name": "asked"}))
    ours = consolibench.language_model("online", _TASK, device="cpu")
    theirs = HFLM(_BACKBONE, device="cpu", batch_size=ours.batch_size)
    kinds: dict[str, Callable[[Any], tuple[object, ...]]] = {
        "loglikelihood": lambda p: (p.prompt, f" {p.solution}"),
        "loglikelihood_rolling": lambda p: (f"{p.prompt} {p.solution}",),
        "generate_until": lambda p: (p.prompt, {"until": ["####"], "max_gen_toks": 16}),
    }
    for count in (8, 256):
        problems = [*islice(chains.problems("requests", _FACTS, _LENGTHS), count)]
        for kind, arguments in kinds.items():
            requests = [Instance(kind, {}, arguments(problem), 0) for problem in problems]
            asking = (partial(getattr(model, kind), requests, True) for model in (ours, theirs))
            here, there = in_turns(*asking, rounds=3)
            yield Ratio(f"{count} requests of {kind}, ours / lm-eval's", here, there, "CPU-s")
