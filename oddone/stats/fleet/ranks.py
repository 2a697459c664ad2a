"""Where each sensor's quantiles fall among the values that the fleet sent at the same times."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from oddone.stats.fleet.null import most_suspects
from oddone.stats.fleet.readings import Readings
from oddone.stats.fleet.tails import binomial_score
from oddone.stats.fleet.ties import density, tied_covariance, tied_score
from oddone.stats.samples import Floats, Ints, Values
from oddone.stats.sorting import order_within_rows, rising_bits

LEVELS = np.array([0.01, 0.03, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.97, 0.99])
MEDIAN = 5
_EDGES = special.ndtr(np.linspace(-3.5, 3.5, 57))  # pooled ranks at which the periods' distributions are compared
_PINNED = 0.9  # of a sensor's events; with more at one end of the range, it is stuck there
_FENCE = np.minimum(LEVELS, 1 - LEVELS) / 30


@dataclass(frozen=True)
class Pool:
    """The fleet's distinct values in rising order. `below[k]` is the share of its events under `value[k]`."""

    value: Floats
    below: Floats

    def quantile(self, level: Floats) -> Floats:
        return self.value[self._position(level)]

    def ends(self, level: Floats) -> Floats:
        """The shares of events under each quantile, and up to it."""
        at = self._position(level)
        return np.stack([self.below[at], self.below[at + 1]])

    def _position(self, level: Floats) -> Ints:
        return np.searchsorted(self.below[1:-1], level, side="right")


@dataclass(frozen=True)
class Course:
    """How the pool moves: `share[t, b]` of period t's events have pooled ranks from `edges[b]` to the next."""

    edges: Floats
    share: Floats

    def mean_rank(self) -> Floats:
        """The mean pooled rank of each period's events."""
        return self.share @ (self.edges[:-1] + self.edges[1:]) / 2

    def on_schedule(self, rank: Floats, schedule: Floats) -> Floats:
        """Turn pooled ranks (last axis: sensors) into ranks among the periods, mixed as each sensor's events were."""
        if len(self.share) == 1:
            return rank
        below, sensor = schedule @ self._below(), np.arange(len(schedule))
        at = np.searchsorted(self.edges[1:-1], rank, side="right")
        part = (rank - self.edges[at]) / np.diff(self.edges)[at]
        return np.asarray((1 - part) * below[sensor, at] + part * below[sensor, at + 1])

    def pooled(self, rank: Floats, schedule: Floats) -> Floats:
        """The inverse of `on_schedule`, for one sensor."""
        return np.asarray(np.interp(rank, schedule @ self._below(), self.edges))

    def _below(self) -> Floats:
        return np.hstack([np.zeros((len(self.share), 1)), np.cumsum(self.share, axis=1)])


@dataclass(frozen=True)
class Ranks:
    """Arrays of `LEVELS` by sensors.

    Attributes:
        quantile: The sensor's own quantiles.
        level: The share of its own events under each: `LEVELS`, to the nearest event.
        rank: The share of its peers' events under each, in the periods in which it reported.
        score: The same as a normal score, with tied values spread over a normal variable.
        covariance: Levels by levels: that of the scores of a sensor like the pool, times its events.
        held, usual: The share of its own events, and of its peers', that equal each quantile exactly.
        railed: Whether each is an end of the range that many sensors reach, such as a time-out or a full battery.
        beyond: How far each lies outside the range of the sensors that are not suspect, in standard deviations.
        blur: The variance, in normal scores, that the width of the sketch's cells adds.
        events: Per sensor: its events, less an allowance for the pool's own sampling noise.
        schedule: Sensors by periods: the share of its events in each.
        typical: Per level: the median sensor's rank.
    """

    pool: Pool
    course: Course
    quantile: Floats
    level: Floats
    rank: Floats
    score: Floats
    covariance: Floats
    held: Floats
    usual: Floats
    railed: NDArray[np.bool_]
    beyond: Floats
    blur: Floats
    events: Floats
    schedule: Floats
    typical: Floats

    def peers(self, row: int) -> Floats:
        """The quantiles of a typical sensor with this one's schedule."""
        return self.pool.quantile(self.course.pooled(self.typical, self.schedule[row]))

    def chance(self) -> Floats:
        """The z of each quantile if sensors were identical. It holds for any distribution."""
        return -binomial_score(self.level, self.rank, self.events)

    def position(self) -> Floats:
        """Each quantile as a normal score of its rank, continued in a straight line beyond the peers' range."""
        score, side = self.score, np.sign(self.beyond)
        counted = np.maximum(side * score + special.ndtri(_FENCE)[:, None], 0)
        return np.asarray(score + side * np.maximum(np.abs(self.beyond) - counted, 0))


def rank_values(readings: Readings) -> Ranks:
    """Find each sensor's quantiles, and rank them in the pool."""
    events, vote, weight = readings.events, readings.vote, readings.weight
    cells = readings.cells(readings.pooled)
    value, code = np.unique((cells.low + cells.high) / 2, return_inverse=True)
    said = cells.count * weight[cells.row]
    pool = _pool(value, code, said)
    course = _course(cells, pool, code, said)

    own = np.floor(np.outer(LEVELS, events)) + 0.5
    low, high, part, held = np.concatenate([_locate(chunk, own[:, rows]) for rows, chunk in readings.chunks()], axis=2)
    ends = pool.below[np.stack([np.searchsorted(value, low), np.searchsorted(value, high, side="right")])]
    start, end = course.on_schedule(ends, readings.schedule)
    pooled = float(weight @ events)
    finest = max(0.5 / (pooled + 1), 1e-15)
    # Tied events are spread evenly over the ranks that their value occupies, so ranks move smoothly with counts.
    rank = np.clip(start + part * (end - start), finest, 1 - finest)
    quantile, held, exact = low + part * (high - low), held / events, low == high
    level = own / events
    own_ends = np.stack([level - part * held, level + (1 - part) * held])

    suspect = _suspects(quantile, vote)
    core = _pool(value, code, said * np.where(suspect, 1e-12, 1)[cells.row]) if suspect.any() else pool
    width = np.minimum(held / density(LEVELS)[:, None], 1) * ~exact
    return Ranks(
        pool=pool,
        course=course,
        quantile=quantile,
        level=level,
        rank=rank,
        score=tied_score(level, own_ends, np.stack([start, end]).clip(finest, 1 - finest), events),
        covariance=tied_covariance(LEVELS, pool.ends(LEVELS), events @ vote / vote.sum()),
        held=held * exact,
        usual=(end - start) * exact,
        railed=np.isin(quantile, _rails(cells, pool, int(np.count_nonzero(weight)))) & (held < _PINNED),
        beyond=_beyond(quantile, core),
        blur=(width**2 @ vote / vote.sum() / 12)[:, None],
        events=1 / (1 / events + weight**2 @ events / pooled**2 * (1 - weight)),
        schedule=readings.schedule,
        typical=np.sort(rank[:, vote > 0], axis=1)[:, np.count_nonzero(vote) // 2],
    )


def _locate(cells: Values, position: Floats) -> Floats:
    """For positions (levels by rows) in each row's sorted events: the cell's ends, how far into it, and its count."""
    middle = (cells.low + cells.high) / 2
    order = order_within_rows(cells.row, rising_bits(middle))
    middle, new_row = middle[order], np.diff(cells.row, prepend=-1) > 0
    runs = np.flatnonzero(new_row | (np.diff(middle, prepend=0) != 0))  # one value may come in many periods
    count = np.add.reduceat(cells.count[order], runs, dtype=np.float64)
    before, first = np.cumsum(count) - count, np.flatnonzero(new_row[runs])
    position = position + before[first]
    at = np.clip(np.searchsorted(before, position) - 1, first, np.append(first[1:], len(runs)) - 1)
    cell = order[runs[at]]
    return np.stack([cells.low[cell], cells.high[cell], np.clip((position - before[at]) / count[at], 0, 1), count[at]])


def _pool(value: Floats, code: Ints, weight: Floats) -> Pool:
    passed = np.concatenate([[0], np.cumsum(np.bincount(code, weight, len(value)))])
    return Pool(value, passed / passed[-1])


def _course(sample: Values, pool: Pool, code: Ints, said: Floats) -> Course:
    if sample.periods == 1:
        return Course(np.array([0.0, 1.0]), np.ones((1, 1)))
    cut = np.searchsorted(pool.below, _EDGES)  # a frequent value gets a bin to itself
    edges = np.unique(pool.below[np.concatenate([[0], cut - 1, cut, [-1]])])
    bins, bin_of = len(edges) - 1, np.searchsorted(edges[1:-1], pool.below[:-1], side="right")
    seen = np.bincount(sample.period * bins + bin_of[code], said, sample.periods * bins).reshape(-1, bins)
    seen = seen + np.diff(edges)  # one event from the whole pool, so that no period rules anything out
    return Course(edges, seen / seen.sum(axis=1, keepdims=True))


def _rails(cells: Values, pool: Pool, sensors: int) -> list[float]:
    ends = pool.quantile(np.array([1e-3, 1 - 1e-3])).tolist()
    return [end for end in ends if len(np.unique(cells.row[cells.low == end])) > most_suspects(sensors)]


def _suspects(quantile: Floats, vote: Floats) -> NDArray[np.bool_]:
    """The sensors, a quarter of the fleet at most, with some quantile far outside the others' quartiles."""
    ordered = np.sort(quantile[:, vote > 0], axis=1)
    most = most_suspects(ordered.shape[1])
    low, high = ordered[:, most, None], ordered[:, ~most, None]
    gap = np.maximum(np.maximum(low - quantile, quantile - high), 0)
    worst = (gap / (high - low + 1e-9 * gap + 1e-300)).max(axis=0)
    return np.asarray(worst > max(2 + 10 / ordered.shape[1], np.sort(worst[vote > 0])[~most]))


def _beyond(quantile: Floats, core: Pool) -> Floats:
    """Distance past the value that the core passes thirty times less often than a sensor passes its own quantile."""
    low, inner_low, inner_high, high = core.quantile(np.stack([_FENCE, 10 * _FENCE, 1 - 10 * _FENCE, 1 - _FENCE]))
    step = special.ndtri(10 * _FENCE) - special.ndtri(_FENCE)
    deviation = float(np.ptp(core.quantile(np.array([0.05, 0.95])))) / 3.29
    past = np.stack([low[:, None] - quantile, quantile - high[:, None]]).clip(0)
    unit = np.maximum(np.stack([inner_low - low, high - inner_high]) / step, deviation)[:, :, None]
    below, above = past / (unit + 1e-6 * past + 1e-300)
    return np.asarray(above - below)
