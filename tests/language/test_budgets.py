"""Runs under a budget, and the baselines that compress."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from lm_eval.api.instance import Instance

import consolibench
from consolibench.catalogue import lookup
from consolibench.catalogue.requests import applicable
from consolibench.core.errors import MethodError, UsageError
from consolibench.execution.container.config import Limits
from consolibench.execution.learners.local import LocalLearner, import_method
from consolibench.execution.learners.proxy import ProxyLearner
from consolibench.execution.runner import execute
from consolibench.language import Cache, Layout, harness
from consolibench.language.checks import is_batch_dependent
from consolibench.language.columns import EVICTIONS
from consolibench.language.model.hooks import Compressing
from consolibench.language.model.passes import score
from consolibench.language.phases.phase_two import fit_method

BASELINES = {m.name: m for m in applicable(lookup.bundled_task("chains-budget"))}
BY_NORM = "def compress(self, cache, slots): return cache.top(cache.values.norm(dim=-1), slots)"


def baseline(name, layout=Layout(1, 1, 2), **settings):  # noqa: B008
    torch.manual_seed(0)
    (method := import_method(BASELINES[name].code)(**settings)).setup(layout)
    return method


def cache_of(keys, values, queries, start):
    """One head's cache, from rows of two numbers. It holds every position."""
    keys, values = (torch.tensor(x, dtype=torch.float32)[None, None, None] for x in (keys, values))
    positions = torch.arange(keys.shape[3]).view(1, 1, 1, -1)
    queries = torch.tensor(queries, dtype=torch.float32)[None, None, None, None]
    tokens, carry = torch.zeros(1, queries.shape[4]), torch.zeros(*positions.shape, 2)
    return Cache(keys, values, positions, carry, queries, tokens, start, torch.zeros(0))


# The step is the last two slots. Its first query finds slot 1, and its second slot 2 and then 0.
BY_HAND = cache_of(
    keys=[[1, 0.5], [9, 0], [0, 3], [-0.1, -0.1], [0.2, -2], [0.3, 0.2]],
    values=[[1, 0], [0, 1], [5, 0], [0, 4], [0, 0], [3, 0]],
    queries=[[1, 0], [0, 1]],
    start=4,
)
AS_FIRST_STEP = replace(BY_HAND, tokens=torch.zeros(1, 6), start=0)


@pytest.mark.parametrize(
    ("name", "settings", "kept"),
    [
        ("streaming", {"sinks": 1}, [0, 4, 5]),
        ("streaming", {}, [0, 1, 5]),
        ("knorm", {}, [0, 3, 5]),
        ("vnorm", {}, [2, 3, 5]),
        ("keydiff", {}, [2, 3, 4]),
        ("tova", {}, [0, 2, 5]),
        ("h2o", {}, [1, 2, 5]),
        ("snapkv", {"reach": 0}, [0, 2, 5]),
        ("snapkv", {"reach": 1}, [1, 2, 5]),
        ("retrained", {}, [1, 2, 3]),
    ],
)
def test_each_rule_keeps_the_slots_worked_out_by_hand(name, settings, kept):
    slots = baseline(name, **settings).compress(BY_HAND, 3)
    assert slots.positions.flatten().tolist() == kept
    assert slots.values.equal(BY_HAND.values[..., kept, :])


@pytest.mark.parametrize(("sinks", "kept"), [(1, [0, 2, 5]), (0, [1, 3, 5])])
def test_untrained_gist_keeps_its_sinks_and_the_last_token_of_each_part(sinks, kept):
    slots = baseline("gist", sinks=sinks).compress(AS_FIRST_STEP, 3)
    assert slots.positions.flatten().tolist() == kept
    torch.testing.assert_close(slots.values, BY_HAND.values[..., kept, :], atol=0.02, rtol=0)


@pytest.mark.parametrize(
    ("settings", "kept"),
    [({}, [0, 4, 5]), ({"sinks": 0}, [3, 4, 5]), ({"sinks": 4}, [0, 1, 2])],
)
def test_retrained_keeps_its_sinks_and_the_last_tokens_of_the_first_step(settings, kept):
    slots = baseline("retrained", **settings).compress(AS_FIRST_STEP, 3)
    assert slots.positions.flatten().tolist() == kept


def test_after_a_merge_the_steps_queries_read_what_they_read_before():
    def read(slots):
        return (BY_HAND.queries[:, :, :, 0] @ slots.keys.mT).softmax(-1) @ slots.values

    merged, evicted = baseline("merge", ridge=1e-6), baseline("keydiff")
    torch.testing.assert_close(read(merged.compress(BY_HAND, 3)), read(BY_HAND), atol=1e-3, rtol=0)
    assert not read(evicted.compress(BY_HAND, 3)).allclose(read(BY_HAND), atol=0.1)


@pytest.mark.parametrize("name", sorted(BASELINES.keys() - {"full"}))
def test_each_baseline_keeps_to_any_budget_and_with_all_slots_is_plain(name, backbone, examples):
    method = baseline(name, Layout(3, 2, 8))
    tight, whole = (Compressing(method.compress, k, backbone.frequencies) for k in (0.07, 1))
    plain, tight, whole = (score(backbone, examples[3:4], h, 1).loss for h in (None, tight, whole))
    torch.testing.assert_close(whole, plain, rtol=1e-5, atol=0)
    assert not tight.allclose(plain, rtol=1e-3)


def test_the_control_is_chosen_among_all_evictions():
    assert {n for n, m in BASELINES.items() if m.constants.get("role") == "control"} == {*EVICTIONS}


def test_the_full_cache_scores_as_online_does(run_method, budgeted):
    full, online = run_method("full", budgeted), run_method("online")
    assert full.artefacts["replies.jsonl"] == online.artefacts["replies.jsonl"]
    for metric in ("test_loss", "val_loss"):
        assert full.scores.metrics[metric] == pytest.approx(online.scores.metrics[metric], 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "lr"), [("gist", 3e-3), ("retrained", 1e-3)])
def test_training_under_a_budget_lowers_the_loss(run_method, few_chains, name, lr):
    def metrics(lr):
        return run_method(name, few_chains, **{"task.keep": 0.334, "lr": lr}).scores.metrics

    trained, untrained = metrics(lr), metrics(1e-12)
    assert trained["val_loss"] < 0.8 * untrained["val_loss"]
    assert 50_000 < trained["learned_parameters"] < 300_000


@pytest.mark.slow
def test_a_learned_eviction_beats_a_random_one(run_method, few_chains):
    learned, random = (
        run_method(name, few_chains, **{"task.keep": 0.5}).scores
        for name in ("learned-eviction", "random")
    )
    assert learned.metrics["val_loss"] < 0.5 * random.metrics["val_loss"]
    assert not learned.batch_dependent
    assert not random.batch_dependent
    assert random.metrics["learned_parameters"] == 0


@pytest.mark.slow
def test_through_the_proxy_every_number_is_the_same(run_method, budgeted, few_chains, write):
    content = json.loads(few_chains.read_text())
    del content["protocols"]["quick"]["sweep"]
    whole = write("whole.yaml", json.dumps(content))
    for name, task, settings in [("gist", budgeted, {}), ("refiner", whole, {"trained": False})]:
        here = run_method(name, task, force=True, **settings)
        there = run_method(name, task, force=True, host=ProxyLearner, **settings)
        assert (there.scores, there.artefacts) == (here.scores, here.artefacts)


def test_training_and_scores_are_kept_for_each_budget(run_method, method, budgeted):
    noting = method("def fit(self, lesson): print(lesson.keep, file=open('fits', 'a'))", BY_NORM)
    half, quarter, again = (
        run_method(noting, budgeted, **{"task.keep": keep}).scores for keep in (0.5, 0.25, 0.5)
    )
    assert Path("fits").read_text().split() == ["0.5", "0.25"]
    assert half == again
    assert all(half.metrics[name] != quarter.metrics[name] for name in ("test_loss", "val_loss"))


@pytest.mark.parametrize(
    ("lines", "shared"),
    [
        ([BY_NORM, "unique = 1"], True),
        (["def compress(self, c, slots): return c.top(torch.rand(c.keys.shape[3]), slots)"], False),
        (
            [
                "def __post_init__(self): self.by = [torch.rand(()).item()]",
                "def compress(self, c, n): return c.top((c.positions * self.by[0]).sin(), n)",
            ],
            False,
        ),
    ],
)
def test_seeds_share_their_scores_only_if_nothing_is_drawn(plan, method, budgeted, lines, shared):
    job = plan(method(*lines), budgeted)
    setups = (replace(job.setup, seed=seed, fit=Path(f"fit-{seed}")) for seed in (0, 1))
    first, second = (harness.run(s, LocalLearner(job.code, {}))[s.seed] for s in setups)
    assert (first.scores.items == second.scores.items) == shared
    assert (second.carried.cpu_seconds > 0) == shared


@pytest.mark.parametrize(
    ("scores", "dependent"),
    [
        ("cache.values.norm(dim=-1)", False),
        ("torch.rand(cache.positions.shape[1:])", False),
        ("cache.values.norm(dim=-1).mean(0)", True),
        ("(cache.positions * len(Mine.evicted)).sin()", True),  # a memory outside the budget
    ],
)
def test_a_dependence_on_other_texts_or_calls_is_flagged(plan, method, budgeted, scores, dependent):
    mine = method(
        "evicted = []",
        "def compress(self, cache, slots):",
        "    Mine.evicted = [*Mine.evicted, cache.keys] if cache.start else []",
        f"    return cache.top({scores}, slots)",
    )
    job = plan(mine, budgeted)
    assert is_batch_dependent(fit_method(job.setup, LocalLearner(job.code, {}))) == dependent


def test_only_a_reference_may_change_the_backbone_or_exceed_the_budget(
    run_method, method, budgeted
):
    weights = "def fit(self, lesson): return lesson.backbone.model.state_dict()"
    with pytest.raises(MethodError, match="only a reference may"):
        run_method(method("role = 'control'", weights, BY_NORM), budgeted)
    with pytest.raises(UsageError, match="only a reference may be unlimited"):
        run_method(method("unlimited = True", BY_NORM), budgeted)


@pytest.mark.parametrize(
    ("name", "task", "settings", "cause"),
    [
        (
            "refiner",
            "chains-budget",
            {},
            r"needs `compress` \(the tasks that fit it are chains, gao",
        ),
        (
            "gist",
            "chains",
            {},
            r"fit it are chains-budget, facts, gsm8k-budget, xquad\)",
        ),
        ("refiner", "chains", {"task.keep": 0.5}, "task.keep needs `compress`"),
        ("gist", "chains-budget", {"task.keep": 0}, "greater than 0"),
        ("gist", "chains-budget", {"task.keep": 1.5}, "less than or equal to 1"),
        ("gist", "chains-budget", {"task.keep": None}, "gist needs a budget"),
    ],
)
def test_a_method_or_a_budget_that_does_not_fit_is_refused(plan, name, task, settings, cause):
    with pytest.raises(UsageError, match=cause):
        plan(name, task, **settings)


def test_a_method_that_rewrites_may_still_call_something_compress(run_method, method):
    mine = method(
        "def setup(self, cache): self.compress = nn.Linear(cache.size, cache.size)",
        "def compress(self, x): ...",
        "def rewrite(self, p): return Update(p.last_step, self.compress(p.at(p.last_step)[0]))",
    )
    assert run_method(mine).scores.metrics["key_drift"] > 0


@pytest.mark.slow
def test_lm_eval_gets_the_model_under_its_budget(budgeted, sums):
    def likelihood(name, task, **params):
        model = consolibench.language_model(name, task, protocol="quick", params=params)
        return model.loglikelihood([Instance("loglikelihood", {}, ("One\ntwo\n", "three"), 0)])[0][
            0
        ]

    plain = likelihood("online", sums)
    assert likelihood("knorm", budgeted, **{"task.keep": 1}) == pytest.approx(plain, 1e-5)
    assert likelihood("knorm", budgeted) != pytest.approx(plain, 1e-3)
    with pytest.raises(UsageError, match="Choose one budget"):
        likelihood("knorm", "chains-budget")
    given = consolibench.given(budgeted, protocol="quick")
    assert (given.lesson.keep, given.prefix.keys.ndim) == (0.5, 5)


@pytest.mark.slow
def test_a_user_goes_from_a_new_method_to_its_check_its_board_and_its_figure(bench, few_chains):
    started = bench("new mine --family language --hook compress")
    assert "bench run --method mine --task chains-budget" in started.stderr
    bench("check mine")
    task = f"--task {few_chains} --protocol quick"
    bench(f"run --method mine,vnorm,full {task} --no-track")
    board = json.loads(bench(f"leaderboard {task} --format json").stdout)
    rows = {row["label"]: row for row in board}
    assert rows["mine"]["metrics"]["learned_parameters"] == 3 * 4 * 24
    assert "vnorm" in json.dumps(rows["mine"])  # its control
    assert (rows["full"]["rank"], rows["full"]["metric"]) == (None, "accuracy")
    assert "losses" not in bench(f"plot {task}").stdout
    drawn = csv.DictReader(Path("figures/budgets.csv").read_text().splitlines())
    assert {row["keep"] for row in drawn if row["method"] == "mine"} == {"0.5", "0.334"}


def test_in_a_container_the_scores_are_those_from_outside(engine, ask, budgeted, workspace):
    requests = ask("gist", task=budgeted)
    (outside,) = execute(requests, workspace, track=False)
    (inside,) = execute(requests, workspace, track=False, host=Limits())
    assert inside.provenance.container
    assert inside.metrics == pytest.approx(outside.metrics, rel=0.03, abs=0.02)


@pytest.mark.parametrize("method", ["all", "streaming"])
def test_runs_with_and_without_a_budget_are_asked_for_apart(bench, method):
    refusal = bench(f"run --method {method} --task chains --set task.keep=none,0.5", code=2).stderr
    assert "No method fits chains with each of these values; run them one by one." in refusal
