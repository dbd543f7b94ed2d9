"""The baselines, called by hand as the harness calls them."""

from contextlib import suppress
from dataclasses import replace

import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import consolibench
from consolibench.catalogue import lookup
from consolibench.continual import CannotFitError, Store, memory_size, unpack_all
from consolibench.execution.learners.importer import import_method

NAMES = list(lookup.method_files("continual"))
SHORT = {
    "steps": 20,
    "lr": 1e-2,
    "hidden": 32,
    "batch": 32,
    "vae_steps": 30,
    "dreams": 100,
    "sleep": 20,
}
SHORT |= {"refiner_steps": 5}


@pytest.fixture(scope="module")
def days():
    return consolibench.given("split-digits", params={"task.budget": 8192})


def learn(name, days, *, budget=8192, as_traces=False, **settings):
    """Return the method once it has recalled, its memory, and its answers on validation."""
    spec, memory = lookup.bundled_method(name, "continual"), {}
    kind = import_method(spec.code)
    settings = {k: v for k, v in SHORT.items() if k in spec.parameters} | settings
    form = (lambda x: 30 * x.flatten(1) - 4) if as_traces else (lambda x: x)

    def new(stream, seed):
        torch.manual_seed(seed)
        method = kind(**settings)
        method.begin(replace(stream, budget=budget, shape=(64,) if as_traces else stream.shape))
        return method

    for stream, day in days:
        x, y = day.validation
        day = replace(day, budget=budget, inputs=form(day.inputs), validation=(form(x), y))
        memory = new(stream, day.index).consolidate(memory, day)
        assert budget is None or name == "joint" or memory_size(memory) <= budget
    method = new(stream, 0)
    method.recall(memory)
    x, y = (torch.cat(part) for part in zip(*(day.validation for _, day in days), strict=True))
    with torch.no_grad():
        return method, memory, method.predict(form(x)).argmax(1) == y


def test_there_are_thirteen():
    assert len(NAMES) == 13


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("as_traces", [False, True])
def test_each_learns_within_its_budget(name, as_traces, days):
    _, _, right = learn(name, days[:2], as_traces=as_traces)
    assert right.float().mean() > 0.4  # of four classes


@pytest.mark.parametrize("name", [name for name in NAMES if name != "joint"])
def test_each_declines_a_budget_that_it_cannot_fit(name, days):
    with pytest.raises(CannotFitError):
        learn(name, days[:1], budget=60)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_each_runs_with_no_budget_and_where_labels_repeat(name):
    params = {"task.scenario": "domain", "task.budget": None}
    _, _, right = learn(name, consolibench.given("split-digits", params=params), budget=None)
    assert right.float().mean() > 0.5


@pytest.mark.parametrize("name", ["er", "derpp", "generative-replay"])
def test_replay_keeps_what_its_ablation_forgets(name, days):
    ablation = lookup.bundled_method(name, "continual").constants["ablation"]
    with_it, without = (learn(name, days[:3], steps=30, **s)[2] for s in ({}, ablation))
    assert with_it.float().mean() > without.float().mean() + 0.25


def test_the_ablation_of_refined_replay_is_er(days):
    shared = lookup.bundled_method("er", "continual").defaults | {"steps": 5, "hidden": 16}
    plain, off, on = (
        learn(name, days[:2], **shared, **more)[1]["examples"]
        for name, more in [
            ("er", {}),
            ("refined-replay", {"refinements": 0}),
            ("refined-replay", {"refiner_lr": 0.1, "contraction": 0}),
        ]
    )
    assert plain.equal(off)
    assert not plain.equal(on)


def test_the_ablation_of_gist_keeps_one_mean_for_each_class(days):
    _, memory, _ = learn("gist", days[:1], components=1, rank=0, mean_bits=8)
    (_, day), (_, means, _, axes) = days[0], unpack_all(memory["g"])
    true = torch.stack([day.inputs[day.labels == k].mean(0) for k in day.classes])
    assert torch.allclose(means, true, atol=0.003)
    assert not axes.numel()


def test_slda_with_no_budget_has_the_covariance_of_lda_on_all_days_at_once(days):
    method, memory, _ = learn("slda", days, budget=None, bits=32)
    x, y = (torch.cat([getattr(d, part) for _, d in days]) for part in ("inputs", "labels"))
    lda = LinearDiscriminantAnalysis(solver="lsqr").fit(x.flatten(1), y)
    assert method.covariance(memory).numpy() == pytest.approx(lda.covariance_, abs=3e-3)


def test_where_labels_repeat_slda_has_the_covariance_of_lda_too():
    days = consolibench.given("split-digits", params={"task.scenario": "domain", "task.budget": 9})
    method, memory, _ = learn("slda", days, budget=None, bits=32)
    x, y = (torch.cat([getattr(d, part) for _, d in days]) for part in ("inputs", "labels"))
    lda = LinearDiscriminantAnalysis(solver="lsqr").fit(x.flatten(1), y)
    assert method.covariance(memory).numpy() == pytest.approx(lda.covariance_, abs=1e-5)


@pytest.mark.parametrize("outputs", ["today", "seen", "all"])
def test_the_fisher_information_is_the_mean_squared_gradient_of_single_examples(days, outputs):
    stream, day = days[1]
    day = replace(day, inputs=day.inputs[:5])
    ewc, _, _ = learn("ewc", days[:2], outputs=outputs)
    classes = {"today": day.classes, "seen": stream.seen, "all": range(10)}[outputs]
    weights, expected = list(ewc.net.parameters()), 0
    ewc.anchor = torch.nn.utils.parameters_to_vector(weights).detach()
    for x in day.inputs:
        for log_p in ewc.net(x[None])[0, list(classes)].log_softmax(0):
            slopes = torch.autograd.grad(log_p, weights, retain_graph=True)
            expected += log_p.exp().item() * torch.cat([s.flatten() for s in slopes]).square() / 5
    assert torch.allclose(ewc.fisher_of(day), expected, rtol=1e-3, atol=1e-8)


def test_sleep_comes_every_night_for_longer_and_on_patches_of_the_mean_image(days, monkeypatch):
    inputs, bernoulli = [], torch.bernoulli
    monkeypatch.setattr(torch, "bernoulli", lambda rates: inputs.append(rates) or bernoulli(rates))
    learn("sleep-replay", days[:2], sleep=30, patch=0.5)
    assert len(inputs) == 30 + 40
    for rates in inputs:
        lit = rates[0].nonzero()
        assert (lit.amax(0) - lit.amin(0)).max() < 4
    assert torch.stack(inputs).amax(0).count_nonzero() > 40


def test_a_step_of_sleep_is_doubled_for_a_negative_weight_and_nil_for_a_large_one():
    kind = import_method(lookup.bundled_method("sleep-replay", "continual").code)
    method = kind(threshold=0.1, increase=0.01, decrease=0.02)
    method.net = torch.nn.Sequential(layer := torch.nn.Linear(5, 2))
    layer.weight.data = torch.tensor([[1, 0, -0.1, 0, -0.1], [-1, 0, 0, 0, 0]])
    layer.bias.data.zero_()
    method.dream(torch.ones(1, 5), rates=torch.tensor([1.0, 1, 1, 0, 0]), steps=1)
    expected = torch.tensor([[1, 0.01, -0.08, -0.02, -0.14], [-1, 0, 0, 0, 0]])  # one unit fires
    assert torch.allclose(layer.weight, expected)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("as_traces", [False, True])
def test_each_runs_on_days_with_one_example(name, as_traces, days):
    few = [(s, replace(d, inputs=d.inputs[:1], labels=d.labels[:1])) for s, d in days[:2]]
    method, _, _ = learn(name, few, as_traces=as_traces)
    assert method.predict(torch.zeros(1, *method.stream.shape)).isfinite().all()


def test_refining_leaves_a_gpus_generator_as_it_was(days, monkeypatch):
    restored = []
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: None)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda device: "before")
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, device: restored.append(state))
    learn("refined-replay", days[:1])
    assert restored == ["before"]


def test_the_reservoir_of_derpp_holds_each_day_alike(days):
    method, memory, _ = learn("derpp", days, budget=None, examples=200, steps=20)
    by_class = Store(method.stream, memory).labels.bincount()
    by_day = [int(by_class[list(day.classes)].sum()) for _, day in days]
    assert sum(by_day) == 200
    assert min(by_day) > 22  # 40 each, with a deviation of 6


def test_a_reservoir_that_must_shrink_drops_from_every_class_alike(days):
    """The first day is blank, so it compresses to nothing, and the second needs its room."""
    (first, blank), (second, noisy) = days[:2]
    blank = replace(
        blank, inputs=blank.inputs * (torch.arange(len(blank.labels)) == 0).view(-1, 1, 1, 1)
    )
    noisy = replace(noisy, inputs=torch.rand_like(noisy.inputs))
    settings = {"budget": 5000, "steps": 8, "bits": 8, "resolution": 8}
    method, memory, _ = learn("derpp", [(first, blank), (second, noisy)], **settings)
    counts = Store(method.stream, memory).labels.bincount(minlength=10)[list(blank.classes)]
    assert counts.min() > counts.max() / 3


@pytest.mark.parametrize("name", ["ewc", "sleep-replay", "generative-replay"])
@pytest.mark.parametrize("bits", [2, 8, 32])
def test_what_is_kept_beside_the_weights_never_breaks_the_budget(name, bits, days):
    for budget in (700, 1024, 3000):
        with suppress(CannotFitError):  # `learn` checks the size
            learn(name, days[:1], budget=budget, weight_bits=bits, steps=1, hidden=256)


@pytest.mark.parametrize("name", ["ncm", "slda"])
def test_with_room_to_spare_a_control_is_not_moved_by_one_far_column(name, days):
    far = torch.zeros(1, 8, 8).index_put(tuple(torch.tensor([[0], [4], [4]])), torch.tensor(1000.0))
    moved = [
        (s, replace(d, inputs=d.inputs + far, validation=(d.validation[0] + far, d.validation[1])))
        for s, d in days
    ]
    assert learn(name, moved, budget=1 << 17)[2].equal(learn(name, days, budget=1 << 17)[2])
