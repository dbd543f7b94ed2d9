"""Prints the plan of `bench run --dry-run`."""

from collections import defaultdict
from collections.abc import Sequence

from consolibench.board.labels import run_label
from consolibench.cli.output.terminal import new_table, out, print_json
from consolibench.core.wording import counted
from consolibench.core.workspace import Workspace
from consolibench.execution.preview import Preview, preview
from consolibench.family.plan import Request
from consolibench.records.entries import entry_key, task_label


def print_dry_run(
    requests: Sequence[Request],
    workspace: Workspace,
    *,
    force: bool,
    in_container: bool,
    as_json: bool,
) -> None:
    """Print which runs are finished and which are not, their shared stages, and the downloads."""
    found = preview(requests, workspace, force=force, in_container=in_container)
    if as_json:
        print_json(_as_data(found))
        return
    if found.plan.runs:
        _print_planned(found)
    for download in found.downloads:
        out.print(f"To download: {download}.")
    if found.unplanned:
        count = sum(len(request.seeds) for request in found.unplanned)
        tasks = ", ".join(dict.fromkeys(request.task.name for request in found.unplanned))
        out.print(f"Up to {counted(count, 'run')} on {tasks} can be planned only after that.")


def _as_data(found: Preview) -> dict[str, object]:
    finished = found.plan.records
    return {
        "runs": [
            run.model_dump(mode="json", exclude={"provenance"}) | {"cached": run.id in finished}
            for run in found.plan.runs.values()
        ],
        "stages": [{"stage": title, "cached": cached} for title, cached in found.stages],
        "downloads": found.downloads,
        "unplanned": [
            {"task": request.task.name, "method": request.method.name, "seeds": request.seeds}
            for request in found.unplanned
        ],
    }


def _print_planned(found: Preview) -> None:
    plan, stages = found.plan, found.stages
    entries = defaultdict(list)
    for run in plan.runs.values():
        entries[entry_key(run)].append(run)
    table = new_table("task", "method", "seeds finished", "seeds to run")
    for seeds in entries.values():
        finished = [run.seed for run in seeds if run.id in plan.records]
        left = [run.seed for run in seeds if run.id not in plan.records]
        label = run_label(seeds[0], [other[0] for other in entries.values()])
        table.add_row(task_label(seeds[0]), label, _ranges(finished), _ranges(left))
    out.print(table)
    if stages:
        table = new_table("shared stage", "")
        for title, cached in stages:
            table.add_row(title, "cached" if cached else "to build")
        out.print()
        out.print(table)
    built = sum(not cached for _, cached in stages)
    left_to_run = len(plan.runs) - len(plan.records)
    runs, to_build = counted(len(plan.runs), "run"), counted(built, "shared stage")
    out.print(f"\nTo do: {left_to_run} of {runs}, and {to_build}.")


def _ranges(seeds: list[int]) -> str:
    """Write seeds as ranges, such as "0–3, 7"."""
    held = set(seeds)
    firsts, lasts = ([seed for seed in seeds if seed + step not in held] for step in (-1, 1))
    spans = (f"{a}–{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))
    return ", ".join(spans) or "none"
