import io
import json
import struct
from collections import namedtuple
from contextlib import closing

import pytest
import torch

from consolibench.core import progress
from consolibench.core.errors import MethodError
from consolibench.execution.learners import wire
from consolibench.execution.learners.local import LocalLearner
from consolibench.execution.learners.proxy import ProxyLearner
from consolibench.vision import Labelled, Readout

FUNCTIONS = """
def echo(self, value): print('noise'); os.system('echo noise'); return value
def count(self): self.n = getattr(self, 'n', 0) + 1; return self.n
def draw(self): return torch.rand(()), torch.is_grad_enabled()
def fail(self): raise ValueError('on purpose')
def leak(self): return self
def die(self): os._exit(7)
def learn(self):
    from consolibench.core import progress
    progress.report(1, loss=0.5)
"""


Pair = namedtuple("Pair", ["tokens", "prompt"])


def round_trip(message, **options):
    wire.send(stream := io.BytesIO(), message)
    return wire.receive(io.BytesIO(stream.getvalue()), **options)


def framed(text):
    return io.BytesIO(struct.pack("<Q", len(text)) + text + bytes(8))


def test_plain_data_and_tensors_that_share_memory_arrive_unchanged():
    plain = {"a": [1, 2.5, None, ("tensor", "0")], "b": True}
    assert round_trip(plain) == plain
    grid = torch.arange(6).view(2, 3)
    traces, labels = round_trip(Labelled(grid.T, grid[0]))
    assert (traces.tolist(), labels.tolist()) == (grid.T.tolist(), [0, 1, 2])


def test_a_dict_keeps_its_keys():
    keyed = {1: "number", "1": "text", (2, None): {0.5: True}}
    assert round_trip(keyed) == keyed
    with pytest.raises(TypeError, match="frozenset is neither"):
        round_trip({frozenset(): 1})


def test_tensors_in_dicts_and_named_tuples_are_moved_to_the_device(ask, write_method):
    learner = LocalLearner(ask(write_method(fields=FUNCTIONS))[0].method.code, {})
    learner.place("meta")
    moved = learner.call("echo", {3: [torch.ones(1)], "x": Pair(torch.ones(2), 1)})
    assert (moved[3][0].is_meta, moved["x"].tokens.is_meta, moved["x"].prompt) == (True, True, 1)


def test_a_module_goes_only_to_the_method_and_draws_no_numbers():
    readout, z = Readout(4, 3, hidden=5).eval().requires_grad_(False), torch.randn(2, 4)
    state = torch.get_rng_state()
    rebuilt = round_trip(readout, trusted=True)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.equal(rebuilt(z), readout(z))
    assert not rebuilt(z).requires_grad
    with pytest.raises(ValueError, match="other than tensors and plain data"):
        round_trip(readout)


@pytest.mark.parametrize(
    "stream",
    [
        framed(b"not json"),
        framed(b"[" * 100_000),
        framed(b'["tensor", "0", false]'),
        framed(json.dumps(["dataclass", "pathlib:Path", ["dict", []]]).encode()),
        framed(b'["dict", [[["list", []], 1]]]'),
        io.BytesIO(b"a stray line of text"),
    ],
)
def test_a_malformed_message_is_refused(stream):
    with pytest.raises(ValueError, match=r"Error|the limit is"):
        wire.receive(stream)


def test_a_method_in_another_process_behaves_as_one_here(ask, write_method):
    path = write_method(fields=FUNCTIONS)
    code = ask(path)[0].method.code
    path.unlink()
    with closing(ProxyLearner(code, {})) as learner:
        assert learner.call("echo", torch.ones(2)).tolist() == [1, 1]

        learner.call("count")
        learner.snapshot()
        for _ in range(2):
            assert learner.call("count") == 2
            learner.restore()

        learner.seed(5)
        with torch.no_grad():
            drawn, gradients = learner.call("draw")
        assert drawn == torch.rand((), generator=torch.Generator().manual_seed(5))
        assert not gradients

        with progress.history() as rows:
            learner.call("learn")
        assert rows == [{"loss": 0.5}]

        with pytest.raises(MethodError, match="fail raised ValueError: on purpose") as caught:
            learner.call("fail")
        assert "def fail(self)" in caught.value.__notes__[0]
        with pytest.raises(MethodError, match="Mine is neither a tensor nor plain data"):
            learner.call("leak")
        with pytest.raises(MethodError, match="exited with code 7"):
            learner.call("die")
