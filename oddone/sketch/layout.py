"""Which time pane an event belongs in."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from oddone.stats.samples import Floats, Ints

# Seconds. Each divides the next, so a pane always fits whole inside a wider one.
WIDTHS = (1, 5, 30, 120, 600, 3600, 10_800, *(43_200 * 4**power for power in range(12)))

# A pane joins a wider one only when that is this many widths old, so a window's edge is off by a sixth at most.
_AGE_IN_WIDTHS = 3
# The widest panes still cut the retention into this many: 3 hours for a week, which tells day from night.
_LEAST_PANES = 56


class Span(NamedTuple):
    start: int
    width: int

    @property
    def end(self) -> int:
        return self.start + self.width


class Layout(Protocol):
    def locate(self, times: Floats) -> tuple[list[Span], Ints]:
        """Some panes, and for each time its position among them."""


class Ageing:
    """Fine panes for the present and coarser ones for the past, as seen at `now`."""

    def __init__(self, now: float, retention: float, shortest_window: float) -> None:
        finest = max(width for width in WIDTHS if width <= max(1, min(shortest_window / 4, retention / _LEAST_PANES)))
        self._widths = np.array([w for w in WIDTHS if finest <= w <= max(finest, retention / _LEAST_PANES)])
        # Where each width takes over from the next wider one, oldest first.
        self._handovers = [(math.floor(now / w) - _AGE_IN_WIDTHS) * w for w in self._widths[:0:-1]]

    def locate(self, times: Floats) -> tuple[list[Span], Ints]:
        ticks, index = distinct((times / self._widths[0]).astype(np.int64))
        seconds = ticks * self._widths[0]
        width = self._widths[::-1][np.searchsorted(self._handovers, seconds, side="right")]
        start, first, pane = np.unique(seconds - seconds % width, return_index=True, return_inverse=True)
        return list(map(Span, start.tolist(), width[first].tolist())), pane[index]


class Uniform(NamedTuple):
    """Panes of one width, for a recording."""

    width: int

    def locate(self, times: Floats) -> tuple[list[Span], Ints]:
        ticks, index = distinct(np.floor(times / self.width).astype(np.int64))
        return [Span(tick * self.width, self.width) for tick in ticks.tolist()], index


def distinct(numbers: Ints) -> tuple[Ints, Ints]:
    """`np.unique` with its inverse, but with no sort when the numbers lie close together."""
    low, high = int(numbers.min()), int(numbers.max())
    if high - low > 4 * len(numbers):
        return np.unique(numbers, return_inverse=True)
    offset = numbers - low
    seen = np.zeros(high - low + 1, np.bool_)
    seen[offset] = True
    return np.flatnonzero(seen) + low, (seen.cumsum() - 1)[offset]
