"""Writes the published scores for `dvc metrics`, and the tables in the README and the manual.

A page asks for a table with a pair of comments, and whatever stands between them is replaced:

    <!-- leaderboard --task noisy --method refiner,ponder --columns score,vs_control -->
    <!-- end -->

`leaderboard` takes `--task`, `--method`, `--columns`, `--set`, `--protocol` and `--out`, as the
command does. Several tasks give one table, with a column for the task. `claims --family NAME` gives
the verdicts.
"""

import argparse
import json
import re
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

from consolibench.board.claims import Evidence, evaluate_claims
from consolibench.board.invocation import Invocation
from consolibench.board.leaderboard import Board, build_leaderboard
from consolibench.board.render.cells import require_columns, table_cells, text_column
from consolibench.board.render.formats import markdown_table
from consolibench.board.render.notes import score_notes
from consolibench.board.render.view import View
from consolibench.cli import options
from consolibench.core.workspace import Workspace
from consolibench.family.columns import NOTHING

_BLOCK = re.compile(r"^<!-- ((?:leaderboard|claims) [^\n]*) -->\n.*?^<!-- end -->$", re.M | re.S)

_PARSER = argparse.ArgumentParser(prog="a table in the manual")
_PARSER.add_argument("kind", choices=["leaderboard", "claims"])
for _option in ("--task", "--method", "--columns", "--set", "--family"):
    _PARSER.add_argument(_option, action="append")
_PARSER.add_argument("--protocol", default="standard")
_PARSER.add_argument("--out")


def published_board(
    tasks: list[str],
    assignments: list[str] | None = None,
    protocol: str = "standard",
    out: str | None = None,
) -> Board:
    """Return the board of the published records, and of those in the repository's folder `out`."""
    with tempfile.TemporaryDirectory() as no_runs:
        workspace = Workspace.locate(Path(__file__).parents[1] / out if out else no_runs)
        return build_leaderboard(tasks, protocol, workspace, options.sweep(assignments))


def with_tables(page: str, board: Board) -> str:
    """Return a page with each of its marked tables written anew. `board` has all tasks."""

    def block(found: re.Match[str]) -> str:
        asked = _PARSER.parse_args(shlex.split(found[1]))
        table = _claims(asked.family, board) if asked.kind == "claims" else _scores(asked, board)
        return f"<!-- {found[1]} -->\n\n{table}\n\n<!-- end -->"

    return _BLOCK.sub(block, page)


def _scores(asked: argparse.Namespace, board: Board) -> str:
    tasks = options.names(asked.task)
    if asked.set or asked.out or asked.protocol != board.protocol:
        board = published_board(tasks, asked.set, asked.protocol, asked.out)
    main = [table for table in board.tables if not (table.summary_tasks or table.ranking.division)]
    # A task's present results come before its outdated ones.
    tables = [next(table for table in main if table.first.task == task) for task in tasks]
    view = View(options.names(asked.method), options.names(asked.columns))
    tables = view.shown(replace(board, tables=tables)).tables
    require_columns(view, tables)
    by_table = [table_cells(table, Invocation(), view).columns for table in tables]
    columns = [
        same[0]._replace(cells=[cell for column in same for cell in column.cells])
        for same in zip(*by_table, strict=True)
    ]
    if len(tables) > 1:
        columns.insert(0, text_column("task", [t.results.label for t in tables for _ in t.rows]))
    notes = [note for table in tables for note in score_notes(table, shown=())]
    notes += [f"Outdated: {table.outdated}." for table in tables if table.outdated]
    return f"{markdown_table(columns)}\n\n{' '.join(dict.fromkeys(notes))}"


def _claims(families: list[str], board: Board) -> str:
    results = evaluate_claims(Evidence.among(board.protocol, board.results), families)
    claims = [
        f"{each.number}. {each.claim.text}{' (ours)' if each.claim.ours else ''}"
        for each in results
    ]
    controlled = [
        f"{each.claim.control}: {each.controlled}" if each.controlled else NOTHING
        for each in results
    ]
    return markdown_table(
        [
            text_column("claim", claims),
            text_column("as claimed", [each.as_claimed for each in results]),
            text_column("against its control", controlled),
        ]
    )


def pages(root: Path) -> list[Path]:
    """Return the pages that may have tables: the README and the manual."""
    return [*root.glob("README.md"), *root.glob("docs/*.md")]


def main() -> None:
    """Write docs/scores.json, and the tables in the pages."""
    board = published_board([])
    scores = {
        table.short_title: {row.label: round(row.score.mean, 6) for row in table.rows if row.score}
        for table in View().shown(board).tables
    }
    Path("docs/scores.json").write_text(json.dumps(scores, indent=1, sort_keys=True) + "\n")
    for path in pages(Path()):
        path.write_text(with_tables(path.read_text("utf-8"), board), "utf-8")


if __name__ == "__main__":
    main()
