"""A fleet's numbers, walked a few sensors at a time so that cost stays linear and temporaries small."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oddone.stats.fleet.null import voting_weights
from oddone.stats.fleet.schedule import align, row_chunks
from oddone.stats.samples import Floats, Ints, Values
from oddone.stats.sorting import stable_order

_LARGEST = 1e150  # so that no difference or square overflows
_POOL_CELLS, _POOL_SENSORS = 1 << 18, 2000  # a fleet with twice as many of both is pooled from a sample of its sensors


@dataclass(frozen=True)
class Readings:
    """An aligned sample, less `by_period[period] + by_sensor[row]`. Row i's cells are `order[start[i]:start[i + 1]]`.

    Attributes:
        schedule: Sensors by periods: the share of its events in each.
        vote: Each sensor's say in what is typical.
        weight: Its part in the pool of values, whose cells are `pooled`.
    """

    sample: Values
    order: Ints
    start: Ints
    events: Floats
    schedule: Floats
    vote: Floats
    weight: Floats
    pooled: Ints
    by_period: Floats
    by_sensor: Floats

    def cells(self, index: Ints) -> Values:
        sample = self.sample
        row, period = sample.row[index], sample.period[index]
        low, high = (
            end[index].clip(-_LARGEST, _LARGEST) - self.by_period[period] - self.by_sensor[row]
            for end in (sample.low, sample.high)
        )
        return Values(sample.sensors, sample.periods, row, period, sample.count[index], low, high)

    def chunks(self) -> Iterator[tuple[slice, Values]]:
        """Runs of whole rows, with their cells in order of row."""
        return ((rows, self.cells(self.order[cells])) for rows, cells in row_chunks(self.start))


def read(sample: Values) -> Readings:
    """Prepare a sample in which every sensor has events."""
    sample, volume = align(sample)
    events = volume.sum(axis=1)
    vote = weight = voting_weights(events)
    voters = np.flatnonzero(vote)
    if (stride := min(len(sample.row) // _POOL_CELLS, len(voters) // _POOL_SENSORS)) > 1:
        level = np.bincount(sample.row, sample.count * sample.low.clip(-_LARGEST, _LARGEST)) / events
        chosen = voters[np.argsort(level[voters])][stride // 2 :: stride]
        weight = np.bincount(chosen, vote[chosen], sample.sensors).astype(np.float64)
    start = np.concatenate([[0], np.cumsum(np.bincount(sample.row))])
    pooled = np.flatnonzero((weight > 0)[sample.row])
    zeros = np.zeros(sample.periods), np.zeros(sample.sensors)
    return Readings(
        sample, stable_order(sample.row), start, events, volume / events[:, None], vote, weight, pooled, *zeros
    )
