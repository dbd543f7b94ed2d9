"""The learners that keep a classifier for each block, or consolidate these into a prior."""

import math
from statistics import fmean

import pytest
import torch
from consolibench.baselines.episodic.episodes import Episodes
from consolibench.baselines.episodic.episodes_blend import EpisodesBlend
from consolibench.baselines.episodic.prior import Prior

import consolibench
from consolibench.episodic import Context, Setting

HALF_NORMAL = math.sqrt(2 / math.pi)
# Blocks of one observation each. Their second moments are 1/2, 1/3 and 1/6 along the three inputs.
BLOCKS = [(2, 0, 0), (-1, 0, 0), (1, 0, 0), (0, 3, 0), (0, 1, 0), (0, 0, 1)]


def meet(method, point):
    """Returns the classifier that the method infers from a point with the label +1."""
    method.begin(Context(support=1))
    method.observe(torch.tensor([point], dtype=torch.float32), torch.ones(1, 1))
    method.end()
    return method.representation()[0]


def trained(method, blocks=BLOCKS):
    method.setup(Setting((0,), inputs=3, outputs=1, sequential=False))
    for point in blocks:
        meet(method, point)
    method.freeze()
    return method


@pytest.mark.parametrize(
    ("method", "blocks", "variances"),
    [
        (Episodes(), BLOCKS, [1 / 2, 1 / 3, 1 / 6]),
        (Prior(axes=3), BLOCKS, [1 / 2, 1 / 3, 1 / 6]),
        (Prior(axes=9), BLOCKS, [1 / 2, 1 / 3, 1 / 6]),
        (Prior(), BLOCKS, [1 / 2, 1 / 3, 0]),
        (Prior(**Prior.ablation), BLOCKS, [1, 1, 1]),
        *((method(), [], [1, 1, 1]) for method in (Episodes, EpisodesBlend, Prior)),
    ],
)
def test_one_observation_gives_the_posterior_mean_under_the_variances_learnt(
    method, blocks, variances
):
    expected = [HALF_NORMAL * variance / math.sqrt(sum(variances)) for variance in variances]
    trained(method, blocks)
    for _ in range(2):  # a test block leaves nothing behind
        assert meet(method, (1, 1, 1)).tolist() == pytest.approx(expected, abs=1e-3)


def test_the_blend_weighs_each_stored_classifier_by_its_likelihood():
    point, blocks = (math.log(3), -math.log(3), 5), [(2, 0, 0), (0, 1, 0)]
    for sharpness, share in ((1, 3 / 4), (2, 9 / 10), (50, 1)):
        blend = trained(EpisodesBlend(sharpness=sharpness), blocks)
        assert meet(blend, point).tolist() == pytest.approx([share, 1 - share, 0], abs=1e-5)


@pytest.mark.slow
def test_the_wide_ring_needs_memory_and_a_prior_makes_it_as_easy_as_the_plane(run_method):
    def holdout(method, task):
        outcomes = run_method(method, task, range(30, 38), epochs=2, trials=290).values()
        return fmean(outcome.scores.metrics["holdout_accuracy"] for outcome in outcomes)

    assert holdout("logistic", "ring-wide") < 0.7
    for method in ("episodes", "prior"):
        assert holdout(method, "ring-wide") == pytest.approx(
            holdout("logistic", "ring-hard"), abs=0.025
        )


@pytest.mark.slow
def test_a_sweep_of_logistic_cannot_take_the_control_from_episodes_on_a_wide_ring(bench):
    run = "run --task ring --protocol check --set task.width=8 --no-track"
    bench(f"{run} --method episodes,prior")
    bench(f"{run} --method logistic --set penalty=0.1,1")
    rows = consolibench.leaderboard("ring", protocol="check")
    assert {row["control"] for row in rows if row["label"] == "prior"} == {"episodes"}
