"""The baselines, called by hand as the harness calls them."""

from contextlib import suppress
from dataclasses import replace

import pytest
import torch
from scipy.stats import multivariate_t
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

import consolibench
from consolibench.catalogue import lookup
from consolibench.continual import (
    CannotFitError,
    Day,
    Kernel,
    Store,
    Stream,
    claims,
    memory_size,
    unpack_all,
)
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
SHORT |= {"refiner_steps": 5, "moves": 3, "width": 100, "coordinates": 24}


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


def test_the_claim_has_every_baseline_that_keeps_summaries_or_examples():
    keeps = {name: lookup.bundled_method(name, "continual").constants["keeps"] for name in NAMES}
    assert {name for name in NAMES if keeps[name] == "summaries"} == set(claims.SUMMARIES)
    assert {name for name in NAMES if keeps[name] == "examples"} == {*claims.EPISODES, "joint"}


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


@pytest.fixture(scope="module")
def rounds():
    """Two days that come twice, and the same examples in one round."""
    params = {"task.budget": 8192, "task.days": 2}
    return [consolibench.given("split-digits", params=params | {"task.rounds": n}) for n in (2, 1)]


def one_day_again(days):
    """Return the first two days, and then the first once more with only three examples."""
    (_, first), (stream, _) = days[:2]
    few = {"inputs": first.inputs[:3], "labels": first.labels[:3]}
    return [*days[:2], (stream, replace(first, index=2, earlier=stream.seen, **few))]


@pytest.mark.parametrize("name", [*claims.SUMMARIES, *claims.EPISODES, "joint", "icarl", "er"])
def test_a_class_that_comes_back_keeps_what_was_known_of_it_and_of_the_others(name, days):
    before, after = (learn(name, each)[2] for each in (days[:2], one_day_again(days)))
    assert after.float().mean() > before.float().mean() - 0.1


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_each_learns_in_rounds_within_its_budget(name, rounds):
    assert learn(name, rounds[0])[2].float().mean() > 0.3  # of ten classes


@pytest.mark.parametrize("name", ["ncm", "slda", "ranpac"])
def test_with_no_budget_sums_over_rounds_are_those_of_one_round(name, rounds):
    twice, once = (learn(name, each, budget=None) for each in rounds)
    if name == "ranpac":  # its λ is chosen on the last day alone
        found, expected = (method.unpacked(memory)[0] for method, memory, _ in (twice, once))
    else:
        found, expected = twice[0].w, once[0].w
    assert torch.allclose(found, expected, atol=1e-3 * float(expected.abs().max()))


def test_with_no_budget_qda_has_each_classes_moments_over_rounds_and_reads_them_as_t(rounds):
    from consolibench.baselines.continual.qda import whitened

    days = rounds[0]
    method, memory, _ = learn("qda", days, budget=None, as_traces=True, prior=1e-6, coordinates=4)
    x, y = (torch.cat([getattr(d, part) for _, d in days]) for part in ("inputs", "labels"))
    z, expected = whitened(30 * x.flatten(1) - 4, memory["f"]), []
    for rows in (z[y == k] for k in range(10)):
        t = multivariate_t(rows.mean(0), rows.T.cov(correction=0), df=method.freedom)
        expected.append(len(rows) * torch.tensor(t.pdf(z)))
    expected = torch.stack(expected, 1) / sum(expected)[:, None]
    assert torch.allclose(method.predict(30 * x.flatten(1) - 4), expected.float(), atol=2e-3)


def test_at_full_rank_ppca_has_each_classes_moments_over_rounds_and_reads_them_as_t(rounds):
    days = [(s, replace(d, inputs=d.inputs * (torch.arange(8) < 3))) for s, d in rounds[0]]
    method, _, _ = learn("ppca", days, budget=None)  # only 24 pixels vary, and the rank is 32
    x, y = (torch.cat([getattr(d, part) for _, d in days]) for part in ("inputs", "labels"))
    method.sigma, x, expected = 0.5, x.flatten(1), []
    for rows in (x[y == k] for k in range(10)):
        sigma = rows.T.cov(correction=0) + 0.5**2 * torch.eye(64)
        expected.append(torch.tensor(multivariate_t(rows.mean(0), sigma, df=10).logpdf(x)))
    expected = torch.stack(expected, 1).softmax(1).float()
    assert torch.allclose(method.predict(x.view(-1, 1, 8, 8)), expected, atol=2e-3)


def test_ppca_keeps_some_noise_where_its_axes_hold_all_the_examples(days):
    (stream, day), rows = days[0], slice(20)
    x, y = day.inputs[rows].flatten(1), day.labels[rows]
    few = replace(day, inputs=day.inputs[rows], labels=y)
    method, _, _ = learn("ppca", [(stream, few)], budget=None)
    within = torch.cat([x[y == k] - x[y == k].mean(0) for k in day.classes]).square().mean()
    assert method.sigma**2 == pytest.approx(method.floor * float(within), rel=1e-3)


def test_with_no_budget_ranpac_is_ridge_regression_on_all_days_at_once(days):
    method, memory, _ = learn("ranpac", days[:3], budget=None)
    x, y = (torch.cat([getattr(d, part) for _, d in days[:3]]) for part in ("inputs", "labels"))
    ridge = Ridge(float(method.unpacked(memory)[2]), fit_intercept=False)
    expected = ridge.fit(h := method.features(x), torch.eye(10)[y]).predict(h)
    assert (h @ method.weights).numpy() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("visits", [1, 3])
def test_distillation_brings_the_herded_examples_nearer_to_their_class(days, visits):
    stream, day = days[0]
    settings = {"budget": 1500, "bits": 3, "resolution": 12, "as_traces": True}
    x = 30 * day.inputs.flatten(1) - 4
    parts = [
        (stream, replace(day, inputs=day.inputs[n::visits], labels=day.labels[n::visits], index=n))
        for n in range(visits)
    ]

    def distance(name, **more):
        method, memory, _ = learn(name, parts, **settings, **more)
        store, k = method.store(memory), day.classes[0]
        kernel = Kernel(store.at_resolution(x))
        a, b = kernel(store.inputs[store.labels == k]), kernel(x[day.labels == k])
        return sum(
            sign * kernel.between(*pair).mean()
            for sign, pair in [(1, (a, a)), (-2, (a, b)), (1, (b, b))]
        )

    assert distance("distil", moves=40) < 0.7 * distance("distil", moves=0)


def test_icarl_holds_the_old_classes_outputs_on_todays_inputs_to_yesterdays(days):
    (_, first), (_, second) = days[:2]

    def old_outputs(days, **settings):
        method = learn("icarl", days, steps=60, **settings)[0]
        return method.net(second.inputs)[:, list(first.classes)].sigmoid().detach()

    yesterday = old_outputs(days[:1])
    held, free = (old_outputs(days[:2], distillation=on) - yesterday for on in (True, False))
    assert held.abs().mean() < free.abs().mean() / 2


def test_kin_tell_apart_classes_with_the_same_mean_and_covariance_and_are_revised_in_rounds():
    from consolibench.submissions.kin.method import Kin

    torch.manual_seed(0)
    labels, sides = torch.arange(800) % 2, torch.randint(4, (800,))
    angles = torch.pi / 2 * (sides + labels / 2)  # a cross, and the same cross turned
    x = torch.stack([angles.cos(), angles.sin()], 1) + torch.randn(800, 2) / 10

    def accuracy(kin):
        method, memory = Kin(kin=kin), {}
        method.begin(Stream((2,), classes=2, seen=(0, 1), seed=0, budget=2000))
        for index, rows in enumerate([slice(0, 600), slice(600, 610)]):
            day = Day(x[rows], labels[rows], (x[:0], labels[:0]), index, 2, (0, 1), 2000)
            memory = method.consolidate(memory, day)
        method.recall(memory)
        return (method.predict(x[610:]).argmax(1) == labels[610:]).float().mean()

    assert accuracy(kin=1) < 0.7
    assert accuracy(kin=8) > 0.95


@pytest.mark.parametrize("classifier", ["perceptron", "convnet", "kernel"])
@pytest.mark.parametrize("name", ["herding", "gist"])
def test_examples_and_dreams_have_the_same_choice_of_classifiers(name, classifier, days):
    right = learn(name, days[:2], classifier=classifier, steps=10, channels=4)[2]
    assert right.float().mean() > 0.7


@pytest.mark.parametrize("name", ["ncm", "distil", "gist"])
def test_a_memory_may_be_of_an_images_gradient_features(name, days):
    assert learn(name, days[:2], cells=2)[2].float().mean() > 0.7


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


@pytest.fixture(scope="module")
def large_first_day():
    """A day of eight classes, and one of two."""
    params = {"task.budget": 8192, "task.days": 2, "task.first_day": 8}
    return consolibench.given("split-digits", params=params)


def test_gist_gives_a_large_first_day_the_bytes_of_its_classes(large_first_day):
    _, memory, _ = learn("gist", large_first_day[:1])
    assert 0.7 * 8192 < memory_size(memory) <= 0.8 * 8192


def test_gist_revises_a_class_that_comes_back_and_counts_all_its_examples(rounds):
    settings = {"components": 1, "mean_bits": 8, "spread": 5}
    twice, once = (unpack_all(learn("gist", each, **settings)[1]["g"]) for each in rounds)
    assert torch.cat(twice[::4]).equal(torch.cat(once[::4]))  # the classes, with their sizes
    assert (torch.cat(twice[1::4]) - torch.cat(once[1::4])).abs().mean() < 0.015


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


def test_the_reservoir_of_derpp_holds_more_of_a_day_with_more_classes(large_first_day):
    method, memory, _ = learn("derpp", large_first_day, budget=None, examples=200)
    by_class = Store(method.stream, memory).labels.bincount()
    assert 22 < by_class[list(large_first_day[1][1].classes)].sum() < 58  # 40, give or take 6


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
