import numpy as np
import pytest

from consolibench.metrics.intervals import jackknife_interval, mean_interval, paired_interval

# The 97.5th percentiles of Student's t with 1 and 2 degrees of freedom.
T_1, T_2 = 12.706205, 4.302653


def test_interval_over_seeds_by_hand():
    assert mean_interval([1, 2, 3]) == pytest.approx((2, T_2 * (1 / 3) ** 0.5))


def test_the_items_add_their_own_variance():
    margin = (T_2**2 * 1 / 3 + T_1**2 * 8 / 2) ** 0.5
    assert paired_interval([1, 2, 3], [0, 4]) == pytest.approx((2, margin))


@pytest.mark.parametrize("seeds", [2, 3, 10])
def test_a_method_that_draws_nothing_gets_the_interval_of_the_items(seeds):
    assert paired_interval([2] * seeds, [1, 2, 3]) == pytest.approx(mean_interval([1, 2, 3]))


def test_equal_values_have_a_margin_of_exactly_zero():
    assert mean_interval([0.1] * 3).margin == 0


def test_one_seed_has_no_interval():
    assert paired_interval([0.5], [0, 1]) == (0.5, None)


def test_the_jackknife_of_a_linear_statistic_is_students_interval():
    by_seed = np.array([[1.0, 0], [4, 1], [2, 7]])
    found = jackknife_interval(lambda means: means[0] - means[1], by_seed)
    assert found == pytest.approx(mean_interval([1, 3, -5]))
