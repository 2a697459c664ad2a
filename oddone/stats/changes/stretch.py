"""What the checks of change take and return."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oddone.durations import HOUR
from oddone.stats.fleet.schedule import keep_cells
from oddone.stats.samples import Floats, Ints, Sample

FINE_PERIOD = 3 * HOUR  # the longest that still shows the course of a day
LARGE_GROUP = 2048

_MERGED_WIDTHS = (1, 30, 120, 600, HOUR)
_THICK_EVENTS = 8


@dataclass(frozen=True)
class Stretch:
    """A sample, and when each of its periods starts and ends, in seconds.

    `known` has each row's row in the past that it is compared with, or -1. By default the two have the same rows.
    """

    sample: Sample
    start: Floats
    end: Floats
    known: Ints | None = None

    def past_rows(self) -> Ints:
        return np.arange(self.sample.sensors) if self.known is None else self.known

    def thickened(self) -> "Stretch":
        """In a large group, merge periods in which a sensor sends next to nothing, so that cost follows the cells."""
        sample = self.sample
        if sample.sensors <= LARGE_GROUP:
            return self
        pace = sample.count.sum() / sample.sensors / (self.end[-1] - self.start[0])
        width = next((width for width in _MERGED_WIDTHS if width * pace >= _THICK_EVENTS), FINE_PERIOD)
        _, first, merged = np.unique(self.start // width, return_index=True, return_inverse=True)
        sample = replace(sample, periods=len(first), period=merged[sample.period])
        return Stretch(sample, self.start[first], np.maximum.reduceat(self.end, first), self.known)

    def blocks(self) -> Iterator[tuple[slice, Sample]]:
        """Every n-th row, n times over. Each block is a fair sample of the group, small enough to hold densely."""
        sample, blocks = self.sample, -(-self.sample.sensors // LARGE_GROUP)
        if blocks == 1:
            yield slice(None), sample
            return
        block = np.resize(np.arange(blocks, dtype=np.uint16), sample.sensors)[sample.row]
        yield self._block(0, blocks, np.flatnonzero(block == 0))  # no sort, for a caller that wants only one
        parts = np.split(np.argsort(block, kind="stable"), np.bincount(block, minlength=blocks).cumsum()[:-1])
        yield from (self._block(first, blocks, parts[first]) for first in range(1, blocks))

    def _block(self, first: int, step: int, cells: Ints) -> tuple[slice, Sample]:
        own, sensors = keep_cells(self.sample, cells), len(range(first, self.sample.sensors, step))
        return slice(first, None, step), replace(own, sensors=sensors, row=own.row // step)


@dataclass(frozen=True)
class Change:
    """`row` is None for the group as a whole. `log_p` allows for every sensor and feature that was tested.

    `settled` is False while the past is too short to tell this change from a cycle.
    """

    row: int | None
    log_p: float
    reasons: list[str]
    details: dict[str, Any] = field(default_factory=dict)
    settled: bool = True
