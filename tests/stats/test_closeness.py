import numpy as np
import pytest
from scipy import stats

from oddone import closeness_test


def wiggled(symbols, size):
    return (1 + size * (-1) ** np.arange(symbols)) / symbols


@pytest.mark.parametrize(("symbols", "n1", "n2"), [(2, 12, 40), (6, 50, 50_000), (4000, 200, 200), (2000, 40, 3000)])
def test_one_distribution_is_rejected_no_more_often_than_the_level(symbols, n1, n2):
    rng = np.random.default_rng(1)
    p = rng.dirichlet(np.full(symbols, 2))
    pvalues = np.array([closeness_test(rng.multinomial(n1, p), rng.multinomial(n2, p)).pvalue for _ in range(200)])
    for level in (0.05, 0.01):
        assert (pvalues <= level).sum() <= stats.binom.ppf(0.999, 200, level)
    assert pvalues.mean() < 0.75


def test_two_symbols_agree_with_the_exact_conditional_test():
    exact = stats.fisher_exact([[30, 70], [43, 57]]).pvalue
    # Fifty matching permutations leave a relative error of about 14%.
    assert closeness_test([30, 70], [43, 57]).pvalue == pytest.approx(exact, rel=0.4)


def test_a_difference_is_found_with_far_fewer_events_than_symbols():
    rng = np.random.default_rng(2)
    result = closeness_test(rng.multinomial(1500, wiggled(50_000, 1)), rng.multinomial(10_000, wiggled(50_000, 0)))
    assert result.pvalue < 0.01
    assert result.distance == pytest.approx(1, abs=0.35)


def test_the_distance_is_not_inflated_by_sparse_counts():
    rng, p = np.random.default_rng(3), wiggled(20_000, 0)
    distances = [closeness_test(rng.multinomial(500, p), rng.multinomial(500, p)).distance for _ in range(20)]
    assert np.median(distances) < 0.1


def test_large_samples_give_the_l1_distance_and_a_positive_pvalue():
    result = closeness_test([6e11, 4e11], [1e10, 1e10])
    assert result.distance == pytest.approx(0.2, abs=1e-3)
    assert 0 < result.pvalue < 1e-300
    assert closeness_test([6e11, 4e11], [6e9, 4e9]).pvalue > 0.5
    assert closeness_test([500, 0], [0, 70]).distance == pytest.approx(2, abs=0.02)


def test_the_order_of_samples_and_symbols_and_unused_symbols_do_not_matter():
    rng = np.random.default_rng(4)
    x, y = rng.multinomial(300, wiggled(40, 0.2)), rng.multinomial(300, wiggled(40, 0))
    order = rng.permutation(41)
    assert closeness_test(np.r_[y, 0][order], np.r_[x, 0][order]) == closeness_test(x, y)


@pytest.mark.parametrize(("x", "y"), [([5], [9]), ([1, 0], [0, 1]), ([3, 0], [4, 0])])
def test_samples_that_can_show_nothing_are_not_rejected(x, y):
    result = closeness_test(x, y)
    assert (result.pvalue, result.distance) == (1, 0)


@pytest.mark.parametrize("x", [[1, 2, 3], [0, 0], [-1, 5], [0.5, 2], [np.nan, 1], [np.inf, 1], [[1, 2]]])
def test_bad_counts_are_refused(x):
    with pytest.raises(ValueError, match="count"):
        closeness_test(x, [4, 5])
