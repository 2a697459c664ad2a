import numpy as np
import pytest

from benchmarks.papers.faults import as_symbols
from oddone.stats.bounds import upper_bound
from oddone.stats.printed import compare_printed, printed_closeness_test
from oddone.stats.printed.closeness import Stream
from oddone.stats.samples import Values


def wiggled(p, size):
    return p * (1 + size * (-1) ** np.arange(len(p)))


def fleet(p, faulty, events, sensors=24):
    weights = np.array([wiggled(p, 0.5) if row in faulty else p for row in range(sensors)])
    return np.random.default_rng(0).multinomial(events, weights)


def test_a_stream_gives_poisson_samples_and_no_event_twice():
    stream = Stream(np.array([30_000, 10_000]), np.random.default_rng(0))
    reads = np.array([stream.read(20) for _ in range(1000)])
    assert reads.var(axis=0) == pytest.approx([15, 5], rel=0.15)
    assert (reads.sum(axis=0) + stream.read(1e6)).tolist() == [30_000, 10_000]


@pytest.mark.parametrize(
    ("k", "x", "y", "condition"), [(10, 10**7, 10**7, "C1"), (100, 10**7, 10**5, "C2"), (2000, 10**7, 10**6, "C3")]
)
def test_each_condition_catches_a_difference_in_its_own_set(k, x, y, condition):
    rng, p = np.random.default_rng(1), np.full(k, 1 / k)
    long = rng.multinomial(x, p)
    assert printed_closeness_test(long, rng.multinomial(y, p), 0.5).same
    assert printed_closeness_test(rng.multinomial(y, wiggled(p, 0.6)), long, 0.5).failed == [condition]


def test_a_difference_spread_over_four_medium_sets_passes_although_theorem_2_applies():
    p = np.repeat([1, 2, 4, 8], [800, 400, 200, 100]) / 3200
    rng = np.random.default_rng(2)
    result = printed_closeness_test(rng.multinomial(2 * 10**8, p), rng.multinomial(6 * 10**6, wiggled(p, 0.5)), 0.5)
    assert result.bound_met
    assert result.same


@pytest.mark.parametrize(("k", "outliers"), [(2, None), (40, None), (40, 1)])
def test_outliers_are_found_once_the_bound_is_met_and_not_before(k, outliers):
    p, faulty = np.full(k, 1 / k), [3, 17][: outliers or 2]
    enough = upper_bound(24, len(faulty), k, 0.5, 0.05)
    verdict = compare_printed(as_symbols(fleet(p, faulty, enough)), alpha=0.05, delta=0.5, outliers=outliers)
    assert sorted(verdict.outliers) == faulty
    assert verdict.log_p[faulty].max() < np.log(1e-7)
    assert not verdict.needed.any()
    assert "L1 distance from its peers is 0.5" in verdict.explain(3).reasons[1]

    early = compare_printed(as_symbols(fleet(p, faulty, enough - 10)), alpha=0.05, delta=0.5, outliers=outliers)
    assert not len(early.outliers)
    assert early.needed.tolist() == [10] * 24


def test_a_healthy_fleet_is_left_alone_and_the_verdict_repeats():
    sample = as_symbols(fleet(np.full(10, 0.1), [], 10**10))
    first, second = (compare_printed(sample, alpha=0.05, delta=0.5) for _ in range(2))
    assert not len(first.outliers)
    assert np.array_equal(first.scores, second.scores)


def test_nobody_is_judged_until_most_sensors_are_ready():
    counts = fleet(np.full(2, 0.5), [0], np.array([10**6] * 5 + [100] * 19))
    verdict = compare_printed(as_symbols(counts), alpha=0.05, delta=0.5)
    assert not len(verdict.outliers)
    assert verdict.needed.all()


def test_values_are_compared_in_bins():
    counts = fleet(np.full(4, 0.25), [5], 10**8)
    row, column = np.nonzero(counts)
    sample = Values(24, 1, row, 0 * row, counts[row, column], column + 20.5, column + 20.5)
    assert compare_printed(sample, alpha=0.05, delta=0.5).outliers.tolist() == [5]


@pytest.mark.parametrize("counts", [np.zeros((0, 0), int), np.zeros((4, 2), int), np.full((5, 1), 10**6)])
def test_fleets_with_nothing_to_compare_have_no_outliers(counts):
    verdict = compare_printed(as_symbols(counts), alpha=0.05, delta=0.5)
    assert not len(verdict.outliers)
    assert len(verdict.scores) == len(counts)
