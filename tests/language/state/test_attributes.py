"""What `fit` learns is scored, or the run fails with its name."""

from contextlib import closing
from pathlib import Path

import pytest

from consolibench.core.errors import MethodError
from consolibench.execution.learners.local import LocalLearner
from consolibench.execution.learners.proxy import ProxyLearner
from consolibench.language.model.passes import score
from consolibench.language.phases.phase_two import fit_method


@pytest.fixture
def learning(method):
    """Writes a method from a line of `setup`, one of `fit`, and the shift that it then adds."""

    def learning(setup, fit, shift, *more):
        return method(
            "global np, types; import numpy as np, types",
            f"def setup(self, cache): {setup}",
            f"def fit(self, lesson): {fit}",
            "def rewrite(self, prefix):",
            f"    print(float({shift}), file=open('shifts', 'a'))",
            f"    return Update(prefix.last_step, values=torch.tensor(float({shift})))",
            *more,
        )

    return learning


@pytest.fixture
def shifts_of(plan):
    """Fits a method, and returns the shifts that it adds when it is loaded from the cache."""

    def shifts_of(path, host=LocalLearner):
        job = plan(path)
        for _ in ("fitted", "cached"):
            Path("shifts").unlink(missing_ok=True)
            with closing(host(job.code, {})) as learner:
                model = fit_method(job.setup, learner)
                score(model.backbone, [model.phase_one.examples("validation")[0]], model.hook, 1)
        return set(map(float, Path("shifts").read_text().split()))

    return shifts_of


@pytest.mark.parametrize(
    ("setup", "fit", "shift"),
    [
        ("self.x = np.zeros(3)", "self.x += 0.5", "self.x[1]"),
        ("self.x = []", "self.x.append(0.5)", "sum(self.x)"),
        ("pass", "self.x = {(1, 'a'): [torch.tensor(0.5)]}", "self.x[1, 'a'][0]"),
        ("self.x = 'none'", "self.x = 'half'", "0.5 * (self.x == 'half')"),
        ("self.net = nn.Linear(1, 1)", "self.net.x = torch.tensor(0.5)", "self.net.x"),
        ("self.inner = Mine()", "self.inner.x = 0.5", "self.inner.x"),
        ("x = [0]; self.f = lambda: x", "self.f()[0] = 0.5", "self.f()[0]"),
        (
            "self.net = nn.Linear(1, 1); self.helper = types.SimpleNamespace(net=self.net)",
            "nn.init.constant_(self.net.bias, 0.5)",
            "self.helper.net.bias",
        ),
        (
            "self.x = nn.Parameter(torch.zeros(()))",
            "self.optimiser = torch.optim.SGD(self.weights()); self.x.data += 0.5",
            "self.x",
        ),
    ],
)
def test_what_fit_learns_is_kept(shifts_of, learning, setup, fit, shift):
    assert shifts_of(learning(setup, fit, shift)) == {0.5}


@pytest.mark.slow
def test_it_is_kept_through_the_proxy(shifts_of, learning):
    assert shifts_of(learning("pass", "self.x = np.ones(1) / 2", "self.x[0]"), ProxyLearner) == {
        0.5
    }


def test_a_method_may_still_save_and_load_an_object_itself(shifts_of, learning):
    mine = learning(
        "self.x = types.SimpleNamespace(y=0)",
        "self.x.y = 0.5",
        "self.x.y",
        "def state(self): return {'y': torch.tensor(self.x.y)}",
        "def load(self, state): self.x.y = state['y'].item()",
    )
    assert shifts_of(mine) == {0.5}


@pytest.mark.parametrize(
    ("setup", "fit", "shift", "cause"),
    [
        ("self.x = types.SimpleNamespace(y=0)", "self.x.y = 1", "self.x.y", "self.x was changed"),
        ("self.f = lambda: 0", "self.f = lambda: 1", "self.f()", "self.f was changed"),
        ("pass", "self.bank.append(1)", "sum(self.bank)", "on the class or in a global"),
        ("pass", "global x; x = 1", "x", "in a global.*NameError: name 'x'"),
    ],
)
def test_what_cannot_be_kept_fails_the_run(run_method, learning, setup, fit, shift, cause):
    mine = learning(setup, fit, shift, "bank = []")
    for _ in range(2):  # no fit is left in the cache, to be scored without it
        with pytest.raises(MethodError, match=cause):
            run_method(mine)


def test_arrays_and_lists_count_as_learned_parameters(plan, learning):
    job = plan(learning("self.fixed = [1, 2]", "self.x = [np.ones((2, 3)), 4.0]", "0"))
    assert fit_method(job.setup, LocalLearner(job.code, {})).parameters == 7


@pytest.mark.parametrize("declared", [False, True])
def test_modules_are_in_evaluation_mode_unless_declared_otherwise(shifts_of, learning, declared):
    declaration = f"scored_in_training_mode = {declared}"
    mine = learning("self.net = nn.Dropout()", "pass", "self.net.training", declaration)
    assert shifts_of(mine) == {float(declared)}
