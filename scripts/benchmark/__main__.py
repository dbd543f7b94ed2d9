"""python -m scripts.benchmark [PART…]. See docs/performance.md."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Annotated

import torch
import typer
from scripts.benchmark import continual, earlier, episodic, growth, interfaces, language, vision
from scripts.benchmark.timing import Ratio


def benchmark(
    parts: Annotated[list[str] | None, typer.Argument(help="Default: all that can run.")] = None,
    authors: Annotated[
        str | None, typer.Option(help="A shell command that runs the authors' code on MNIST.")
    ] = None,
    peer: Annotated[
        list[str] | None,
        typer.Option(help="METHOD=COMMAND, which runs a peer's er, finetune or derpp on MNIST."),
    ] = None,
    python: Annotated[
        Path | None,
        typer.Option("--earlier", exists=True, help="The Python of an earlier installation."),
    ] = None,
) -> None:
    """Print each ratio with the two measurements that it is made of."""
    known: dict[str, Callable[[], Iterator[Ratio | str]]] = {
        "steps": vision.training_steps,
        "share": vision.harness_share,
        "jobs": vision.two_jobs,
        "language": language.stepwise_scoring,
        "chains": language.dense_batches,
        "documents": language.document_sleep,
        "seeds": episodic.seeds_together,
        "rows": growth.more_rows,
        "records": growth.more_records,
        "site": growth.site_again,
        **{name: partial(interfaces.through_each_interface, name) for name in interfaces.FEATURES},
        "lm-eval": interfaces.through_lm_eval,
        "container": interfaces.in_a_container,
    }
    if python:
        before = str(python.absolute())  # not resolved, since a venv's Python is a link
        known["cifar10"] = partial(earlier.refiner_on_cifar10, before)
        for task in language.SHORTENED:
            known[f"seed-{task}"] = partial(language.one_seed, before, task)
    if authors:
        known["authors"] = partial(vision.against_the_authors, authors)
    if peer:
        known["peers"] = partial(continual.against_peers, peer)
    if unknown := set(parts or ()) - known.keys():
        raise typer.BadParameter(f"{min(unknown)} is not among {', '.join(known)}")

    torch.set_num_threads(1)
    folders = filter(None, os.environ.get("BENCH_DATA", "").split(os.pathsep))
    os.environ["BENCH_DATA"] = os.pathsep.join(str(Path(folder).resolve()) for folder in folders)
    for part in parts or known:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["BENCH_CACHE"] = str(Path(folder, "cache"))
            for ratio in known[part]():
                print(ratio, flush=True)


typer.run(benchmark)
