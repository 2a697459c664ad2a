"""What the detectors look at: one signal of one group of peers, over one window."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Cells:
    """Parallel arrays with one entry per non-zero cell, in no promised order.

    Periods are the window's spans of time, numbered from the oldest. They differ in length, and data with no
    clock has only period 0. A row may have no cells at all.
    """

    sensors: int
    periods: int
    row: Ints
    period: Ints
    count: Ints

    def events(self) -> Floats:
        """How many events each sensor sent."""
        return np.bincount(self.row, self.count, self.sensors).astype(np.float64)


@dataclass(frozen=True)
class Symbols(Cells):
    """Sensor `row` sent the symbol `names[column]`, `count` times, during `period`. Some names may be unused."""

    column: Ints
    names: Sequence[str]


@dataclass(frozen=True)
class Values(Cells):
    """Sensor `row` sent `count` values between `low` and `high` during `period`.

    `low == high` while a sensor has few distinct values in a period. Beyond that its cells are intervals, whose
    width depends on the sensor and the period, so cells of different sensors or periods may overlap.
    """

    low: Floats
    high: Floats


Sample = Symbols | Values
