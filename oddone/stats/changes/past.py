"""A summary of a group's past, small enough to consult at every look."""

from dataclasses import dataclass, replace

import numpy as np

from oddone.durations import DAY
from oddone.stats.changes.bursts import largest_batch
from oddone.stats.changes.features import LEVEL, Features, rates
from oddone.stats.changes.habits import Habits, learn_habits
from oddone.stats.changes.record import Record
from oddone.stats.changes.stretch import Stretch
from oddone.stats.changes.tables import Counts, Mask, Measures, Table, quantile
from oddone.stats.samples import Floats, Ints, Sample

_LEAST_RATE_PERIODS = 2


@dataclass
class Past:
    """Each sensor's habits up to its own time `until`, and the group's record."""

    features: Features
    mix: Habits
    rate: Habits
    until: Floats
    active: int  # how many of the sensors that have a past were still sending after it
    longest_period: float
    record: Record

    def since_then(self, sample: Sample, known: Ints, start: Floats) -> tuple[Habits, Table]:
        """The rows' habits, and their features in the periods that those habits were not learnt from."""
        habits = self.mix.take(known)
        later = start[:, None] >= self.until[known, None, None]
        return habits, self.features.table(sample).only(later & (habits.exposure > 0))

    def least_part(self, recent: Stretch) -> Floats:
        """How much of each feature must be left in shorter periods: scatter that comes from a trend falls away."""
        if self.record.counts:
            return np.ones(1)
        seconds = recent.end - recent.start
        return np.array([1, np.average(np.minimum(1, seconds / self.longest_period) ** 2, weights=seconds)])


def learn_past(history: Stretch, *, lag: float = DAY, earlier: Past | None = None, banded: bool = True) -> Past:
    """Summarise each sensor's history but for its last `lag` seconds, or its later half if that is shorter.

    So a change takes that long to become a habit. `earlier` lends the group's record from before `history`.
    `banded` must be False if rare symbols may go by other names in a shorter stretch.
    """
    history = history.thickened()
    start, end = history.start, history.end
    features, record = Features.of(history.sample, banded), None
    mixes, paces, untils, active = [], [], [], 0
    for rows, sample in history.blocks():
        pace = rates(sample, start, end)
        sent = pace.mean > 0
        joined = start[sent.argmax(axis=1)][:, None]
        past = end[:, None] <= np.maximum(end[-1] - lag, (joined + end[-1]) / 2)
        untils.append((rows, np.where(past, end[:, None], -np.inf).max(axis=(1, 2))))
        active += int(np.count_nonzero((sent & past).any(axis=1) & (sent & ~past).any(axis=1)))
        table = _without_glitches(features.table(sample))
        mix, effect = learn_habits(table, past)
        mixes.append((rows, _compact(mix) if isinstance(table, Counts) else mix))
        paces.append((rows, _compact(_rate_habits(pace, past, start))))
        if record is None:
            old = end <= max(end[-1] - lag, (start[0] + end[-1]) / 2)
            record = Record.of(table, mix, effect, history, old, features.labels)
    assert record is not None
    if earlier:
        record.continue_from(earlier.record)
    size = history.sample.sensors
    until, longest = _gather(untils, size), float((end - start).max())
    return Past(features, _join(mixes, size), _join(paces, size), until, active, longest, record)


def _rate_habits(pace: Counts, past: Mask, start: Floats) -> Habits:
    """Only the periods between a sensor's first and its last count, since it was there for just a part of those two."""
    sent = pace.mean > 0
    so_far = sent.cumsum(axis=1)
    inside = (so_far - sent > 0) & (so_far < so_far[:, -1:])
    enough = np.count_nonzero(sent & inside & past, axis=1, keepdims=True) >= _LEAST_RATE_PERIODS
    pace = pace.only(inside & enough)
    habits, effect = learn_habits(pace, past, at_least_usual=True)
    # A loop must show within seconds, so only a real batch counts against it, and not every bump in a long period.
    habits.burst = np.maximum(habits.burst, largest_batch(pace, effect.size, start, habits.burst) / 3)
    habits.peak = np.zeros_like(habits.peak)
    return habits


def _without_glitches(table: Table) -> Table:
    """Leave out the periods in which one or two wild values would make a sensor look erratic for ever."""
    if not isinstance(table, Measures):
        return table
    events, mean, variance = (part[..., LEVEL].T for part in (table.exposure, table.mean, table.variance))
    offset = (mean - quantile(mean, events > 0)) ** 2
    typical = quantile(variance + offset, events > 0)
    glitch = (variance + offset > 100 * typical) & (typical > 0) & (events * offset < 2.5 * (variance + offset))
    return table.only(~glitch.T[..., None])


def _compact(habits: Habits) -> Habits:
    """Habits of counts need no variance, and two or three digits. The rest are zeroed, to compress well."""
    habits = replace(habits, variance=np.zeros_like(habits.exposure))
    return habits.each(lambda part: ((part.astype(np.float32).view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32))


def _gather(blocks: list[tuple[slice, Floats]], size: int) -> Floats:
    whole = np.empty((size, *blocks[0][1].shape[1:]), blocks[0][1].dtype)
    for rows, part in blocks:
        whole[rows] = part
    return whole


def _join(blocks: list[tuple[slice, Habits]], size: int) -> Habits:
    names = vars(blocks[0][1])
    return Habits(**{name: _gather([(rows, vars(part)[name]) for rows, part in blocks], size) for name in names})
