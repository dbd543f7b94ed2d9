import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from consolibench.records.store import RunStore

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PARTS = ("suite", "tasks", "baselines", "submissions", "results", "docs")


def test_the_wheel_carries_everything_and_runs_from_an_empty_folder(bench_process, tmp_path):
    ignore = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for part in PARTS:
        shutil.copytree(ROOT / part, tmp_path / "clone" / part, ignore=ignore)
    files = {path.relative_to(tmp_path / "clone") for path in tmp_path.rglob("*.*")}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "clone")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", ".", "clone"]
    built = subprocess.run(build, check=True, capture_output=True, text=True)
    assert "warning" not in (built.stdout + built.stderr).lower()
    shutil.rmtree("clone")
    (wheel_file,) = tmp_path.glob("*.whl")
    assert wheel_file.stat().st_size < 40e6
    with zipfile.ZipFile(wheel_file) as wheel:
        wheel.extractall("site")
        packed = set(wheel.namelist())
    assert {f"consolibench/{f}".replace("consolibench/suite/", "") for f in files} <= packed

    assert "consolibench/execution/container/Dockerfile" in packed

    installed = {"PYTHONPATH": str(tmp_path / "site")}
    shown = "".join(bench_process("show refiner", **installed).stdout.split())
    assert "site/consolibench/baselines" in shown
    rows = json.loads(bench_process("leaderboard --json", BENCH_RESULTS="", **installed).stdout)
    published = {(record.task, record.method) for record, _ in RunStore(ROOT / "results").results()}
    assert set() < published <= {(row["task"], row["method"]) for row in rows}
    assert (
        "refiner"
        in bench_process(
            "run --method refiner --task digits --seed 0 --no-track", **installed
        ).stdout
    )
