"""How many work items run at once, on a machine with made-up memory."""

import threading
import time
from pathlib import Path

import psutil
import pytest

from consolibench.execution import memory, schedule
from consolibench.execution.perform import WorkResult
from consolibench.execution.runner import execute
from consolibench.execution.schedule import LocalGraph, ProgressListener
from consolibench.family.plan import Stage
from consolibench.family.registry import load_family
from consolibench.images.data.dataset import Dataset
from consolibench.images.data.schemas import Rows

GIB = 1 << 30


class CountingPool:
    """Takes a moment for each item, and notes which were running as each began."""

    def __init__(self):
        self.running, self.together, self._lock = [], [], threading.Lock()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def do(self, item, on_progress, key):
        with self._lock:
            self.running.append(item)
            self.together.append(list(self.running))
        time.sleep(0.05)
        with self._lock:
            self.running.remove(item)
        return WorkResult(error="nothing was built")


@pytest.fixture
def together(monkeypatch):
    """Schedules stages on 32 cores, and returns each group that ran at once."""

    def together(stages, free):
        pool = CountingPool()
        monkeypatch.setattr(schedule, "LocalPool", lambda: pool)
        monkeypatch.setattr(memory, "free_memory", lambda: free)
        list(schedule.schedule(LocalGraph([], stages), 32, ProgressListener()))
        assert len(pool.together) == len(stages)
        return pool.together

    return together


def stages(name, count, **fields):
    return [Stage(name, Path(f"{name}-{n}"), "stages:build", None, **fields) for n in range(count)]


def test_at_most_four_stages_share_the_gpu_and_others_do_not_wait(together):
    groups = together(stages("gpu", 12, device="cuda") + stages("cpu", 8), free=99 * GIB)
    assert max(sum(stage.device == "cuda" for stage in group) for group in groups) == 4
    assert max(map(len, groups)) == 12


@pytest.mark.parametrize(("free", "most"), [(1, 1), (8, 2), (16, 4)])
def test_as_many_run_at_once_as_fit_in_memory(together, free, most):
    groups = together(stages("large", 6, memory=int(3.4 * GIB)), free * GIB)
    assert max(map(len, groups)) == most


def test_the_estimate_for_capacity_is_near_its_measured_peak(ask, workspace, monkeypatch):
    (request,) = ask("replay", protocol="standard", sweep={"task.latent": [1024]})
    monkeypatch.setattr(Dataset, "rows", Rows(train=50_000, test=10_000))
    (job,) = load_family("vision").plan(request, workspace)
    assert job.memory / 2**20 == pytest.approx(3445, rel=0.1)


# Each run takes all the memory that there is, for as long as its process lives.
GREEDY = """
Path("held").mkdir(exist_ok=True)
Path("held", str(os.getpid())).touch()
deadline = time.monotonic() + 30
while len(list(Path("held").iterdir())) < 2 and time.monotonic() < deadline:
    time.sleep(0.01)
time.sleep(1)
"""


@pytest.mark.slow
def test_a_run_that_turns_out_not_to_fit_is_started_again_later(
    ask, workspace, write_method, monkeypatch, caplog
):
    def free_memory():
        pids = [int(path.name) for path in Path().glob("held/*")]
        return max(0, 8 - 5 * sum(map(psutil.pid_exists, pids))) * GIB

    caplog.set_level("INFO")
    monkeypatch.setattr(memory, "free_memory", free_memory)
    records = execute(ask(write_method(fit=GREEDY), seeds=3), workspace, jobs=2, track=False)
    assert [record.status for record in records] == ["ok"] * 3
    assert caplog.text.count("will start again later") == 1
    assert len(list(Path("held").iterdir())) == 4
