"""The group as if it were one sensor: its typical member, period by period, for longer than its events are kept."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddone.durations import DAY, HOUR
from oddone.stats.changes.bursts import largest_peak
from oddone.stats.changes.habits import Effect, Habits, reach
from oddone.stats.changes.stretch import FINE_PERIOD, Stretch
from oddone.stats.changes.tables import TINY, Counts, Mask, Measures, Table, average, quantile
from oddone.stats.samples import Floats, Ints

_KEPT = 15 * DAY
_SAME_TIME = 1.5 * HOUR  # of day, which allows for a clock change or a job that runs late
_LEAST_PAIRS = 8
# In a group of any size, a faulty few can pull the clipped mean about as far as chance pulls that of this many sensors.
_MOST_SENSORS = 50


@dataclass
class Record:
    """`effect` and `exposure` are arrays of 1 by periods by features, and `habits` are the typical member's."""

    labels: list[str]
    counts: bool
    start: Floats
    end: Floats
    effect: Floats
    exposure: Floats
    habits: Habits
    margin: Floats  # how much a time of day differs from one day to the next, in steps

    @classmethod
    def of(cls, table: Table, habits: Habits, effect: Effect, history: Stretch, old: Mask, labels: list[str]) -> Self:
        """The record of the `old` periods."""
        typical = habits.each(lambda part: quantile(part, habits.exposure > 0))
        exposure = np.broadcast_to(group_exposure(table, effect), effect.size.shape)
        record = cls(
            labels, isinstance(table, Counts), history.start, history.end, effect.size, exposure, typical, np.zeros(1)
        )
        typical.peak = largest_peak(record.member(effect.size, exposure), typical.usual, old[None, :, None])
        record._keep(np.flatnonzero(old & exposure.any(axis=(0, 2))))
        return record

    def continue_from(self, earlier: Self) -> None:
        """Take from an earlier record, by the hour, the periods that have since been lost or merged into long ones."""
        fine = self.end - self.start <= FINE_PERIOD
        common, ours, theirs = np.intersect1d(np.where(fine, self.start, np.nan), earlier.start, return_indices=True)
        if not len(common):
            return
        position = {label: at for at, label in enumerate(earlier.labels)}
        column = np.array([position.get(label, -1) for label in self.labels])
        effect, exposure = earlier.effect[..., column], earlier.exposure[..., column] * (column >= 0)
        # Its effects were measured from other levels. The periods that both records have link the two.
        weight = np.minimum(self.exposure[:, ours], exposure[:, theirs])
        now, then = average(self.effect[:, ours], weight), average(effect[:, theirs], weight)
        effect = (1 + effect) * (1 + now) / (1 + then) - 1 if self.counts else effect + now - then

        lost = earlier.start < self.start[fine][0]
        first = np.unique(earlier.start[lost] // HOUR, return_index=True)[1]
        effect, exposure = (np.add.reduceat(part[:, lost], first, axis=1) for part in (effect * exposure, exposure))
        kept = np.r_[np.ones(len(first), bool), fine | (self.end <= earlier.start[0])]
        self.start = np.r_[earlier.start[lost][first], self.start]
        self.end = np.r_[np.maximum.reduceat(earlier.end[lost], first), self.end]
        self.effect = np.concatenate([effect / (exposure + TINY), self.effect], axis=1)
        self.exposure = np.concatenate([exposure, self.exposure], axis=1)
        self._keep(np.flatnonzero(kept)[np.argsort(self.start[kept])])

    def member(self, effect: Floats, exposure: Floats) -> Table:
        """The typical sensor, under this effect."""
        if self.counts:
            return Counts(exposure, self.habits.usual * (1 + effect))
        return Measures(exposure, self.habits.usual + effect, self.habits.variance)

    def at_times_of_day(self, start: float, end: float) -> list[Floats]:
        """The group's lowest and highest level around these times on any day or, on its first day, at any time."""
        width = self.end - self.start
        near = (self.end - start + _SAME_TIME) % DAY <= width + end - start + 2 * _SAME_TIME
        if np.count_nonzero(near) < 2 or self.end[-1] - self.start[0] < DAY:
            near[:] = True
        middle, below, above = self._range(near)
        # Long periods hide the day's own swing, so add what the short ones show of it.
        swing = sum(self._range(width <= FINE_PERIOD)[1:]) if (width[near] > FINE_PERIOD).any() else 0
        member = self.member(self.effect, self.exposure)
        return [member.moved(middle, -below - swing), member.moved(middle, above + swing)]

    def _range(self, periods: Mask) -> tuple[Floats, Floats, Floats]:
        """The mean of some periods, and how many steps below and above it they reach."""
        table, habits = self.member(self.effect[:, periods], self.exposure[:, periods]), self.habits
        middle = np.where(table.exposure.any(axis=1), average(table.mean, table.exposure), habits.usual)
        error = np.sqrt(habits.burst / (table.exposure + TINY))
        return middle, reach(table, middle, habits.variance, error, -1), reach(table, middle, habits.variance, error, 1)

    def _keep(self, periods: Ints) -> None:
        """Keep only these periods, if they are recent enough, and summarise them."""
        periods = periods[self.start[periods] >= self.end[periods].max(initial=0) - _KEPT]
        self.start, self.end = self.start[periods], self.end[periods]
        self.effect, self.exposure = self.effect[:, periods], self.exposure[:, periods]
        table, habits = self.member(self.effect, self.exposure), self.habits
        _, habits.below, habits.above = self._range(np.ones(len(periods), bool))
        habits.exposure = self.exposure.sum(axis=1, keepdims=True)
        self.margin = (habits.below + habits.above) / 5
        yesterday = np.searchsorted(self.start, self.start - DAY, side="right") - 1
        paired = (yesterday >= 0) & (self.end[yesterday] > self.start - DAY)
        if np.count_nonzero(paired) >= _LEAST_PAIRS:
            steps = np.abs(table.step(table.mean[:, yesterday], table.mean))[0]
            seen = (paired[:, None] & (self.exposure * self.exposure[:, yesterday] > 0))[0]
            # This quantile is about 1.2 standard deviations of normal draws, and leaves out the steps around a weekend.
            self.margin = quantile(steps, seen, 0.6)[None]


def group_exposure(table: Table, effect: Effect) -> Floats:
    """What the group's effect rests on, in each period."""
    pooled, typical = effect.exposure.min(axis=0, keepdims=True), quantile(table.exposure, table.exposure > 0)
    return np.where(np.isfinite(pooled), 1 / (1 / pooled + 1 / (_MOST_SENSORS * typical + TINY)), 0)
