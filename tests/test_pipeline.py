"""dvc.yaml, in a copy of the repository, with a folder as the remote."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PARTS = ["baselines", "scripts", "submissions", "suite/consolibench/episodic", "results/ring"]
FILES = [".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore", "dvc.yaml", "dvc.lock"]


def run(line, folder="clone", **environment):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    own = {"PATH": path, "DVC_SITE_CACHE_DIR": str(Path("dvc-site").resolve()), **environment}
    done = subprocess.run(
        line, shell=True, cwd=folder, capture_output=True, text=True, env=os.environ | own
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_only_what_changed_is_redone_and_the_data_reaches_a_fresh_clone(write, tmp_path):
    for part in PARTS:
        shutil.copytree(ROOT / part, Path("clone", part))
    for name in [*FILES, "tasks/ring.yaml", "docs/scores.json"]:
        write(f"clone/{name}", (ROOT / name).read_text())
    write("datasets/svamp/SVAMP.json", "[]")
    run("git init")
    run("dvc repro data@svamp", BENCH_DATA=str(tmp_path / "datasets"))
    run(f"dvc remote add --default store {tmp_path / 'store'}")
    run("git add . && git -c user.name=a -c user.email=a@example.org commit -m a")
    run("dvc push data@svamp")

    run("git clone clone fresh", ".")
    run("dvc pull data@svamp", "fresh")
    assert Path("fresh/data/svamp/SVAMP.json").read_text() == "[]"
    status = "dvc status --json data@svamp episodic@ring"
    assert json.loads(run(status, "fresh")) == {}
    with Path("fresh/baselines/episodic/em.py").open("a") as file:
        file.write("CHANGED = True\n")
    assert list(json.loads(run(status, "fresh"))) == ["episodic@ring"]

    packed = Path("fresh/results/ring/em.jsonl.gz")
    packed.write_bytes(gzip.compress(gzip.decompress(packed.read_bytes()).partition(b"\n")[2]))
    run("dvc repro --single-item boards", "fresh")
    moved = json.loads(run("dvc metrics diff --json", "fresh"))["docs/scores.json"]
    assert [name for name, change in moved.items() if "diff" in change] == ["ring.em"]
