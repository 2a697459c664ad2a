from dataclasses import replace

import msgspec
import numpy as np
import pytest
from scipy import stats

from benchmarks.papers.faults import as_symbols, as_values
from oddone.stats.samples import Values
from oddone.stats.signatures import Signature, capture, find_contaminated, find_lookalikes, from_ranges, from_weights
from oddone.stats.signatures.signature import MAX_PARTS

pytestmark = pytest.mark.filterwarnings("error")

CODES = np.array([0.80, 0.10, 0.05, 0.03, 0.01, 0.006, 0.003, 0.001, 0])
E4, NEW = np.eye(9)[[4, 8]]
ALERT = np.log(1e-7)


def draw(rng, fractions, fault, *, typical=CODES, sensors=60, events=2000, rough=False):
    fraction = np.r_[fractions, np.zeros(sensors - len(fractions))][:, None]
    weights = ((1 - fraction) * typical + fraction * fault) * rng.lognormal(0, 0.2 * rough, (sensors, len(typical)))
    bursts = np.ceil(events * rng.lognormal(0, rough, sensors) / (1 + 2 * rough)).astype(int)
    counts = rng.multinomial(bursts, weights / weights.sum(axis=1, keepdims=True))
    return counts + (counts > 0) * rng.negative_binomial(counts.clip(min=1), 1 / (1 + 2 * rough))


def zipf(exponent, symbols=600):
    weights = np.arange(1.0, symbols + 1) ** -exponent
    return weights / weights.sum()


@pytest.mark.parametrize(("sensors", "faulty"), [(8, 1), (60, 3), (60, 20)])
@pytest.mark.parametrize("name", ["4", "8"])
def test_plain_faults_reach_alert_levels_even_among_many_like_them(sensors, faulty, name):
    counts = draw(np.random.default_rng(0), [0.2] * faulty, E4 if name == "4" else NEW, sensors=sensors)
    result = find_contaminated(as_symbols(counts), from_weights({name: 1}), alpha=0.01)
    assert sorted(result.contaminated) == list(range(faulty))
    assert result.log_p[:faulty].max() < ALERT
    explanation = result.explain(0)
    assert explanation.fraction == pytest.approx(0.2, abs=0.03)
    assert [culprit.label for culprit in explanation.culprits] == [name]
    assert explanation.reasons[1].startswith(f"{name}: ")


@pytest.mark.parametrize("weights", [{"0": 1}, {"4": 1}, {"6": 1, "7": 1, "8": 1}])
def test_bursts_and_individuality_raise_no_more_alarms_than_the_level(weights):
    rng, signature = np.random.default_rng(1), from_weights(weights)
    least = np.array(
        [find_contaminated(as_symbols(draw(rng, [], E4, rough=True)), signature).log_p.min() for _ in range(150)]
    )
    for level in (0.05, 0.01, 1e-5):
        assert (least <= np.log(level)).sum() <= stats.binom.ppf(0.998, 150, level)


def test_the_interval_covers_the_fraction():
    rng, signature, intervals = np.random.default_rng(2), from_weights({"4": 1}), []
    for _ in range(40):
        result = find_contaminated(as_symbols(draw(rng, [0.05] * 5, E4, rough=True)), signature)
        intervals += [result.explain(row).interval for row in range(5)]
    low, high = np.transpose(intervals)
    assert np.mean((low <= 0.05) & (high >= 0.05) & (high < 0.3)) >= 0.9


def test_a_sensor_is_compared_with_its_peers_in_the_same_periods():
    rng = np.random.default_rng(3)
    calm, storm = draw(rng, [0, 0.1], E4), draw(rng, [0.3] * 60, E4)
    calm[0] = 0
    assert find_contaminated(as_symbols(np.array([calm, storm])), from_weights({"4": 1})).contaminated.tolist() == [1]


def test_a_period_with_no_peers_is_no_evidence():
    usual = draw(np.random.default_rng(4), [], E4)
    alone = np.outer(np.arange(60) == 0, 500 * E4).astype(int)
    assert not len(find_contaminated(as_symbols(np.array([usual, alone])), from_weights({"4": 1})).contaminated)


def test_excluded_rows_are_neither_tested_nor_peers():
    counts = draw(np.random.default_rng(5), [0.9] * 40 + [0.1], E4)
    result = find_contaminated(as_symbols(counts), from_weights({"4": 1}), exclude=range(40))
    assert result.contaminated.tolist() == [40]
    assert not result.explain(0).reasons


def test_capture_takes_the_healthy_part_out_of_a_partly_faulty_source():
    counts = draw(np.random.default_rng(6), [0.1], np.eye(600)[300], typical=zipf(1.1), events=5000)
    signature = capture(as_symbols(counts), 0)
    assert signature.names[0] == "300"
    assert signature.weights[0] > 0.95
    assert msgspec.json.decode(msgspec.json.encode(signature), type=Signature) == signature


def test_a_captured_signature_is_bounded_in_size():
    flat = zipf(0, 20_000)
    counts = draw(
        np.random.default_rng(7), [1], 2 * flat * (np.arange(20_000) % 2), typical=flat, sensors=4, events=10**5
    )
    assert len(capture(as_symbols(counts), 0).weights) == MAX_PARTS


def test_lookalikes_are_traced_to_the_outlier_that_they_resemble():
    rng = np.random.default_rng(8)
    first, second = rng.permutation(zipf(0.8)), rng.permutation(zipf(0.8))
    counts = draw(rng, [1, 1, 0.1], first, typical=zipf(1.1))
    counts[3:5] = draw(rng, [0.5, 0.1], second, typical=zipf(1.1))[:2]
    result = find_lookalikes(as_symbols(counts), [0, 1, 3], alpha=0.001)
    assert sorted(result.contaminated) == [2, 4]
    assert result.source[[2, 4]].tolist() == [0, 3]
    assert result.explain(2).interval[0] < 0.1 < result.explain(2).interval[1]
    assert not result.log_p[[0, 1, 3]].any()


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (101_325, 0.01), (-5e12, 1e9)])
def test_values_are_found_by_given_ranges_a_captured_source_or_likeness(offset, unit):
    rng = np.random.default_rng(9)
    table = rng.normal(rng.normal(0, 0.1, (40, 1)), 1, (40, 1000))
    table[0, :500], table[1, :100] = rng.uniform(4, 6, 500), rng.uniform(4, 6, 100)
    sample = as_values(offset + unit * table)
    given = from_ranges([(offset + 4 * unit, offset + 6 * unit, 1)])
    for result in (
        find_contaminated(sample, given, exclude=[0], alpha=0.01),
        find_contaminated(sample, capture(sample, 0), exclude=[0], alpha=0.01),
        find_lookalikes(sample, [0], alpha=0.01),
    ):
        assert result.contaminated.tolist() == [1]
        assert result.log_p[1] < ALERT
        explanation = result.explain(1)
        assert explanation.fraction == pytest.approx(0.1, abs=0.02)
        low, high = (
            (float(end.replace(",", "")) - offset) / unit for end in explanation.culprits[0].label.split(" to ")
        )
        assert 2 < low < 4.5 < 5.5 < high < 6.1


def test_a_stuck_value_is_a_range_of_one_point():
    table = np.random.default_rng(10).normal(20, 2, (30, 500)).round(1)
    table[4, :60] = 19.5
    result = find_contaminated(as_values(table), from_ranges([(19.5, 19.5, 1)]), alpha=0.01)
    assert result.contaminated.tolist() == [4]
    assert result.explain(4).culprits[0].label == "19.5"


def test_the_order_of_rows_and_cells_does_not_matter():
    rng, signature = np.random.default_rng(11), from_weights({"4": 2, "5": 1})
    sample = as_symbols(draw(rng, [0.05] * 3, E4, rough=True))
    rows, cells = rng.permutation(60), rng.permutation(len(sample.row))
    shuffled = replace(sample, row=rows[sample.row][cells], count=sample.count[cells], column=sample.column[cells])
    assert find_contaminated(shuffled, signature).log_p[rows] == pytest.approx(
        find_contaminated(sample, signature).log_p
    )


def test_any_small_or_lopsided_fleet_gets_a_finite_answer():
    rng = np.random.default_rng(12)
    for _ in range(300):
        shape = rng.integers(1, [4, 9, 5])
        counts = rng.integers(1, 10 ** rng.integers(1, 13), shape) * (rng.random(shape) < rng.random())
        sample = as_symbols(counts)
        numbers = Values(*list(vars(sample).values())[:5], sample.column * 1.0, sample.column + rng.integers(2) * 0.5)
        results = [find_contaminated(sample, from_weights({"0": 1, "other": 1})), find_lookalikes(sample, [0])]
        results += [find_contaminated(numbers, from_ranges([(1, 2, 1)])), find_lookalikes(numbers, [0])]
        if counts[:, 0].any():
            results += [find_contaminated(each, capture(each, 0), exclude=[0]) for each in (sample, numbers)]
        for result in results:
            explanation = result.explain(shape[1] - 1)
            assert np.all(np.isfinite(result.log_p) & (result.log_p <= 0))
            assert 0 <= explanation.interval[0] <= explanation.fraction <= explanation.interval[1] <= 1


@pytest.mark.parametrize(
    "weights", [{}, {"a": 0}, {"a": -1, "b": 2}, {"a": np.nan}, dict.fromkeys(map(str, range(3000)), 1)]
)
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weights"):
        from_weights(weights)


def test_bad_ranges_the_wrong_kind_and_an_empty_source_are_refused():
    sample = as_symbols(np.array([[0], [3]]))
    with pytest.raises(ValueError, match="from 2 to 1"):
        from_ranges([(2, 1, 1)])
    with pytest.raises(ValueError, match="cannot be compared"):
        find_contaminated(sample, from_ranges([(1, 2, 1)]))
    with pytest.raises(ValueError, match="no events"):
        capture(sample, 0)


@pytest.mark.parametrize(("sensors", "each"), [(300, 80), (1000, 80), (3000, 20)])
def test_a_rare_healthy_symbol_is_no_contamination_where_most_sensors_never_sent_it(sensors, each):
    counts = np.random.default_rng(0).multinomial(each, [0.995, 0.005], sensors)
    assert find_contaminated(as_symbols(counts), from_weights({"1": 1}), alpha=0.01).contaminated.tolist() == []
