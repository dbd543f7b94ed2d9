import json
from dataclasses import replace

from consolibench.execution.runner import execute


def test_it_tells_what_is_left_and_does_none_of_it(ask, bench, workspace, tmp_path):
    workspace = replace(workspace, cache=tmp_path / "cache")
    execute(ask("online", protocol="standard"), workspace, track=False)
    before = sorted(tmp_path.rglob("*"))
    line = "run --method online,refiner --task digits --seeds 2 --dry-run"
    plan = json.loads(bench(line, "--json", BENCH_CACHE=workspace.cache).stdout)
    assert [run["cached"] for run in plan["runs"]] == [True, False, False, False]
    assert [stage["cached"] for stage in plan["stages"]] == [True, True, False]
    assert "To do: 4 of 4 runs" in bench(line, "--force", BENCH_CACHE=workspace.cache).stdout
    assert sorted(tmp_path.rglob("*")) == before
