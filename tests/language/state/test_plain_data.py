from collections import Counter, OrderedDict, defaultdict, deque

import numpy as np
import pytest
import torch

from consolibench.language.state.plain_data import decode, encode

ENDLESS = []
ENDLESS.append(ENDLESS)


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 10**30, float("inf"), "é", ["list", []]],
        {(1, 2): {3}, "b": frozenset(), 0.5: ()},
        OrderedDict(z=Counter("aab"), a=deque([1], maxlen=3)),
        [np.eye(2, dtype=np.float16).T, np.array(["a", "bc"]), np.array(3), np.float32(2)],
        [torch.arange(6).view(2, 3).T, torch.zeros(0), torch.ones((), dtype=torch.bfloat16)],
    ],
)
def test_plain_data_comes_back_with_its_types_and_order(value):
    assert repr(decode(encode(value), "cpu")) == repr(value)


@pytest.mark.parametrize("value", [object(), [len], np.array([None]), defaultdict(int), ENDLESS])
def test_anything_else_is_refused(value):
    with pytest.raises(TypeError):
        encode(value)
