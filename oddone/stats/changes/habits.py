"""What a sensor usually does, what its group did at some time, and how far a stretch lies outside both."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr

from oddone.stats.changes.bursts import burstiness, largest_peak
from oddone.stats.changes.tables import TINY, Counts, Mask, Table, average, quantile
from oddone.stats.samples import Floats, Ints

LEAST_PEERS = 3
LEAST_MARGIN = 0.03  # of a share, or of a standard deviation
EXACT = np.full(1, np.inf)  # as an exposure

_CLIP = 3.0  # standard deviations, beyond which a sensor pulls the group's effect no further
_CHANCE = 2.0  # standard deviations of a past period that are put down to chance, and not to the sensor's range
_SUSPECT = 2.5  # standard deviations outside its range


@dataclass
class Habits:
    """Arrays of sensors by 1 by features, where the last axis may have length 1."""

    usual: Floats
    variance: Floats  # of one unit of exposure; counts need none
    below: Floats  # how many steps under and over its expected level the sensor has been
    above: Floats
    burst: Floats  # the factor by which chance variation exceeds that of independent events
    peak: Floats  # the most that a brief habit can amount to, as a difference of means times exposure
    exposure: Floats  # that `usual` rests on; 0 for a sensor with no past
    periods: Floats

    def each(self, change: Callable[[Floats], Floats]) -> Self:
        return type(self)(**{name: change(part) for name, part in vars(self).items()})

    def take(self, rows: Ints) -> Self:
        """Row -1 has no past."""
        taken = self.each(lambda part: part[rows].astype(np.float64))
        taken.exposure[rows < 0] = 0
        return taken


class Effect(NamedTuple):
    """How far the group was from its usual in each period, and the exposure that this rests on."""

    size: Floats
    exposure: Floats


class Reading(NamedTuple):
    """A stretch as one period. `z` is by how many standard deviations each feature lies outside its range."""

    z: Floats
    total: Table
    habits: Habits
    expected: Floats
    pooled: Floats  # the exposure behind the group's effect


def group_effect(table: Table, usual: Floats, variance: Floats, burst: Floats | float) -> Effect:
    """A clipped mean that starts from the median, in which no sensor weighs more than two typical ones."""
    present, loading = table.exposure > 0, table.loading(usual)
    scale = loading.sum(axis=2, keepdims=True)
    volume = table.exposure * scale
    weight = table.exposure / (volume + quantile(volume, present) + TINY)
    enough = np.count_nonzero(present, axis=0) >= LEAST_PEERS
    weight *= enough
    size = enough * quantile((table.mean - usual) / (loading + TINY), present)
    error = np.sqrt(burst / np.maximum(table.exposure, TINY))
    for _ in range(2):
        expected = usual + loading * size
        if isinstance(table, Counts):
            limit = _CLIP * error * (np.sqrt(np.abs(expected)) + error)
        else:
            limit = _CLIP * error * np.sqrt(variance)
        pull = (weight * np.minimum(np.maximum(table.mean - expected, -limit), limit)).sum(axis=0)
        size = size + pull / ((weight * loading).sum(axis=0) + TINY)
    pooled = (weight * scale).sum(axis=0) ** 2 / ((weight**2 * scale / (table.exposure + TINY)).sum(axis=0) + TINY)
    if isinstance(table, Counts):
        # A group that sent none of what it hardly ever sends has not fallen to nothing.
        due = pooled * average(loading / (scale + TINY), weight * scale, axis=0)
        size = np.maximum(size, np.maximum(size, -1) * due / (due + 3))
    return Effect(size, np.where(pooled > 0, pooled / (scale + TINY), np.inf))


def learn_habits(table: Table, past: Mask, *, at_least_usual: bool = False) -> tuple[Habits, Effect]:
    """Levels and ranges come from the `past` periods alone.

    With `at_least_usual`, the group's effect can excuse a sensor but never accuse it.
    """
    old = table.only(past)
    exposure = old.exposure.sum(axis=1, keepdims=True)
    known = table.only(exposure > 0)
    usual = _level(old, np.zeros(1))
    variance, burst = average(old.about(usual), old.exposure), np.full(1, 3.0)
    for _ in range(2):
        effect = group_effect(known, usual, variance, burst)
        usual = _level(old, effect.size)
        expected = usual + table.loading(usual) * effect.size
        variance = average(old.about(expected), old.exposure)
        burst = burstiness(known, expected, variance, past)
    low, high = (np.minimum(expected, usual), np.maximum(expected, usual)) if at_least_usual else (expected, expected)
    error = np.sqrt(burst * (1 / np.maximum(old.exposure, TINY) + 1 / effect.exposure))
    below, above = (reach(old, edge, variance, error, side) for side, edge in ((-1, low), (1, high)))
    below, above = (np.maximum(side, quantile(side, exposure > 0)) for side in (below, above))
    if not at_least_usual:
        below, above = below + _unseen(old, past, effect, 1), above + _unseen(old, past, effect, -1)
    periods = np.count_nonzero(old.exposure, axis=1, keepdims=True).astype(np.float64)
    return Habits(usual, variance, below, above, burst, largest_peak(known, expected, past), exposure, periods), effect


def departure(
    total: Table, habits: Habits, low: Floats, high: Floats, least_margin: Floats, pooled: Floats = EXACT
) -> Floats:
    """How many standard deviations each feature lies outside its range, which reaches out from `low` and `high`."""
    edge = np.minimum(np.maximum(total.mean, total.moved(low, -habits.below)), total.moved(high, habits.above))
    further = np.where(total.mean > edge, habits.above, habits.below) * _further(habits)
    return standardise(total, habits, edge, np.hypot(least_margin, further), pooled)


def standardise(total: Table, habits: Habits, level: Floats, margin: Floats, pooled: Floats = EXACT) -> Floats:
    """The step from a level to a single period's mean, over the standard deviation that chance and a margin give.

    It is 0 for a difference so brief that it could be a habit which the past's long periods have flattened.
    """
    step, chance = _step(total, habits, level, pooled)
    lasting = np.abs(total.mean - level) * total.exposure > 1.5 * habits.peak
    return np.asarray(lasting * step / np.hypot(chance, margin))


def prominence(reading: Reading) -> Floats:
    """How many standard deviations each feature is from its expected level, if it wanders as its peers just have."""
    _, total, habits, expected, pooled = reading
    step, chance = _step(total, habits, expected, pooled)
    present = total.exposure > 0
    peers = np.count_nonzero(present, axis=0)
    few = 4 / np.maximum(peers, 1)
    wander = np.sqrt(quantile(step**2 - ((1.1 + few) * chance) ** 2, present, 0.7).clip(min=0))
    wander = np.maximum(wander, np.median(wander, axis=2, keepdims=True) * isinstance(total, Counts))
    # Seven in ten normal draws are within about 1 of 0. The factor allows for few peers, and for a short past.
    wander = wander * (1 + few + _further(habits).clip(max=1))
    # Wandering that is small beside most peers' chance variation cannot be ruled out.
    hidden = np.minimum(quantile(chance, present) * _further(habits).clip(max=1), 0.12 * total.unit(habits.variance))
    return np.asarray(np.abs(step) / np.hypot(chance, np.maximum(wander, hidden) * (peers >= LEAST_PEERS)))


def twice(measure: Callable[[Table], Reading], table: Table) -> Reading:
    """Measure against all peers and, if a few stand out, again without their pull on the group's effect."""
    reading = measure(table)
    suspect = np.abs(reading.z).max(axis=2, keepdims=True) > _SUSPECT
    if not suspect.any():
        return reading
    if np.count_nonzero(~suspect & (reading.total.exposure[..., :1] > 0)) >= LEAST_PEERS:
        reading = measure(table.only(~suspect))
    limit = prominence(reading)
    return reading._replace(z=reading.z.clip(-limit, limit))


def log_tail(z: Floats, tests: int) -> Floats:
    """The log chance that any of so many two-sided tests gets this far."""
    return np.asarray(np.minimum(0, log_ndtr(-np.abs(z)) + np.log(2 * max(1, tests))))


def reach(old: Table, expected: Floats, variance: Floats, error: Floats, side: int) -> Floats:
    """The most steps that any period surely lay on one side of its expected level."""
    if isinstance(old, Counts):
        surely = np.maximum(np.sqrt(old.mean) - side * _CHANCE * error / 2, 0) ** 2
    else:
        surely = old.mean - side * _CHANCE * error * old.noise(expected, variance)
    steps = np.where(old.exposure > 0, side * old.step(expected, surely), 0)
    return np.asarray(steps.max(axis=1, keepdims=True, initial=0))


def _further(habits: Habits) -> Floats:
    """Whoever has wandered so far may go this much further, the more so if only a few periods have been seen."""
    return 0.35 + 3 / np.maximum(habits.periods, 1)


def _step(total: Table, habits: Habits, level: Floats, pooled: Floats) -> tuple[Floats, Floats]:
    """From a level to the observed mean, and its standard deviation by chance alone."""
    error = np.sqrt(habits.burst * (1 / (total.exposure + TINY) + 1 / (habits.exposure + TINY) + 1 / pooled))
    step = total.step(level, total.mean)
    chance = error * total.noise(level, habits.variance) * ((np.abs(step) + TINY) / (np.abs(total.mean - level) + TINY))
    return step, chance.clip(TINY, 1e140)


def _level(old: Table, effect: Floats) -> Floats:
    if isinstance(old, Counts):
        # A quarter of an event stands for what has not happened yet.
        exposure = (old.exposure * (1 + effect)).sum(axis=1, keepdims=True)
        plain = old.exposure.sum(axis=1, keepdims=True)
        return np.asarray(((old.exposure * old.mean).sum(axis=1, keepdims=True) + 0.25) / (exposure + (plain == 0)))
    return average(old.mean - effect, old.exposure)


def _unseen(old: Table, past: Mask, effect: Effect, side: int) -> Floats:
    """How much further the group has gone than a newcomer has seen it go. It may prove not to follow there."""
    swing = np.broadcast_to(side * (np.log1p(effect.size) if isinstance(old, Counts) else effect.size), old.mean.shape)
    ever, seen = (swing.max(axis=1, keepdims=True, initial=0, where=at) for at in (past.any(axis=0), old.exposure > 0))
    return np.asarray((ever - seen) * (old.exposure[:, :1] == 0))
