"""The tests of all pairs, and simulations of how often they and the intervals err."""

from itertools import product

import numpy as np
import pytest
from scipy.special import ndtr

from consolibench.metrics.ranks import holm, surely_above
from consolibench.metrics.samples import Sample

TRIALS, ITEMS = 3000, 200
# The SDs of what a seed adds to a method, and of what suits a method in an item.
NOISES = {"seeds": (0.3, 0), "items": (0, 0.7), "both": (0.1, 0.3)}


def sample(scores, seeds=None):
    """Of an array (seeds, items)."""
    rows = dict(zip(seeds or range(len(scores)), np.asarray(scores, float), strict=True))
    by_seed = {seed: row.mean() for seed, row in rows.items()}
    return Sample(by_seed, lambda chosen: np.mean([rows[seed] for seed in chosen], axis=0))


def contest(generator, skills, seeds, noise):
    """Methods that meet the same items and splits. Each answer is right or wrong."""
    shared = generator.normal(size=ITEMS) + generator.normal(0, 0.1, (seeds, 1))
    luck = generator.normal(0, noise[0], (len(skills), seeds, 1))
    taste = generator.normal(0, noise[1], (len(skills), 1, ITEMS))
    slips = generator.normal(0, 0.5, (len(skills), seeds, ITEMS))
    return list(map(sample, np.reshape(skills, (-1, 1, 1)) + shared + luck + taste + slips > 0))


def test_holm_stops_at_the_first_that_it_cannot_reject():
    def rejected(*p):
        return holm(lambda alpha: np.array(p) <= alpha, len(p)).tolist()

    assert rejected(0.04, 0.012, 0.02, 0.024) == [False, True, False, False]
    assert rejected(0.04, 0.012, 0.016, 0.024) == [True] * 4
    assert rejected() == []


def test_two_methods_differ_just_where_their_interval_excludes_zero():
    generator, found = np.random.default_rng(0), set()
    for _ in range(200):
        a = sample(generator.normal(0.3, 1, (4, 20)), seeds=[0, 1, 2, 3])
        b = sample(generator.normal(0, 1, (5, 20)), seeds=[1, 2, 3, 4, 5])
        mean, margin = a.minus(b)
        assert surely_above([a, b]).tolist() == [[False, mean > margin], [-mean > margin, False]]
        found.add(mean > margin)
    assert found == {True, False}


def test_steady_scores_differ_unless_they_are_the_same_or_share_one_seed():
    low, high = sample([[0.1]] * 3), sample([[0.3]] * 3)
    apart = sample([[1], [1]], seeds=[2, 3])
    assert np.argwhere(surely_above([low, high, low, apart])).tolist() == [[1, 0], [1, 2]]


def test_methods_that_draw_nothing_are_told_apart_by_their_items_with_two_seeds():
    full, evicting = (sample([np.arange(32) < right] * 2) for right in (21, 14))
    assert surely_above([full, evicting]).tolist() == [[False, True], [False, False]]


def test_two_seeds_that_give_the_same_difference_by_chance_do_not_make_it_certain():
    def right(*counts):
        return sample([np.arange(200) < count for count in counts])

    assert surely_above([right(140, 140), right(133, 133), right(133, 133)]).any()
    assert not surely_above([right(140, 141), right(133, 134), right(133, 134)]).any()


def test_over_tasks_the_variances_of_the_items_add():
    generator = np.random.default_rng(0)
    a, b = generator.normal(0, 1, 2000), generator.normal(5, 3, 500)
    items = Sample.mean_over_tasks([sample([a, a]), sample([b, b])]).by_item(frozenset([0, 1]))
    assert items.var() / len(items) == pytest.approx((a.var() / 2000 + b.var() / 500) / 4)


@pytest.mark.parametrize(
    ("seeds", "noise"),
    [
        pytest.param(*case, marks=[] if case == (5, "seeds") else pytest.mark.slow)
        for case in product([2, 3, 5, 10], NOISES)
    ],
)
def test_intervals_cover_and_equal_methods_are_seldom_called_different(seeds, noise):
    generator, noise = np.random.default_rng(seeds), NOISES[noise]
    truth = ndtr(0.2 / np.linalg.norm([1, 0.1, *noise, 0.5])) - 0.5
    covered = mistaken = 0
    for _ in range(TRIALS):
        better, *equals = contest(generator, [0.2, 0, 0, 0, 0, 0], seeds, noise)
        mean, margin = better.minus(equals[0])
        covered += abs(mean - truth) <= margin
        mistaken += surely_above(equals).any()
    assert covered / TRIALS >= 0.95
    assert mistaken / TRIALS <= 0.05
