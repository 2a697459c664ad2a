import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from oddone.stats.sorting import order_within_rows, rising_bits

quick = settings(max_examples=200, derandomize=True, deadline=None)
keys = st.one_of(st.integers(-(2**63), 2**63 - 1), st.integers(0, 5), st.integers(2**62, 2**62 + 5))


@quick
@given(st.lists(st.tuples(st.sampled_from([0, 1, 7, 2**28]), keys), min_size=1))
def test_cells_are_ordered_by_row_and_key_however_close_or_far_apart_the_keys(cells):
    order = order_within_rows(*np.array(cells).T)
    assert order.tolist() == sorted(range(len(cells)), key=cells.__getitem__)


@quick
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2))
def test_rising_bits_compare_as_their_numbers_do(pair):
    first, second = rising_bits(np.array(pair))
    assert (first < second, first == second) == (pair[0] < pair[1], pair[0] == pair[1])
