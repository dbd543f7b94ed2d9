"""The `bench new` command."""

from typing import Annotated

import typer
from typer import Argument, Option

from consolibench.cli.output.terminal import err
from consolibench.family.registry import FAMILIES


def new(
    name: Annotated[str, Argument(metavar="NAME", help="Of the method, such as slow-replay.")],
    family: Annotated[
        str,
        Option(
            "--family",
            metavar="F",
            parser=str.lower,
            help=f"One of {', '.join(FAMILIES)}.",
        ),
    ],
    hook: Annotated[
        str | None,
        Option("--hook", metavar="H", help="For language: compress (by steps) or sleep."),
    ] = None,
) -> None:
    """Start a submission: a small method that works, and its card."""
    from consolibench.submitting.scaffold import first_task, scaffold

    folder = scaffold(name, family, hook)
    typer.echo(folder)
    err.print("Put your idea in its method.py, and your names in its card.yaml. Then:")
    for command in (
        f"check {folder.name}",
        f"run --method {folder.name} --task {first_task(folder)}",
        f"submit {folder.name}",
    ):
        err.print(f"  bench {command}", style="cyan")
