"""The group as if it were one sensor: its typical member, period by period, for longer than its events are kept."""

from typing import Self

import msgspec
import numpy as np

from oddone.stats.changes.habits import Effect, Habits, reach, without_onset
from oddone.stats.changes.stretch import DAY, HOUR
from oddone.stats.changes.tables import TINY, Counts, Mask, Measures, Table, average, quantile
from oddone.stats.samples import Floats

_KEPT = 15 * DAY
_SAME_TIME = 3 * HOUR  # of day, which allows for a clock change or a job that runs late
_LEAST_PAIRS = 8
# In a group of any size, a faulty few can pull the clipped mean about as far as chance pulls that of this many sensors.
_MOST_SENSORS = 50


class Record(msgspec.Struct):
    """`effect` and `exposure` are arrays of 1 by periods by features, and `habits` are the typical member's."""

    labels: list[str]
    counts: bool
    start: Floats
    effect: Floats
    exposure: Floats
    habits: Habits
    peak: Floats  # the largest difference from one period to the next, times its exposure
    margin: Floats  # how much a time of day differs from one day to the next, in steps

    @classmethod
    def of(cls, table: Table, habits: Habits, effect: Effect, start: Floats, old: Mask, labels: list[str]) -> Self:
        """The record of the `old` periods. Brief peaks show best in short periods, so all count for those."""
        typical = Habits(*(quantile(part, habits.exposure > 0) for part in msgspec.structs.astuple(habits)))
        exposure, none = np.broadcast_to(group_exposure(table, effect), effect.size.shape), np.zeros(1)
        record = cls(labels, isinstance(table, Counts), start, effect.size, exposure, typical, none, none)
        member = record.member(effect.size, exposure)
        chance = record._error() * member.noise(typical.usual, typical.variance)
        jump = (np.abs(np.diff(member.mean, axis=1)) - 3 * np.hypot(chance[:, 1:], chance[:, :-1])).clip(min=0)
        jump *= np.minimum(exposure[:, 1:], exposure[:, :-1])
        record.peak = without_onset(jump, old[1:, None]).max(axis=1, keepdims=True, initial=0)
        old = old & exposure.any(axis=(0, 2))
        record.start, record.effect, record.exposure = start[old], effect.size[:, old], exposure[:, old]
        record._summarise()
        return record

    def continue_from(self, earlier: Self) -> None:
        """Put an earlier record in front, by the hour. The periods that both have link their effects."""
        common, ours, theirs = np.intersect1d(self.start, earlier.start, return_indices=True)
        if not len(common):
            return
        position = {label: at for at, label in enumerate(earlier.labels)}
        column = np.array([position.get(label, -1) for label in self.labels])
        effect, exposure = earlier.effect[..., column], earlier.exposure[..., column] * (column >= 0)
        weight = np.minimum(self.exposure[:, ours], exposure[:, theirs])
        now, then = average(self.effect[:, ours], weight), average(effect[:, theirs], weight)
        effect = (1 + effect) * (1 + now) / (1 + then) - 1 if self.counts else effect + now - then

        lost = (earlier.start < self.start[0]) & (earlier.start >= self.start[-1] - _KEPT)
        first = np.unique(earlier.start[lost] // HOUR, return_index=True)[1]
        effect, exposure = (np.add.reduceat(part[:, lost], first, axis=1) for part in (effect * exposure, exposure))
        self.start = np.r_[earlier.start[lost][first], self.start]
        self.effect = np.concatenate([effect / (exposure + TINY), self.effect], axis=1)
        self.exposure = np.concatenate([exposure, self.exposure], axis=1)
        self._summarise()

    def member(self, effect: Floats, exposure: Floats) -> Table:
        """The typical sensor, under this effect."""
        if self.counts:
            return Counts(exposure, self.habits.usual * (1 + effect))
        return Measures(exposure, self.habits.usual + effect, self.habits.variance)

    def at_times_of_day(self, start: float, end: float) -> list[Floats]:
        """The group's lowest and highest level around these times on any day or, in its first days, at any time."""
        near = (self.start - start + 2 * _SAME_TIME) % DAY <= end - start + 3 * _SAME_TIME
        if np.count_nonzero(near) < 2 or self.start[-1] - self.start[0] < 2 * DAY:
            near[:] = True
        table = self.member(self.effect[:, near], self.exposure[:, near])
        middle = np.where(table.exposure.any(axis=1), average(table.mean, table.exposure), self.habits.usual)
        error, variance = self._error()[:, near], self.habits.variance
        return [table.moved(middle, side * reach(table, middle, variance, error, side)) for side in (-1, 1)]

    def _error(self) -> Floats:
        return np.sqrt(self.habits.burst / (self.exposure + TINY))

    def _summarise(self) -> None:
        table, habits = self.member(self.effect, self.exposure), self.habits
        habits.below, habits.above = (
            reach(table, habits.usual, habits.variance, self._error(), way) for way in (-1, 1)
        )
        habits.exposure = self.exposure.sum(axis=1, keepdims=True)
        self.margin = (habits.below + habits.above) / 2
        yesterday = np.searchsorted(self.start, self.start - DAY, side="right") - 1
        paired = (yesterday >= 0) & (self.start[yesterday] > self.start - DAY - _SAME_TIME)
        if np.count_nonzero(paired) >= _LEAST_PAIRS:
            steps = np.abs(table.step(table.mean[:, yesterday], table.mean))[0]
            seen = (paired[:, None] & (self.exposure * self.exposure[:, yesterday] > 0))[0]
            # Eight in ten differences between two normal draws are within 1.8 standard deviations.
            self.margin = np.minimum(self.margin, quantile(steps, seen, 0.8)[None] / 1.8)


def group_exposure(table: Table, effect: Effect) -> Floats:
    """What the group's effect rests on, in each period."""
    pooled, typical = effect.exposure.min(axis=0, keepdims=True), quantile(table.exposure, table.exposure > 0)
    return np.where(np.isfinite(pooled), 1 / (1 / pooled + 1 / (_MOST_SENSORS * typical + TINY)), 0)
