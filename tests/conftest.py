"""Every test has its own folder of runs, shares one cache, and is cut off from the network."""

import gc
import json
import os
import shutil
import subprocess
import sys
import textwrap
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import commands
import numpy as np
import pytest
from hypothesis import settings
from warm_pool import WarmPool

from consolibench.catalogue import lookup
from consolibench.catalogue.requests import build_requests, declarations
from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace
from consolibench.execution import schedule
from consolibench.execution.container.engine import find_engine
from consolibench.execution.pool import LocalPool
from consolibench.family.registry import load_family
from consolibench.records.record import Items, Record
from consolibench.records.store import RunStore

# A test that uses one of these fixtures needs a program or a download, and is marked as slow.
SLOW_FIXTURES = {"engine", "needs", "real_backbone", "real_data", "real_encoder"}

gc.set_threshold(100_000)  # as the command does: imports make many objects, and hardly any garbage
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# Kept in a variable, since the workers of pytest-xdist inherit the changes below.
USERS = json.loads(os.environ.setdefault("BENCH_TESTS_ORIGINAL", json.dumps(dict(os.environ))))
REAL_DATA = os.pathsep.join(
    str(Path(folder).resolve())
    for folder in USERS.get("BENCH_DATA", "").split(os.pathsep)
    if folder
)
os.environ.pop("BENCH_DATA", None)
os.environ.setdefault("BENCH_ENGINE", "no-engine")
os.environ.pop("BENCH_REPOSITORY", None)
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ |= {"HF_HUB_OFFLINE": "1", "MLFLOW_DISABLE_TELEMETRY": "true", "OMP_NUM_THREADS": "1"}

METHOD = """\
import os, sys, time
from dataclasses import dataclass
from pathlib import Path

import torch

from consolibench.vision import Recall, VisionMethod


@dataclass
class Mine(VisionMethod):
    "The reference readout."

{fields}

    def fit(self, memory):
        self.readout = memory.readout
{fit}

    def recall(self, traces):
        p = self.readout(traces).softmax(-1)
{recall}
        return Recall([traces], [p])
"""


def pytest_configure(config):
    """Parallel workers divide the cores. Else each command would load torch once for every core."""
    if (worker := getattr(config, "workerinput", None)) and sys.platform == "linux":
        number, cores = int(worker["workerid"].removeprefix("gw")), sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[number :: worker["workercount"]] or cores)


@pytest.hookimpl(tryfirst=True)  # before `-m` and pytest-xdist read the markers
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        if not item.get_closest_marker("xdist_group"):  # so that a file's fixtures are made once
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition(".py")[0]))


@pytest.fixture(scope="session", autouse=True)
def _hidden_gpu():
    """The expected numbers are the CPU's, so `--device auto` must not find a GPU."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session", autouse=True)
def _warm_workers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "LocalPool", WarmPool)
        yield
    WarmPool.shut_down()


@pytest.fixture
def real_pool(monkeypatch):
    """Start new workers for each command, as outside the tests. Each takes seconds to start."""
    monkeypatch.setattr(schedule, "LocalPool", LocalPool)


@pytest.fixture(scope="session", autouse=True)
def _shared_cache(tmp_path_factory):
    os.environ["BENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["BENCH_RESULTS"] = str(tmp_path_factory.mktemp("nothing-published"))
    os.environ["HF_HOME"] = str(tmp_path_factory.mktemp("hub"))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    """The folders in BENCH_DATA. No other test sees them."""
    if not any(Path(folder).is_dir() for folder in REAL_DATA.split(os.pathsep) if folder):
        pytest.skip("BENCH_DATA names no folder of real data")
    return REAL_DATA


def _fetched(name):
    """Return a model's folder. Fetching these is the one use that the tests make of a hub."""
    fetch = (
        f"import huggingface_hub as hub; print(hub.snapshot_download({name!r}, "
        "allow_patterns=['*.json', '*.safetensors'], ignore_patterns='*/*'))"
    )
    done = subprocess.run([sys.executable, "-c", fetch], capture_output=True, text=True, env=USERS)
    if done.returncode:
        pytest.skip(f"{name} is not cached, and cannot be downloaded")
    return Path(done.stdout.strip())


@pytest.fixture(scope="session")
def real_backbone():
    return _fetched("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def real_encoder():
    return _fetched("timm/resnet18.a1_in1k")


@pytest.fixture(scope="session")
def tiny_backbone(_shared_cache):
    """The folder of a small random Llama whose tokens are bytes, and which often breaks a line."""
    task, *_ = load_family("language").check_tasks(Workspace.locate())
    return Path(task).with_name("backbone")


@pytest.fixture(scope="session")
def sums(tmp_path_factory, tiny_backbone):
    """The file of a language task: sixty worked sums, on the tiny backbone."""
    folder = tmp_path_factory.mktemp("sums")
    shutil.copy(tiny_backbone.with_name("sums.jsonl"), folder)
    text = tiny_backbone.with_name("sums.yaml").read_text()
    (folder / "sums.yaml").write_text(text.replace(": backbone", f": {tiny_backbone}"))
    return folder / "sums.yaml"


@pytest.fixture(scope="session")
def engine():
    """The container engine. Where one has been named, its absence is a failure."""
    if not USERS.get("BENCH_ENGINE"):
        pytest.skip("set BENCH_ENGINE to docker or podman to run the tests that need a container")
    return find_engine()


@pytest.fixture(scope="session")
def needs():
    """Skips unless a shell command succeeds. With BENCH_TEST_ALL set, as in CI, it fails."""

    def needs(what, probe):
        if subprocess.run(probe, shell=True, capture_output=True).returncode:
            (pytest.fail if USERS.get("BENCH_TEST_ALL") else pytest.skip)(f"it needs {what}")

    return needs


@pytest.fixture
def workspace():
    return Workspace.locate()


def _bench(run_command, line, *more, code=0, **environment):
    done = run_command([*line.split(), *map(str, more)], environment)
    assert done.returncode == code, done.stderr
    return done


@pytest.fixture(scope="session")
def bench():
    """Run a command in this process, check its exit `code`, and return its stdout and stderr.

    The first argument is split at spaces, and the others are not. Keywords set the environment.
    """
    return partial(_bench, commands.in_this_process)


@pytest.fixture(scope="session")
def bench_process():
    """Like `bench`, but in a new process, which takes seconds. It suits tests of start-up."""
    return partial(_bench, commands.in_new_process)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    return write


@pytest.fixture
def write_method(write):
    """Writes a vision method that predicts with the reference readout, but for the given lines."""

    def write_method(name="mine", fields="", fit="", recall=""):
        parts = {"fields": (fields, 4), "fit": (fit, 8), "recall": (recall, 8)}
        filled = {key: textwrap.indent(text, " " * depth) for key, (text, depth) in parts.items()}
        return write(f"{name}.py", METHOD.format(**filled))

    return write_method


@pytest.fixture(scope="session")
def ask():
    """Builds requests, by default for one seed of the quick protocol on digits."""

    def ask(*methods, task="digits", protocol="quick", seeds=1, sweep=None, save_traces=False):
        return build_requests(
            [str(method) for method in methods],
            [str(task)],
            protocol=protocol,
            seeds=seeds,
            seed=None,
            sweep=sweep or {},
            save_traces=save_traces,
        )

    return ask


@pytest.fixture
def invent(workspace):
    """Stores made-up results on mnist: a seed for each list of item scores."""

    def invent(method, *seeds, val=0.5, gap=0, params=None, provenance=None, **fields):
        params, source = params or {}, "0" * 16
        declared = load_family("vision").declarations_type().model_dump()
        if method in lookup.method_files("vision"):
            spec = lookup.bundled_method(method, "vision")
            params = spec.defaults | params
            declared, source = declarations(spec, params), spec.code.source.code_hash
        head = {
            "family": "vision",
            "task": "mnist",
            "task_version": lookup.bundled_task("mnist").version,
            "task_params": {},
            "protocol": "standard",
            "method": method,
            "params": params,
            "declarations": declared,
            "provenance": {
                "data": "data",
                "family_revision": load_family("vision").revision,
                "task_definition": "definition",
                "method_source": source,
                "method_code": (provenance or {}).get("method_source", source),
                **(provenance or {}),
            },
            **fields,
        }
        records = []
        for seed, correct in enumerate(seeds):
            record = Record(
                **head,
                id=digest([head, seed]),
                seed=seed,
                status="ok",
                metrics={"test_accuracy": np.mean(correct), "val_accuracy": val}
                | {"gap": gap, "gap_seen": gap},
                items={"test_accuracy": Items.pack(np.array(correct, bool))},
                cost={},
                finished=datetime.now(UTC),
            )
            RunStore(workspace.out).save(record, {}, replace=False)
            records.append(record)
        return records

    return invent
