"""How unevenly a sensor's events come. That shows best in short periods, so recent ones count as well as the past's."""

import numpy as np

from oddone.durations import DAY
from oddone.stats.changes.tables import TINY, Counts, Mask, Table, average, quantile
from oddone.stats.samples import Floats

_SMALL_COUNT = 10.0  # periods of about this many events show bursts best; larger ones mostly show wandering
_SHORT_PERIOD = 600.0


def burstiness(table: Table, expected: Floats, variance: Floats, past: Mask) -> Floats:
    """From the differences between neighbouring periods. It is never below that of the typical sensor or feature."""
    first, second = table.exposure[:, :-1], table.exposure[:, 1:]
    both = first + second + TINY
    squares = np.diff(table.mean - expected, axis=1) ** 2 * (first * second / both)
    if isinstance(table, Counts):
        seen = (first * table.mean[:, :-1] + second * table.mean[:, 1:]) / both
        if table.mean.shape[2] > 1:
            seen = seen * (1 - seen)
        weight = both / (both * (expected[:, :-1] + expected[:, 1:]) / 4 + _SMALL_COUNT) ** 2
    else:
        seen = np.maximum((table.variance[:, :-1] + table.variance[:, 1:]) / 2, variance)
        weight = both / (both / 2 + _SMALL_COUNT) ** 2
    seen = weight * seen * (first * second > 0)
    squares, pairs = weight * squares * (seen > 0), np.count_nonzero(seen, axis=1, keepdims=True)
    seen = seen.sum(axis=1, keepdims=True) + TINY
    whole = squares.sum(axis=1, keepdims=True) / seen
    # The two largest recent differences may be the start of a change.
    onset = np.sort(np.where(past[:, 1:], 0, squares), axis=1)[:, -2:].sum(axis=1, keepdims=True)
    own = (whole - onset / seen).clip(min=1)
    # A sensor that has shown little is taken to be among the burstier ones.
    shrunk = own * (quantile(whole, pairs > 0, 0.85) / own).clip(min=1) ** (10 / (pairs + 10))
    burst = np.maximum(shrunk, quantile(whole, pairs > 0))
    return np.asarray(1.1 * np.maximum(burst, quantile(burst.T, pairs.sum(axis=0, keepdims=True).T > 0).T))


def largest_peak(table: Table, expected: Floats, past: Mask) -> Floats:
    """The most by which a period differed from the mean of its neighbours, times its exposure.

    Long periods flatten a brief habit, such as a nightly job. This is the most that such a habit can amount to.
    """
    rise, exposure = np.diff(table.mean - expected, axis=1), table.exposure
    up, down, middle = rise[:, :-1], -rise[:, 1:], exposure[:, 1:-1]
    # A recent step may be the change itself, so there a period must differ from both neighbours in the same way.
    both = np.minimum(np.abs(up), np.abs(down)) * ((up > 0) == (down > 0))
    bump = np.where(past[:, 2:], np.abs(up + down) / 2, both) * middle
    comparable = (
        16 * np.minimum(exposure[:, :-2], exposure[:, 2:]) > middle
    )  # or a neighbour's noise would pass for one
    peak = (bump * comparable).max(axis=1, keepdims=True, initial=0)
    if isinstance(table, Counts):  # a peak of one symbol is a dip in the share of all the others
        peak = np.maximum(peak, peak.max(axis=2, keepdims=True) * average(table.mean, exposure))
    return np.asarray(peak)


def largest_batch(pace: Table, effect: Floats, start: Floats, burst: Floats) -> Floats:
    """The most events by which a period exceeded both neighbours: by far, or at the same time on three days running."""
    level, seconds = pace.mean / np.maximum(1, 1 + effect), pace.exposure[:, 1:-1]
    around, start = np.maximum(level[:, :-2], level[:, 2:]) * seconds, start[1:-1]
    excess = level[:, 1:-1] * seconds - around - np.sqrt(burst * around)
    yesterday = np.searchsorted(start, start - DAY)
    daily = excess
    for _ in range(2):
        daily = np.minimum(excess, daily[:, yesterday]) * (start[yesterday] == start - DAY)[:, None]
    by_far = excess - around * np.where(seconds > _SHORT_PERIOD, 1, 0.3)
    return np.asarray(np.maximum(by_far, 2 * daily).max(axis=1, keepdims=True, initial=0))
