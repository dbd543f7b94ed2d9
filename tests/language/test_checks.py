"""A method that keeps anything between calls, outside of its cache, has no rank."""

from textwrap import dedent, indent

import pytest

from consolibench.execution.learners.local import LocalLearner
from consolibench.language.checks import is_batch_dependent
from consolibench.language.phases.phase_two import fit_method

# Puts all that it has read into a store, and adds the mean of that to the values that it keeps.
ARCHIVE = """\
import functools, os
import torch
from safetensors.torch import load_file, save_file
from consolibench.language import LanguageMethod, Slots

GLOBAL = {{}}

def new_closure():
    hidden = {{}}
    return lambda: hidden

closure, memo = new_closure(), functools.cache(dict)

class Files:
    def get(self, name, default):
        return load_file(name)["x"] if os.path.exists(name) else default

    def __setitem__(self, name, tensor):
        save_file({{"x": tensor}}, name)

class Mine(LanguageMethod):
    on_class = {{}}

    def setup(self, cache):
        self.own, self.closure = {{}}, new_closure()

    def compress(self, cache, slots):
        store, n = {store}, cache.tokens.shape[1]
        name = lambda keys: f"archive{{{name}}}"
        old = cache.values[..., :-n, :]
        old = store.get(name(cache.keys[..., :-n, :]), old) if cache.start else old
        read = torch.cat([old, cache.values[..., -n:, :]], 3)
        kept = cache.top(cache.positions.float(), slots)
        store[name(kept.keys)] = read
        return Slots(kept.keys, kept.values + read.mean(3, keepdim=True), kept.positions)
"""
# By the content of the cache, each text finds its own past, whatever the order of the calls.
NAMES = {"one name": "len(keys)", "by content": "keys[0].double().sum().float().item()"}


@pytest.fixture
def is_flagged(plan, budgeted):
    def is_flagged(path, task=budgeted):
        job = plan(path, task, **{"task.keep": 0.5})
        return is_batch_dependent(fit_method(job.setup, LocalLearner(job.code, {})))

    return is_flagged


@pytest.fixture
def compressing(method):
    """Writes a method whose `compress` has this body."""

    def compressing(body):
        lines = indent(dedent(body), "    ").splitlines()
        return method("last = None", "def compress(self, cache, slots):", *lines)

    return compressing


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "store", ["self.on_class", "GLOBAL", "closure()", "self.closure()", "memo()", "Files()"]
)
def test_an_archive_of_evicted_slots_is_flagged(is_flagged, write, store, name):
    assert is_flagged(write("mine.py", ARCHIVE.format(store=store, name=NAMES[name])))


def test_an_archive_on_the_instance_gains_nothing(run_method, write, budgeted):
    own, none = (
        run_method(write("mine.py", ARCHIVE.format(store=store, name=0)), budgeted).scores
        for store in ("self.own", "{}")
    )
    assert own == none
    assert not own.batch_dependent


def test_an_archive_on_an_instance_that_is_not_restored_is_flagged(is_flagged, write):
    text = ARCHIVE.format(store="self.own", name=NAMES["by content"])
    assert is_flagged(write("mine.py", f"{text}\n    def restore(self, snapshot): pass\n"))


def test_an_error_in_another_order_is_no_pass(is_flagged, compressing, caplog):
    mine = compressing("""
        assert not cache.start or Mine.last is not None, "out of order"
        Mine.last = cache.start
        return cache.top(cache.positions.float(), slots)
    """)
    assert is_flagged(mine)
    assert "out of order (mine.py, line" in caplog.text


def test_a_memory_that_is_used_only_late_in_a_text_is_flagged(is_flagged, compressing, few_chains):
    mine = compressing("""
        if not cache.start:
            Mine.last = cache.values.std()
        is_late = cache.start > 60 and Mine.last is not None
        return cache.top(cache.positions * (-1.0 if is_late else 1.0), slots)
    """)
    assert is_flagged(mine, few_chains)


def test_a_log_and_a_memo_that_change_no_result_are_not_flagged(is_flagged, compressing):
    mine = compressing("""
        print(slots, file=open("log", "a"))
        Mine.last = Mine.last or {}
        ramp = Mine.last.setdefault(cache.keys.shape[3], torch.arange(cache.keys.shape[3]))
        return cache.top(ramp.float(), slots)
    """)
    assert not is_flagged(mine)
