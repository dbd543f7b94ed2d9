"""Small methods that misbehave in a real container."""

import json
import re
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from consolibench.catalogue.cards import CARD
from consolibench.execution.container.config import LABEL, MAX_PROCESSES, ContainerConfig, Limits
from consolibench.execution.container.image import prepare_image
from consolibench.execution.container.transport import ContainerTransport
from consolibench.execution.learners.proxy import ProxyLearner
from consolibench.execution.runner import execute

pytestmark = pytest.mark.xdist_group("containers")  # so that each image is built once

SURVEY = """
def survey(self, paths):
    import socket, subprocess, threading
    def can_write(folder):
        try: Path(folder, 'mark').write_text(''); return True
        except OSError: return False
    status = dict(line.split(':\\t', 1) for line in open('/proc/self/status') if ':\\t' in line)
    release, threads = threading.Event(), 0
    try:
        while threads < 1000: threading.Thread(target=release.wait).start(); threads += 1
    except RuntimeError: release.set()
    return {
        'interfaces': [name for _, name in socket.if_nameindex()],
        'user': os.getuid(),
        'rights': [int(status[name], 16) for name in ('CapBnd', 'NoNewPrivs')],
        'threads': threads,
        'writable': [f for f in ('/', '/opt/suite', '/usr', '/tmp', *paths) if can_write(f)],
        'visible': [path for path in paths if os.path.exists(path)],
        'could reach the cache of root': os.access('/root', os.X_OK),
        'stored': [*map(str, Path('/opt').rglob('*.[js]*'))],
        'secrets': [name for name, value in os.environ.items() if 'hunter2' in value],
    }
def spin(self):
    self.held, end = torch.ones(1 << 26), time.process_time() + 1
    while time.process_time() < end: pass
"""
REPLIES = """import gc, io
gc.unfreeze()
out = next(f for f in gc.get_objects() if type(f) is io.BufferedWriter and f.fileno() > 2)
"""


def containers(engine):
    """The containers that were started from this test's folder."""
    return engine.ask("ps", "--all", "--quiet", f"--filter=label={LABEL}={Path.cwd()}").split()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.parametrize("relayed", [False, True])
def test_it_finds_no_labels_network_or_rights_and_is_metered(
    engine, ask, write_method, workspace, tmp_path, monkeypatch, relayed
):
    engine = replace(engine, passes_pipes=False) if relayed else engine
    monkeypatch.setenv("https_proxy", "hunter2")
    monkeypatch.setenv("HF_TOKEN", "hunter2")
    (shared := tmp_path / "weights").mkdir()
    shared.chmod(0o777)
    workspace.require_out()
    workspace.require_cache()
    places = [str(path) for path in (shared, workspace.cache, workspace.out, write_method())]
    image = prepare_image(engine, [], [], gpu=False, logs=tmp_path)
    code = ask(write_method(fields=SURVEY))[0].method.code
    config = ContainerConfig(engine, image, Limits())
    transport = ContainerTransport(config, [shared], forgets_on_reset=False)
    with closing(ProxyLearner(code, {}, transport)) as mine:
        before = mine.spent()
        mine.call("spin")
        after, found = mine.spent(), mine.call("survey", places)
    assert 100 < found.pop("threads") < MAX_PROCESSES
    assert found == {
        "interfaces": ["lo"],
        "user": 65534,
        "rights": [0, 1],
        "writable": ["/tmp"],
        "visible": [str(shared)],
        "could reach the cache of root": True,
        "stored": [],
        "secrets": [],
    }
    assert after.cpu_seconds >= before.cpu_seconds + 1
    assert after.peak_memory_mb >= before.peak_memory_mb + 200
    assert containers(engine) == []


def test_each_misbehaviour_is_harmless_or_fails_with_its_cause(
    engine, ask, write_method, workspace, caplog
):
    causes = {
        "os._exit(3)": "exited with code 3",
        "self.hoard = [torch.ones(1 << 26) for _ in range(99)]": "more than its 1 GiB",
        "Path('/usr/mine').write_text('')": "Read-only file system",
        REPLIES + "out.write(b'\\1' + bytes(7) + b'?' + bytes(8))": "malformed reply",
        REPLIES + "out.write(bytes(8) + (1 << 30).to_bytes(8, 'little'))": "the limit is",
        "print('\\x1b[2Jcleared'); os.write(1, b'x' * 9_000_000)": None,
    }
    paths = [write_method(f"method{n}", fit=lines) for n, lines in enumerate(causes)]
    with caplog.at_level("INFO", "consolibench"):
        records = execute(ask(*paths), workspace, track=False, host=Limits(memory_gib=1))
    for record, cause in zip(records, causes.values(), strict=True):
        assert cause in record.error if cause else record.status == "ok"
        assert record.provenance.container.startswith("sha256:")
    assert "?[2Jcleared" in caplog.text
    assert len(caplog.text) < 500_000
    assert containers(engine) == []


LOOK_AND_LEAVE_TRACES = """import socket, subprocess
names = [open(f'/proc/{n}/comm').read() for n in os.listdir('/proc') if n.isdigit()]
found = [*os.listdir('/dev/shm'), *Path('/tmp').glob('left'), *(n for n in names if 'sleep' in n)]
print('in', socket.gethostname(), 'found', found, hasattr(torch, 'left'))
Path('/tmp/left').touch(); Path('/dev/shm/left').touch(); torch.left = True
subprocess.Popen(['sleep', '99'], start_new_session=True)
"""
SPEND = """self.held, end = torch.ones(1 << 27), time.process_time() + 3
while time.process_time() < end: pass
del self.held
"""


def test_a_workers_jobs_share_a_container_but_no_trace_or_cost_and_a_failure_ends_it(
    engine, ask, write_method, workspace, caplog
):
    endings = [SPEND, "pass", "raise ValueError('on purpose')", "None"]
    paths = [
        write_method(f"method{n}", fit=LOOK_AND_LEAVE_TRACES + ending)
        for n, ending in enumerate(endings)
    ]
    with caplog.at_level("INFO", "consolibench"):
        records = execute(ask(*paths), workspace, track=False, host=Limits(), jobs=1)
    assert [record.status for record in records] == ["ok", "ok", "failed", "ok"]
    names, found = zip(*re.findall(r"in (\w+) found (.*)", caplog.text), strict=True)
    assert [name == names[0] for name in names] == [True, True, True, False]
    assert set(found) == {"[] False"}
    costly, cheap = (record.cost for record in records[:2])
    assert costly.cpu_seconds > cheap.cpu_seconds + 2
    assert costly.peak_memory_mb > cheap.peak_memory_mb + 400
    assert containers(engine) == []


def test_a_method_that_hangs_is_ended(engine, ask, write_method, workspace):
    requests = ask(write_method(fit="time.sleep(999)"))
    (record,) = execute(requests, workspace, track=False, host=Limits(minutes=0.1))
    assert "took more than its 0.1 minutes" in record.error
    assert containers(engine) == []


def test_no_container_outlives_a_killed_command(engine, write_method):
    path = write_method(fit="print('busy')\nwhile True: pass")
    line = f"run --container --no-track --task digits --protocol quick --seed 0 --method {path}"
    command = [sys.executable, "-m", "consolibench", *line.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        was_busy, running = "busy\n" in process.stderr, containers(engine)
        process.kill()
    assert (was_busy, len(running)) == (True, 1)
    until(lambda: not containers(engine))


def test_a_cards_requirements_become_a_layer(engine, bench, write, write_method):
    write_method("needy/method", fit="import six")
    line = (
        "run --container --no-track --json --task digits --protocol quick --seed 0 --method needy/"
    )
    write(f"needy/{CARD}", "authors: me\nlicence: MIT\nrequirements: [six]")
    assert json.loads(bench(line).stdout)[0]["status"] == "ok"
    write(f"needy/{CARD}", "authors: me\nlicence: MIT\nrequirements: [six==0.0.0]")
    assert "six==0.0.0" in bench(line, "--force", code=2).stderr


@pytest.mark.parametrize(
    ("method", "task"), [("refiner", "digits"), ("em", "ring"), ("refiner", None), ("lora", None)]
)
def test_the_scores_are_those_from_outside_and_those_are_never_reused(
    engine, ask, workspace, sums, method, task
):
    requests = ask(method, task=task or sums)
    (outside,) = execute(requests, workspace, track=False)
    fits = len([*workspace.cache.glob("fits/[!.]*")])
    (inside,) = execute(requests, workspace, track=False, host=Limits())
    assert inside.error is None
    assert (inside.id, outside.provenance.container) == (outside.id, None)
    assert inside.provenance.container
    assert len([*workspace.cache.glob("fits/[!.]*")]) == fits + (task is None)
    assert inside.metrics == pytest.approx(outside.metrics, rel=0.03, abs=0.02)
    assert execute(requests, workspace, track=False, host=Limits()) == [inside]
