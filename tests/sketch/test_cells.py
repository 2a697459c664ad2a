import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddone.sketch.archive import decode, encode
from oddone.sketch.cells import VALUE_CELLS, Block, concatenate, merge, value_bounds, value_codes

quick = settings(max_examples=60, derandomize=True, deadline=None)


def block_of(values, rows=None):
    values = np.asarray(values, float)
    rows = np.zeros(len(values), np.int64) if rows is None else rows
    return Block(rows, value_codes(values), np.ones(len(values), np.int64))


def same(a, b):
    return all(np.array_equal(x, y) for x, y in zip(a, b, strict=True))


@quick
@given(seed=st.integers(0, 99), centre=st.sampled_from([0, -2e-8, 101_325, 1e300]), batches=st.integers(2, 9))
def test_values_merge_to_the_same_cells_in_any_order_and_batching(seed, centre, batches):
    rng = np.random.default_rng(seed)
    block = block_of(centre + rng.standard_t(2, 3000) * (abs(centre) * 1e-4 or 1), rng.integers(0, 3, 3000))
    parts = [merge([block.take(part)], numeric=True) for part in np.array_split(rng.permutation(3000), batches)]
    whole = merge([block], numeric=True)
    assert same(merge(parts, numeric=True), whole)
    assert np.bincount(whole.row).max() <= VALUE_CELLS
    assert whole.counts.sum() == 3000


def test_large_blocks_merge_as_their_rows_do_one_by_one(rng):
    rows = np.r_[rng.integers(0, 300, 100_000), np.full(80_000, 150)]
    block = block_of(rng.lognormal(4, 0.3, len(rows)).round(2), rows)
    parts = [merge([block.take(part)], numeric=True) for part in np.array_split(rng.permutation(len(rows)), 3)]
    one_by_one = concatenate([merge([block.take(rows == row)], numeric=True) for row in range(300)])
    assert same(merge([block], numeric=True), one_by_one)
    assert same(merge(parts, numeric=True), one_by_one)


@pytest.mark.parametrize(("centre", "spread"), [(101_325, 5), (-2e-8, 1e-9), (0, 1), (1.8e9, 0.01)])
def test_cells_resolve_the_spread_whatever_the_offset_and_keep_a_spike(rng, centre, spread):
    values = np.r_[rng.normal(centre, spread, 20_000), 1e15]
    cells = merge([block_of(values)], numeric=True)
    low, high = value_bounds(cells.code)
    assert np.average((high - low)[high < 1e14], weights=cells.counts[high < 1e14]) < spread / 8
    assert low.max() <= 1e15 <= high.max() < 1.2e15


def test_few_distinct_values_stay_exact():
    low, high = value_bounds(merge([block_of([31.5, -4, 0.0, -0.0, 31.5])], numeric=True).code)
    assert sorted(low) == sorted(high) == [-4, 0, 31.5]


@quick
@given(st.lists(st.tuples(st.integers(0, 2**22), st.integers(0, 2**17), st.integers(1, 2**50)), min_size=1))
def test_symbol_counts_add_up_and_survive_storage(cells):
    expected = {}
    for row, code, count in cells * 2:
        expected[row, code] = expected.get((row, code), 0) + count
    block = Block(*np.array(cells).T)
    merged = decode(encode(merge([block, block], numeric=False)), Block)
    assert [((r, c), n) for r, c, n in zip(*merged, strict=True)] == sorted(expected.items())


@quick
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_any_finite_values_survive_storage(values):
    block = merge([block_of(values)], numeric=True)
    assert same(decode(encode(block), Block), block)
    assert np.isfinite(value_bounds(block.code)).all()
