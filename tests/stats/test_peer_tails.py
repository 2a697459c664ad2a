"""The detector's closed-form tails, against SciPy's exact ones."""

import numpy as np
import pytest
from scipy import stats

from oddone.stats.fleet.null import fit_null
from oddone.stats.fleet.tails import combine, log_count_tail, log_student_tail


@pytest.mark.parametrize("df", [3, 8, 30, 1000])
def test_students_tail_is_a_close_upper_bound(df):
    p = 10.0 ** -np.arange(1, 13)
    ratio = log_student_tail(stats.t.isf(p, df), df) / np.log(p)
    assert 0.88 < ratio.min() <= ratio.max() < 1.001


@pytest.mark.parametrize(("share", "dispersion"), [(0.001, 1.01), (0.001, 6), (0.1, 1.01), (0.1, 6), (0.8, 3)])
def test_a_counts_tail_is_a_close_upper_bound(share, dispersion):
    events, count = 400, np.arange(401.0)
    size = (events - dispersion) / (dispersion - 1)
    mass = stats.betabinom.pmf(count, events, size * share, size * (1 - share))
    exact = np.where(count < events * share, np.cumsum(mass), np.cumsum(mass[::-1])[::-1])
    far = (exact < 1e-3) & (exact > 1e-200)
    excess = log_count_tail(count, *np.full((3, 401), [[events], [share], [dispersion]]))[far] - np.log(exact[far])
    assert -1e-6 < excess.min() <= excess.max() < np.log(2)


def test_combined_views_keep_their_level_beside_faulty_sensors():
    log_p = np.log(np.random.default_rng(0).random((5, 200_000)))
    log_p[2, :10] = -100
    combined = combine(log_p, np.full(5, 0.2))[10:]
    assert np.mean(combined < np.log(1e-3)) == pytest.approx(1e-3, rel=0.25)  # 200 expected, give or take 14


def test_the_null_widens_to_the_fleets_spread_and_ignores_its_outliers():
    value = np.random.default_rng(0).normal([[0], [7]], [[1], [5]], (2, 4000))
    value[:, :400] += 100
    ones = np.ones(4000)
    null = fit_null(value, np.ones_like(value), ones, ones)
    np.testing.assert_allclose(null.z[:, 400:].std(axis=1), 1, atol=0.06)  # trimming at 3 deviations takes off 2%
    assert null.df[0].min() > 500 > 10 > null.df[1].max()
