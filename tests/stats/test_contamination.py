import numpy as np
import pytest
from scipy import stats

from benchmarks.papers.coal import BASELINE, CONTAMINANT, coal
from oddone import contamination_test
from oddone.stats.contamination import asymptotic_power, fit_mixture, fitted_contamination_test, limit_law
from oddone.stats.contamination.pair import Pair
from oddone.stats.contamination.stable import stable_isf, stable_sf
from oddone.stats.contamination.sums import sum_tail


def exponential(mean):
    return stats.expon(scale=mean)


MINING = exponential(166.206), exponential(592.922)
WIDER = stats.norm(), stats.norm(0, np.sqrt(3))


def statistics(f0, f1, n, trials, p=0):
    rng, size = np.random.default_rng(0), (trials, n)
    samples = np.where(rng.random(size) < p, f1.rvs(size, random_state=rng), f0.rvs(size, random_state=rng))
    return np.expm1(Pair(f0, f1).log_ratio(samples)).sum(axis=1)


def test_the_coal_series_gives_the_printed_test():
    result = contamination_test(coal(), BASELINE, CONTAMINANT)
    assert result.statistic == pytest.approx(574.871, abs=5e-4)
    assert result.limit.index == pytest.approx(1.404774, abs=1e-6)
    assert result.statistic / result.limit.scale == pytest.approx(45.77311, abs=1e-4)
    assert result.limit.pvalue(result.statistic) == pytest.approx(0.002102145, abs=1e-8)
    assert result.pvalue == pytest.approx(0.0021, abs=2e-5)
    assert result.fraction == pytest.approx(0.171379 + 0.023093, abs=1e-5)


def test_the_coal_series_needs_three_points_and_no_more():
    two, three = fit_mixture(coal(), 2), fit_mixture(coal(), 5)
    assert two.means == pytest.approx([166.206, 592.922], abs=2e-3)
    assert two.weights[1] == pytest.approx(0.175149, abs=1e-6)
    assert three.means == pytest.approx([171.587, 595.495, 29.0972], abs=2e-3)
    assert three.weights == pytest.approx([0.805528, 0.171379, 0.023093], abs=1e-6)
    assert (two.is_global, three.is_global) == (False, True)
    assert fitted_contamination_test(coal()).pvalue < 0.05


@pytest.mark.parametrize(("family", "clean"), [("exponential", exponential(37)), ("normal", stats.norm(-12))])
def test_the_level_survives_fitting_both_parts_to_the_data(family, clean):
    samples = clean.rvs((150, 40), random_state=1)
    rejected = sum(fitted_contamination_test(row, family).pvalue <= 0.05 for row in samples)
    assert 1 <= rejected <= stats.binom.ppf(0.999, 150, 0.05)


@pytest.mark.parametrize(("index", "quantiles"), [(1, [6.7612, 65.653]), (1.5, [2.1457, 11.6541]), (2, [1.8124, 3.29])])
def test_stable_quantiles_match_table_4(index, quantiles):
    assert [stable_isf(0.1, index), stable_isf(0.01, index)] == pytest.approx(quantiles, abs=1e-3)


@pytest.mark.parametrize("x", [2, 31, 1e4, 1e12])
def test_the_stable_tail_matches_levys_closed_form(x):
    assert stable_sf(x, 0.5) == pytest.approx(stats.levy.sf(x), rel=1e-6)


def test_normalising_constants_and_power_match_the_paper():
    assert limit_law(*MINING, 500).scale == pytest.approx(0.4881128 * 500**0.7196832, rel=1e-5)
    assert limit_law(*WIDER, 500).scale == pytest.approx(0.7274158 * (500 / np.sqrt(np.log(500))) ** (2 / 3))
    assert asymptotic_power(*MINING, 1000, 0.05) == pytest.approx(0.996379, abs=1e-6)
    assert asymptotic_power(*WIDER, 100, 0.05) == pytest.approx(0.1652201, abs=1e-6)


@pytest.mark.parametrize(
    ("f0", "f1", "p", "index"),
    [
        (exponential(3), exponential(1), 0, 2),
        (exponential(0.1), exponential(0.2), 0, 2),
        (exponential(0.1), exponential(0.2), 0.3, 1),
        (exponential(2), exponential(2.2), 0.3, 2),
        (stats.norm(), stats.norm(0, np.sqrt(2)), 0, 2),
        (stats.norm(), stats.norm(1, 2), 0, 4 / 3),
        (stats.poisson(3), stats.poisson(4), 0.1, 2),
    ],
)
def test_limits_describe_simulated_statistics(f0, f1, p, index):
    limit = limit_law(f0, f1, 1000, p)
    assert limit.index == pytest.approx(index)
    # The boundary cases converge at a logarithmic rate.
    assert np.mean(statistics(f0, f1, 1000, 1000, p) > limit.critical_value(0.1)) == pytest.approx(0.1, abs=0.04)


def test_no_limit_is_claimed_for_an_unknown_heavy_tail():
    assert limit_law(stats.norm(), stats.cauchy(), 100) is None
    with pytest.raises(ValueError, match="no limit"):
        asymptotic_power(stats.norm(), stats.cauchy(), 100, 0.1)


@pytest.mark.parametrize("n", [1, 4, 60])
@pytest.mark.parametrize(
    "pair",
    [MINING, (stats.norm(), stats.cauchy()), (stats.norm(), stats.norm(0, 0.3)), (stats.poisson(2), stats.poisson(5))],
)
def test_the_pvalue_matches_simulation_for_any_pair_and_size(pair, n):
    simulated, terms = statistics(*pair, n, 20_000), Pair(*pair).terms(0)
    for total in np.quantile(simulated, [0.95, 0.99], method="higher"):
        expected = np.mean(simulated >= total - 1e-9)
        assert sum_tail(*terms, n, total) == pytest.approx(expected, abs=4 * np.sqrt(expected / 20_000))


@pytest.mark.parametrize(("ones", "p0"), [(3, 0), (9, 0), (40, 0), (30, 0.2)])
def test_two_symbols_give_the_binomial_tail_or_a_bound_on_it(ones, p0):
    result = contamination_test(np.arange(200) < ones, stats.bernoulli(0.01), stats.bernoulli(0.5), p0=p0)
    exact = stats.binom.sf(ones - 1, 200, 0.01 + 0.49 * p0)
    assert 0.999 * exact <= result.pvalue <= (1.01 if exact > 1e-6 else 100) * exact


@pytest.mark.parametrize(
    ("samples", "pair"),
    [([0.1, 1e9], MINING), ([500.0] * 1000, WIDER), ([0.5, 1.5], (stats.uniform(), stats.uniform(0, 2)))],
)
def test_extreme_samples_give_a_tiny_pvalue_that_is_not_zero(samples, pair):
    result = contamination_test(samples, *pair)
    assert 0 < result.pvalue < 1e-20
    assert result.posterior[-1] == pytest.approx(1)


def test_the_interval_covers_the_fraction_and_bounds_each_posterior():
    rng, covered = np.random.default_rng(5), 0
    for _ in range(100):
        result = contamination_test(rng.normal(3 * (rng.random(200) < 0.1)), stats.norm(), stats.norm(3))
        covered += result.interval[0] <= 0.1 <= result.interval[1]
        assert np.all(np.diff([result.posterior_bounds[0], result.posterior, result.posterior_bounds[1]], axis=0) >= 0)
        assert result.posterior.mean() == pytest.approx(result.fraction)
    assert covered >= 90


def test_the_cutoff_picks_out_planted_observations():
    samples = np.r_[stats.norm.ppf((np.arange(500) + 0.5) / 500), 7, 6]
    assert contamination_test(samples, stats.norm(), stats.norm(1)).anomalies.tolist() == [500, 501]


def test_a_mixed_baseline_explains_its_own_samples():
    rng = np.random.default_rng(6)
    samples, f0 = rng.normal(6 * (rng.random(300) < 0.25)), [(3, stats.norm()), (1, stats.norm(6))]
    assert contamination_test(samples, f0, stats.norm(3, 0.5)).pvalue > 0.05
    assert contamination_test(np.r_[samples, [3.0] * 15], f0, stats.norm(3, 0.5)).pvalue < 1e-4


@pytest.mark.parametrize(
    ("samples", "f1", "message"),
    [
        ([], exponential(2), "one or more"),
        ([np.nan], exponential(2), "finite"),
        ([-1], exponential(2), "undefined at the sample -1"),
        ([1], stats.poisson(2), "both continuous"),
        ([1], [(-1, exponential(2))], "weights"),
        ([1], exponential(-2), "parameters"),
        ([1], stats.expon, "frozen"),
    ],
)
def test_bad_input_is_refused_with_its_cause(samples, f1, message):
    with pytest.raises((ValueError, TypeError), match=message):
        contamination_test(samples, exponential(1), f1)
