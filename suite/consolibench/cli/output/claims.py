"""Prints the verdicts on the papers' claims."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from consolibench.board.claims import RULE, ClaimResult, EffectResults, protocol_caveat
from consolibench.board.invocation import Invocation
from consolibench.cli.output.terminal import out, print_command
from consolibench.family.claims import Verdict

_STYLES = {
    Verdict.HOLDS: "green",
    Verdict.NEGLIGIBLE: "yellow",
    Verdict.FAILS: "red",
    Verdict.INCONCLUSIVE: "yellow",
    Verdict.NOT_RUN: "dim",
}


def print_claims(results: Sequence[ClaimResult], invocation: Invocation) -> None:
    """Print each claim with its effects, how to read them, and the commands for missing runs."""
    for result in results:
        name, mark = (result.name, "bold cyan"), " (ours) " if result.claim.ours else " "
        out.print(Text.assemble(name, mark, (result.claim.text, "bold")))
        _print_test("As claimed", result.as_claimed)
        if result.controlled:
            _print_test(f"Against its control, {result.claim.control}", result.controlled)
        out.print()
    protocol = results[0].protocol
    out.print(protocol_caveat(protocol), RULE, style="dim")
    missing_runs = [runs for result in results for runs in result.missing_runs]
    for command in invocation.commands_for(missing_runs, protocol):
        print_command("Not run", command)


def _print_test(caption: str, test: EffectResults) -> None:
    out.print(Text.assemble(f"  {caption}: ", (str(test), f"bold {_STYLES[test.verdict]}")))
    if all(measured.verdict is Verdict.NOT_RUN for measured in test.effects):
        return
    table = Table.grid(padding=(0, 1))
    table.add_column(width=3)
    table.add_column(overflow="fold")
    table.add_column(min_width=12, overflow="fold")
    table.add_column(justify="right", no_wrap=out.width >= 80)
    table.add_column(no_wrap=out.width >= 80)
    table.add_column(no_wrap=out.width >= 80)
    for measured in test.effects:
        estimate, delta = measured.estimate_and_delta
        verdict = Text(measured.verdict, _STYLES[measured.verdict])
        margin = Text(f"δ {delta}", "dim")
        table.add_row("", measured.task, measured.effect.what, estimate, margin, verdict)
    out.print(table)
