"""Workers that fork, that cannot, as on macOS, and that have no network, as on a cluster."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil
import pytest

from consolibench.core.errors import UsageError
from consolibench.execution.pool import LocalPool
from consolibench.execution.processes import start_method
from consolibench.execution.runner import execute
from consolibench.family.plan import Stage
from consolibench.family.registry import FAMILIES, load_family

COMMIT = "c0" * 20
# A supervisor forks on macOS too, since it is a new Python that has only imported torch.
NO_FORK = """
import os, sys
if not sys.orig_argv[-1].endswith(".supervisor"): os.fork = None
"""
COUNT_THREADS = """
import psutil
from consolibench.family.registry import FAMILIES, load_family
for name in FAMILIES: load_family(name).harness()
def build(_, folder): (folder / "threads").write_text(str(psutil.Process().parent().num_threads()))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_worker_has_one_thread_when_it_forks(write, tmp_path, monkeypatch):
    """With more, a fork may deadlock, and from 3.12 on Python warns of that in every command."""
    site = write("site/counting.py", COUNT_THREADS).parent
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    with LocalPool() as pool:
        pool.do(Stage("stage", tmp_path / "entry", "counting:build", None), lambda _: None)
    assert (tmp_path / "entry/threads").read_text() == "1"


def test_only_linux_forks_unless_told(monkeypatch):
    monkeypatch.delenv("BENCH_START_METHOD", raising=False)
    for platform, expected in {"linux": "fork", "darwin": "spawn"}.items():
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            assert start_method() == expected
    monkeypatch.setenv("BENCH_START_METHOD", "spoon")
    with pytest.raises(UsageError, match="should be fork or spawn"):
        LocalPool()


@pytest.fixture
def no_fork(write, monkeypatch, real_pool):
    """Returns a function after which new workers spawn, and have no `os.fork` to call."""

    def no_fork():
        site = write("site/sitecustomize.py", NO_FORK).parent
        monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        monkeypatch.setenv("BENCH_START_METHOD", "spawn")

    return no_fork


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_without_fork_a_family_gives_the_same_numbers(name, ask, workspace, request):
    family = load_family(name)
    task, protocol = next(iter(family.check_tasks(workspace).items()))
    requests = ask(family.template, task=task, protocol=protocol)[:1]
    (expected,) = execute(requests, workspace, track=False)
    request.getfixturevalue("no_fork")()
    (record,) = execute(requests, workspace, force=True, track=False)
    assert record.status == "ok", record.error
    assert record.without_times().metrics == expected.without_times().metrics
    assert record.items == expected.items


@pytest.fixture
def stage(write, no_fork, tmp_path):
    """Makes a stage, for workers that spawn, from a line of code."""
    write("site/stages.py", "import os, time\ndef build(line, folder): exec(line)")
    no_fork()
    return lambda line: Stage("stage", tmp_path / "entry", "stages:build", line)


def test_without_fork_a_crash_is_named_and_the_next_item_is_done(stage):
    with LocalPool() as pool:
        assert "exited with code 3" in pool.do(stage("os._exit(3)"), print).error
        assert not pool.has_cached_work
        pool.do(working := stage("print('noise')"), print)
        assert pool.has_cached_work
    assert working.entry.exists()


def test_without_fork_work_ends_when_its_worker_is_killed(stage):
    line = "open('pid', 'w').write(str(os.getpid())); os.kill(os.getppid(), 9); time.sleep(60)"
    with LocalPool() as pool:
        assert "was killed" in pool.do(item := stage(line), print).error
    assert not item.entry.exists()


def test_a_group_that_macos_will_not_signal_is_no_error(stage, monkeypatch):
    def killpg(group, number):
        os.kill(group, number)
        raise PermissionError

    monkeypatch.setattr(os, "killpg", killpg)
    before = set(psutil.Process().children())
    with LocalPool() as pool:
        pool.do(stage("pass"), print)
    assert set(psutil.Process().children()) <= before


@pytest.fixture
def hub(tiny_backbone, tmp_path, monkeypatch):
    """A hub with the tiny backbone as maker/tiny, in shards. Returns what it has been asked."""
    from transformers import AutoModelForCausalLM

    files = shutil.copytree(tiny_backbone, tmp_path / "served")
    (files / "model.safetensors").unlink()
    AutoModelForCausalLM.from_pretrained(tiny_backbone).save_pretrained(
        files, max_shard_size="50KB"
    )
    assert len(list(files.glob("*.safetensors"))) > 1
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            path = files / self.path.rpartition("/")[2]
            found = "/resolve/" in self.path and path.is_file()
            content = path.read_bytes() if found else b""
            self.send_response(200 if found else 404)
            self.send_header("X-Error-Code", "" if found else "EntryNotFound")
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha1(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked
        server.shutdown()


@pytest.mark.slow
def test_a_backbone_is_fetched_before_slurm_is_asked_and_its_job_needs_no_network(
    bench_process, hub, sums, write, tmp_path, monkeypatch
):
    write("bin/squeue", "#!/bin/sh\n").chmod(0o755)
    write("bin/sbatch", "#!/bin/sh\nexit 1").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    line = f"run --method online --task {sums} --protocol quick --set task.backbone=maker/tiny"
    assert "Slurm refused" in bench_process(f"{line} --slurm --no-track", code=2).stderr

    hub.clear()
    (submitted,) = Path("runs/.slurm/logs").glob("*.pkl")  # of phase 1, which the suite pickled
    as_on_a_node = "import pickle, sys; pickle.load(sys.stdin.buffer).result()"
    subprocess.run([sys.executable, "-c", as_on_a_node], input=submitted.read_bytes(), check=True)
    assert list(tmp_path.glob("cache/phase-1/*/backbone/model.safetensors"))
    assert not hub
