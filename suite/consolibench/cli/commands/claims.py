"""The `bench claims` command."""

from typing import Annotated

from typer import Option

from consolibench.cli import options
from consolibench.cli.output.terminal import print_json


def claims(
    family: Annotated[
        list[str] | None, Option(metavar="NAME", help="Such as vision. Default: all.")
    ] = None,
    protocol: options.Protocol = "standard",
    out: options.Runs = options.RUNS,
    as_json: options.Json = False,
) -> None:
    """Test the papers' claims on the records, as they stand and against their controls."""
    from consolibench.board.claims import Evidence, evaluate_claims
    from consolibench.board.invocation import Invocation
    from consolibench.cli.output.claims import print_claims
    from consolibench.core.workspace import Workspace
    from consolibench.family.registry import FAMILIES

    families = [name.lower() for name in options.names(family)] or FAMILIES
    results = evaluate_claims(Evidence.gather(protocol, Workspace.locate(out)), families)
    if as_json:
        print_json([result.as_data() for result in results])
    else:
        print_claims(results, Invocation(out=out))
