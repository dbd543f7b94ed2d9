"""The processes that a method starts can import its modules."""

import pytest

from consolibench.execution.runner import execute

pytestmark = pytest.mark.slow  # each worker is a new Python that imports torch

FIELDS = "@staticmethod\ndef twice(x):\n    return {factor} * x"
WITH_JOBLIB = """\
import joblib, helper
calls = joblib.delayed(self.twice)(3), joblib.delayed(helper.negated)(3)
assert joblib.Parallel(2)(calls) == [{factor} * 3, -3]"""
WITH_SPAWN = """\
import multiprocessing
with multiprocessing.get_context("spawn").Pool(1) as pool:
    assert pool.apply(self.twice, [3]) == 6"""


@pytest.mark.parametrize("fit", [WITH_JOBLIB, WITH_SPAWN], ids=["joblib", "spawn"])
def test_a_function_of_the_method_runs_in_a_new_python(ask, write, write_method, workspace, fit):
    write("method/helper.py", "def negated(x): return -x")
    method = write_method("method/mine", FIELDS.format(factor=2), fit.format(factor=2))
    (record,) = execute(ask(method), workspace, track=False)
    assert record.error is None


def test_debugging_gives_each_method_workers_of_its_own(ask, write, write_method, workspace):
    write("method/helper.py", "def negated(x): return -x")
    methods = [
        write_method(f"method/times{n}", FIELDS.format(factor=n), WITH_JOBLIB.format(factor=n))
        for n in (2, 3)
    ]
    assert [r.status for r in execute(ask(*methods), workspace, debug=True)] == ["ok", "ok"]
