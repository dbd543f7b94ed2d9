"""The `bench check` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from consolibench.cli import options
from consolibench.cli.output.terminal import out
from consolibench.core.errors import UsageError


def check(
    reference: Annotated[str, Argument(metavar="NAME|FILE|DIR", help="A method or a submission.")],
    container: options.Container = False,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
) -> None:
    """Try a method on a miniature task, and say how to fix what breaks the contract."""
    from consolibench.catalogue import lookup
    from consolibench.catalogue.cards import METHOD
    from consolibench.cli.output.checks import print_checks
    from consolibench.cli.output.progress_bars import showing_progress
    from consolibench.parsing.methods import MethodSpec
    from consolibench.submitting.check import check_methods

    limits = options.limits(container, memory, time_limit)
    is_folder = (Path(reference) / METHOD).exists()
    found = lookup.find_any(f"{reference}/" if is_folder else reference)
    methods = [method for method in found if isinstance(method, MethodSpec)]
    if not methods:
        raise UsageError(f"{reference} is a task; `bench data {reference}` checks one.")
    with showing_progress() as bars:
        results = check_methods(methods, limits, bars)
    for method, checks in zip(methods, results, strict=True):
        out.print(f"{method.name}: {method.family} method", style="bold cyan")
        print_checks(checks)
