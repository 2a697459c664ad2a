"""What the checks of change take and return."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oddone.stats.fleet.schedule import keep_cells
from oddone.stats.samples import Floats, Ints, Sample

HOUR, DAY, WEEK = 3600.0, 86_400.0, 604_800.0
FINE_PERIOD = 3 * HOUR  # the longest that still shows the course of a day

_BLOCK_ROWS = 2048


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

    def blocks(self) -> Iterator[tuple[slice, Sample]]:
        """Every n-th row, n times over. Each block is a fair sample of the group, small enough to hold densely."""
        sample = self.sample
        blocks = -(-sample.sensors // _BLOCK_ROWS)
        if blocks == 1:
            yield slice(None), sample
            return
        block = np.resize(np.arange(blocks, dtype=np.uint16), sample.sensors)[sample.row]
        ends = np.bincount(block, minlength=blocks).cumsum()[:-1]
        for first, cells in enumerate(np.split(np.argsort(block, kind="stable"), ends)):
            own = keep_cells(sample, cells)
            yield (
                slice(first, None, blocks),
                replace(own, sensors=len(range(first, sample.sensors, blocks)), row=own.row // blocks),
            )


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
