"""`bench claims`."""

import json
from typing import Annotated

import typer
from typer import Option

from consolibench.cli import options


def claims(
    family: Annotated[
        list[str] | None, Option(metavar="NAME", help="vision, episodic or language. Default: all.")
    ] = None,
    protocol: options.Protocol = "standard",
    out: options.Runs = options.RUNS,
    as_json: options.Json = False,
) -> None:
    """Test the papers' claims on the records, as they stand and against their controls."""
    from consolibench.board.evidence import Evidence
    from consolibench.board.missing import Invocation
    from consolibench.board.verdicts import judge
    from consolibench.cli.judgements import print_judgements
    from consolibench.core.family import FAMILIES
    from consolibench.core.workspace import Workspace

    families = [name.lower() for name in options.names(family)] or FAMILIES
    judgements = judge(Evidence.gather(protocol, Workspace.locate(out)), families)
    if as_json:
        typer.echo(json.dumps([judgement.as_data() for judgement in judgements], indent=1))
    else:
        print_judgements(judgements, Invocation(out=out))
