"""Quantiles of values that repeat, such as small counts and readings that are nearly always 0.

A repeated value is taken to be a stretch of a normal variable. A quantile's normal score lies between those of the two
ends, so it moves smoothly with the counts, and does not leap as its level nears an end.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from oddone.stats.samples import Floats


def density(level: Floats) -> Floats:
    """The normal density at a quantile."""
    return np.asarray(np.exp(-(special.ndtri(level) ** 2) / 2) / np.sqrt(2 * np.pi))


def covariance(levels: Floats) -> Floats:
    """Of the normal scores of one event's quantiles, where nothing is tied."""
    return np.asarray((np.minimum.outer(levels, levels) - np.outer(levels, levels)) / np.outer(*[density(levels)] * 2))


def tied_score(level: Floats, own_ends: Floats, pooled_ends: Floats, events: Floats) -> Floats:
    """A quantile's normal score in the pool, given the shares of events under either end of its value."""
    own, own_open = _scores(own_ends, events), _is_open(own_ends, events)
    along = _along(level, own, _is_open(pooled_ends, events) & own_open & ~own_open.all(axis=0))
    reach = -special.ndtri(_least(events))  # a sensor's own events cannot show what lies further out
    low, high = special.ndtri(pooled_ends)
    low, high = np.maximum(low, np.minimum(-reach, high)), np.minimum(high, np.maximum(reach, low))
    return np.asarray(special.ndtri(level) + (1 - along) * (low - own[0]) + along * (high - own[1]))


def tied_covariance(levels: Floats, ends: Floats, events: Floats) -> Floats:
    """`covariance` for the `tied_score` of a sensor that is like the pool, which has these `ends` at the levels."""
    least, is_open = _least(events), _is_open(ends, events)
    along = _along(levels, _scores(ends, events), is_open)
    seen = np.sqrt(np.minimum(np.minimum(ends, 1 - ends).clip(0) / least, 1))  # an end that few sensors reach is steady
    mixing = np.hstack([np.diag(weight) for weight in np.stack([1 - along, along]) * seen])
    return np.asarray(mixing @ covariance(ends.clip(least, 1 - least).ravel()) @ mixing.T)


def _along(level: Floats, scores: Floats, is_open: NDArray[np.bool_]) -> Floats:
    """How far a level lies from the low end to the high one. If only one end is closed, it goes with that."""
    between = ((special.ndtri(level) - scores[0] + 1e-9) / (scores[1] - scores[0] + 2e-9)).clip(0, 1)
    return np.asarray(np.where(is_open[0] == is_open[1], between, is_open[0]))


def _is_open(ends: Floats, events: Floats) -> NDArray[np.bool_]:
    """Whether a sensor would have no event below the low end, and none above the high one."""
    return np.stack([ends[0], 1 - ends[1]]) < _least(events)


def _scores(ends: Floats, events: Floats) -> Floats:
    return np.asarray(special.ndtri(ends.clip(_least(events), 1 - _least(events))))


def _least(events: Floats) -> Floats:
    return np.clip(0.5 / events, 1e-15, 0.25)
