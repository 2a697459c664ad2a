"""Sorting cells by row."""

import numpy as np

from oddone.stats.samples import Ints


def stable_order(row: Ints) -> Ints:
    """A stable argsort. Sorting plain integers is several times faster, so the position rides in the low bits."""
    bits = len(row).bit_length()
    key = row << bits
    key |= np.arange(len(row))
    key.sort()
    key &= (1 << bits) - 1
    return key
