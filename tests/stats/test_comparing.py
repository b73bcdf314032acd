import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from offrail.stats.divergence import distances, divergences
from offrail.stats.trend import falling_trend
from offrail.stats.twosample import exact_tails, flag_test, number_test, vector_test
from offrail.stats.windows import Windows


def two(earlier, later):
    return Windows(np.arange(earlier + later) >= earlier, np.zeros(earlier + later, int))


@given(st.lists(st.integers(0, 30), min_size=4, max_size=4))
def test_one_stratum_is_fishers_exact_test(cells):
    a, b, c, d = cells[0] + 1, cells[1], cells[2], cells[3] + 1
    tails = exact_tails(two(a + b, c + d), np.array([a + c]), np.array([c]))
    table = [[c, d], [a, b]]
    assert tails == pytest.approx([stats.fisher_exact(table, side).pvalue for side in ("less", "greater")])


def test_strata_undo_simpsons_paradox():
    current = np.repeat([False, False, True, True], [90, 10, 10, 90])
    strata = np.repeat([0, 1, 0, 1], [90, 10, 10, 90])
    flags = np.where(strata == 0, np.arange(200) % 10 == 0, np.arange(200) % 10 != 0)
    assert flag_test(two(100, 100), flags) < 1e-9
    windows = Windows(current, strata)
    assert flag_test(windows, flags) == pytest.approx(1)
    assert windows.weights[0] @ flags == pytest.approx(windows.weights[1] @ flags)


@pytest.mark.parametrize(("earlier", "later"), [(60, 60), (600, 20)])
def test_tests_keep_their_level_on_unchanged_data(earlier, later):
    rng, size = np.random.default_rng(1), earlier + later
    windows = Windows(np.arange(size) >= earlier, rng.integers(3, size=size))
    skewed = [number_test(windows, rng.lognormal(windows.strata)) for _ in range(300)]
    tied = [number_test(windows, (rng.random(size) < 0.02).astype(float)) for _ in range(300)]
    assert np.mean(np.array(skewed) < 0.05) <= 0.07
    assert np.mean(np.array(tied) < 0.05) <= 0.07


def test_a_few_extreme_values_are_seen():
    values = np.random.default_rng(0).normal(size=200)
    values[-20:] += 8
    assert number_test(two(100, 100), values) < 0.001


def test_vectors_of_one_distribution_rarely_differ_and_a_new_cluster_does():
    rng = np.random.default_rng(0)

    def p_value(moved):
        vectors = rng.normal(size=(80, 16)).astype(np.float32)
        vectors[80 - moved :, 0] += 8
        return vector_test(two(40, 40), vectors / np.linalg.norm(vectors, axis=1, keepdims=True), rng)[0]

    assert sum(p_value(0) < 0.05 for _ in range(100)) <= 7
    assert p_value(20) < 0.001


def test_identical_vectors_do_not_differ():
    assert vector_test(two(30, 30), np.full((60, 4), 0.5, np.float32), np.random.default_rng(0))[0] > 0.05


def test_effect_sizes_match_scipy_and_stay_finite():
    rng = np.random.default_rng(0)
    before, after = rng.normal(size=50), rng.normal(1, size=70)
    gap = distances(np.r_[before, after], *two(50, 70).weights)
    assert gap.wasserstein == pytest.approx(stats.wasserstein_distance(before, after))
    assert gap.kolmogorov == pytest.approx(stats.ks_2samp(before, after).statistic)
    total = divergences(np.array([1.0, 0]), np.array([0, 1.0]), 100)
    assert np.isfinite(total).all()
    assert total.jensen_shannon > 0.9


def test_a_trend_is_one_sided_and_ignores_the_mix():
    totals, doses = np.full((1, 3), 1000), np.arange(3)
    p, fall = falling_trend(np.array([[950, 930, 910]]), totals, doses)
    assert (p < 0.001, fall) == (True, pytest.approx(0.04))
    assert falling_trend(np.array([[910, 930, 950]]), totals, doses)[0] > 0.99
    shifting = np.array([[900, 500, 100], [100, 500, 900]])
    assert falling_trend(shifting * [[0.9], [0.5]], shifting, doses)[0] == pytest.approx(0.5)
