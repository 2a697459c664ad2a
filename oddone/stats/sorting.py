"""Sorting cells by row, and within their rows."""

import numpy as np

from oddone.stats.samples import Floats, Ints


def stable_order(row: Ints) -> Ints:
    """A stable argsort. Sorting plain integers is several times faster, so the position rides in the low bits."""
    bits = len(row).bit_length()
    key = row << bits
    key |= np.arange(len(row))
    key.sort()
    key &= (1 << bits) - 1
    return key


def order_within_rows(row: Ints, key: Ints) -> Ints:
    """An argsort by row and then by key.

    The row, the key's leading bits and the position share one integer. A second sort parts the few keys that it ties.
    """
    row, lowest = row - row.min(), int(key.min())
    room = 63 - len(row).bit_length() - int(row.max()).bit_length()
    dropped = max((int(key.max()) - lowest).bit_length() - room + 1, 0)
    rough = row << room | (key >> dropped) - (lowest >> dropped)
    order = stable_order(rough)
    rough, key = rough[order], key[order]
    if len(tied := np.unique(rough[1:][(key[1:] < key[:-1]) & (rough[1:] == rough[:-1])])):
        start, end = np.searchsorted(rough, tied), np.searchsorted(rough, tied, side="right")
        sizes = end - start
        some = np.repeat(end - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        order[some] = order[some[np.lexsort((key[some], rough[some]))]]
    return order


def rising_bits(values: Floats) -> Ints:
    """Integers that are in the same order as these finite numbers."""
    bits = np.abs(values).view(np.int64)
    return np.where(values < 0, -bits, bits)
