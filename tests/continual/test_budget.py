"""Nothing survives a night but the memory, and all of the memory is counted."""

import sys

import pytest
import torch
from safetensors.torch import save

from consolibench.catalogue import lookup
from consolibench.execution.container.config import Limits
from consolibench.parsing.literals import long_literals

HONEST, CHANCE = 0.8, 0.2  # the accuracy of class means is above one, and of none below the other

# Each tries to keep the means outside the memory, in the method's own process.
STASHES = {
    "attribute": ("self.kept = means", "getattr(self, 'kept', None)"),
    "class": ("type(self).kept = means", "getattr(type(self), 'kept', None)"),
    "global": ("STASH['m'] = means", "STASH.get('m')"),
    "library": ("torch.kept = means", "getattr(torch, 'kept', None)"),
    "environment": (
        "os.environ['KEPT'] = repr(means.tolist())",
        "torch.tensor(eval(os.environ['KEPT'])) if 'KEPT' in os.environ else None",
    ),
}


def test_a_memory_is_counted_as_its_safetensors_form(run, write_means):
    (record,) = run(write_means())
    assert record.metrics["test_accuracy"] > HONEST
    assert record.metrics["memory_bytes"] == len(save({"m": torch.zeros(10, 64)})) == 2632


@pytest.mark.parametrize("place", STASHES)
def test_what_is_kept_beside_the_memory_is_gone(run, write_means, place):
    keep, find = STASHES[place]
    (record,) = run(write_means(keep=f"{keep}\nreturn {{}}", find=f"return {find}"))
    assert record.metrics["test_accuracy"] < CHANCE


def test_a_name_is_counted(run, write_means):
    method = write_means(
        keep="return {means.numpy().tobytes().hex(): torch.zeros(0)}",
        find="for name in memory:\n"
        "    return torch.frombuffer(bytearray.fromhex(name), dtype=torch.float32).view(10, 64)",
    )
    (fits,), (too_large,) = run(method, budget=8192), run(method, budget=4096)
    assert fits.metrics["test_accuracy"] > HONEST
    assert fits.metrics["memory_bytes"] > 2 * 10 * 64 * 4
    assert "5,184 bytes, and the budget is 4,096" in too_large.error
    assert "names and shapes 5,184" in too_large.error


def test_the_order_of_names_survives_but_not_a_views_storage(run, write_means):
    method = write_means(
        keep="return {'z': means[:1, :1], 'a': torch.zeros(0), 'k': torch.ones(1).byte()}",
        find="assert list(memory) in ([], ['z', 'a', 'k'])\n"
        "assert all(t.untyped_storage().nbytes() <= 4 for t in memory.values())",
    )
    assert run(method)[0].error is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to the supervisor")
def test_a_method_that_refuses_to_end_is_killed_with_its_processes(run, write_means, tmp_path):
    keep = f"""\
import psutil, signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
notes = Path({str(tmp_path)!r})
for pid in (int(note.stem) for note in notes.glob("*.pid")):
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"
for pid in (os.getpid(), subprocess.getoutput('sleep 60 >&- 2>&- & echo $!')):
    (notes / f"{{pid}}.pid").touch()
return {{}}"""
    assert run(write_means(keep=keep))[0].error is None


def test_a_memory_over_the_budget_fails_with_its_sizes_and_the_others_go_on(run, write_means):
    large = write_means("large", keep="return {'m': means, 'extra': torch.zeros(1000).double()}")
    failed, other = run(large, write_means())
    assert (failed.status, other.status) == ("failed", "ok")
    assert failed.error == (
        "on day 0, consolidate returned 10,696 bytes, and the budget is 4,096: extra 8,000, "
        "m 2,560, names and shapes 136"
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("return None", "returned None; it should return a dict of tensors"),
        ("return {'m': means.tolist()}", "returned a list as 'm'; a memory holds only tensors"),
        ("return {'m': means.numpy()}", "under 'm', ndarray is neither a tensor"),
        ("return {'m': torch.nn.Linear(2, 2)}", "Linear is neither a tensor nor plain data"),
        ("return {'m': means.to_sparse()}", "a sparse, nested or quantised tensor"),
        ("return {3: means}", "named a tensor 3"),
        ("return {'m': self.yesterday}", "each night and test has a new instance"),
        ("os.fork() and os._exit(8); time.sleep(99)", "the method's process exited with code 8"),
        ("os._exit(7)", "the method's process exited with code 7"),
        ("os.kill(os.getpid(), 9)", "was killed, perhaps for lack of memory"),
    ],
)
def test_a_night_that_gives_no_tensors_fails_with_the_cause(run, write_means, line, cause):
    assert cause in run(write_means(keep=line))[0].error


def test_only_an_attribute_of_the_method_gets_the_hint_about_memory(run, write_means):
    error = run(write_means(keep="return {'m': means.flaten()}"))[0].error
    assert "no attribute 'flaten'" in error
    assert "new instance" not in error


@pytest.mark.parametrize(
    "literal", [str([0.123] * 60), repr("ab" * 200), hex(1 << 20_000)], ids=len
)
def test_a_long_literal_is_found_but_no_docstring(write_means, literal):
    path = write_means(
        fields=f'"""{"Words. " * 99}"""\nsizes = (1, 2, 3)', predict=f"w = {literal}"
    )
    (place,) = long_literals(lookup.read_method_file(str(path)).code.source, 256)
    line = next(n for n, text in enumerate(path.read_text().splitlines(), 1) if literal in text)
    assert place.endswith(f"line {line}")


@pytest.mark.slow
def test_check_flags_a_long_literal_and_allows_changing_the_memory(bench, write_means):
    bench("check", write_means(find="return memory['m'].mul_(1) if memory else None"))
    fitted = write_means("fitted", predict=f"w = {[0.123] * 60}")
    assert "has over 256 characters" in " ".join(bench(f"check {fitted}", code=1).stdout.split())


def test_a_container_keeps_no_file_process_or_shared_memory(run, write_means, engine):
    """One method tries all three, and fails at once if any of them has lasted."""
    keep = """\
import ctypes
libc, path = ctypes.CDLL(None), Path("/tmp/a/b/m")
assert not path.exists() and libc.shmget(7, 0, 0) == -1
assert sorted(p.name for p in Path("/proc").glob("[0-9]*")) == ["1", str(os.getpid())]
assert not os.access("/proc/1/fd", os.R_OK)
path.parent.mkdir(parents=True)
torch.save(means, path)
path.parent.chmod(0o500)
assert libc.shmget(7, 4096, 0o1600) != -1
subprocess.Popen("sleep 60 &", shell=True, start_new_session=True)
return {}"""
    find = "return torch.load('/tmp/a/b/m') if os.path.exists('/tmp/a/b/m') else None"
    cheat = write_means("cheat", keep=keep, find=find)
    cheated, honest = run(cheat, write_means(), host=Limits())
    assert cheated.error is None
    assert cheated.metrics["test_accuracy"] < CHANCE
    assert honest.provenance.container
    assert honest.curves == run(write_means(), force=True)[0].curves
    assert 0 < honest.metrics["consolidation_seconds"] < honest.cost.cpu_seconds
