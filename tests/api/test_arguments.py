from pathlib import Path, PurePath
from types import MappingProxyType

import numpy as np
import pytest
import torch

import consolibench
from consolibench import UsageError
from consolibench.api.arguments import checked


@pytest.mark.parametrize(
    ("function", "arguments", "keywords", "message"),
    [
        ("run", (None, "digits"), {}, "`method` should be the name, file or class"),
        ("run", (["online", len], "digits"), {}, "`method`.*len"),
        ("run", ("online", 3), {}, "`task` should be a name or a file"),
        ("run", ("online",), {}, "takes method and task"),
        ("run", ("online", "digits", "quick"), {}, "and then keywords"),
        ("run", ("online", "digits"), {"param": {}}, "did you mean params"),
        ("run", ("online", "digits"), {"protocol": None}, "`protocol` should be a string"),
        ("run", ("online", "digits"), {"seeds": [0, 1]}, "`seeds` should be a whole number"),
        ("run", ("online", "digits"), {"params": "steps=1"}, "`params` should be a dict"),
        ("run", ("online", "digits"), {"params": {1: 2}}, "`params` should be a dict"),
        ("run", ("refiner", "digits"), {"params": {"steps": object()}}, "steps of refiner"),
        ("run", ("online", "digits"), {"out": None}, "`out` should be a name or a path"),
        ("run", ("online", "digits"), {"device": 0}, "`device` should be a string"),
        ("run", ("online", "digits"), {"memory": "4G"}, "`memory` should be a number"),
        ("run", ("online", "digits"), {"force": "no"}, "True or False"),
        ("leaderboard", (None,), {}, "`task`"),
        ("records_frame", ([{"id": "0"}],), {}, "`task`"),
        ("given", (["digits"],), {}, "`task`"),
        ("language_model", (["online"],), {}, "class of one method"),
    ],
)
def test_a_wrong_argument_is_a_usage_error(function, arguments, keywords, message):
    with pytest.raises(UsageError, match=message):
        getattr(consolibench, function)(*arguments, **keywords)


@pytest.mark.parametrize(
    ("name", "given", "taken"),
    [
        ("task", (PurePath("mine.yaml"), "digits"), [Path("mine.yaml"), "digits"]),
        ("task", np.array(["digits"]), ["digits"]),
        ("method", dict, dict),
        ("out", "runs", "runs"),
        ("device", torch.device("cuda:1"), "cuda:1"),
        ("seed", np.int64(1), 1),
        ("seed", None, None),
        ("memory", np.float32(2), 2.0),
        ("memory", 2, 2.0),
        ("force", 1, True),
        ("params", MappingProxyType({"sizes": (1, 2)}), {"sizes": (1, 2)}),
    ],
)
def test_an_argument_arrives_as_a_plain_value(name, given, taken):
    def keywords_of_run(*arguments, **keywords):
        return dict(zip(["method", "task"], arguments, strict=True)) | keywords

    keywords_of_run.__wrapped__ = consolibench.run  # which gives it that signature
    value = checked(keywords_of_run)(**{"method": "online", "task": "digits", name: given})[name]
    assert (value, type(value)) == (taken, type(taken))


@pytest.mark.slow
def test_numpys_numbers_and_any_iterable_of_names_are_taken():
    (record,) = consolibench.run(
        {"online"}, iter(["digits"]), protocol="quick", seed=np.int64(1), track=np.False_
    )
    assert (record["seed"], record["status"]) == (1, "ok")
