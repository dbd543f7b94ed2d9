"""Writes the published board as a page of the docs, and its scores for `dvc metrics`."""

import json
import tempfile
from pathlib import Path

from consolibench.board.invocation import Invocation
from consolibench.board.leaderboard import build_leaderboard
from consolibench.board.render.formats import as_markdown
from consolibench.board.render.view import View
from consolibench.core.workspace import Workspace

HEADING = """\
# Leaderboard

The published records, as `bench leaderboard --format markdown` gives them. `dvc repro boards`
writes this page. [Reading a board](boards.md) explains the columns.

"""

with tempfile.TemporaryDirectory() as no_runs:
    board = View().shown(build_leaderboard([], "standard", Workspace.locate(no_runs)))
scores = {
    table.title if table.summary_tasks else table.title.replace(", standard", ""): {
        row.label: round(row.score.mean, 6) for row in table.rows if row.score
    }
    for table in board.tables
}
page = as_markdown(board, Invocation(), View())
Path("docs/leaderboard.md").write_text(HEADING + page, "utf-8")
Path("docs/scores.json").write_text(json.dumps(scores, indent=1, sort_keys=True) + "\n")
