"""Features by sensor and period, and the two ways in which they vary: counts in proportion, and measures by amounts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from oddone.stats.samples import Floats

Mask = NDArray[np.bool_]

TINY = 1e-150


@dataclass(frozen=True)
class Counts:
    """`mean` is a count per unit of `exposure`. Axes are sensors, periods and features, and may have length 1."""

    exposure: Floats
    mean: Floats

    def only(self, kept: Mask) -> Self:
        return type(self)(self.exposure * kept, self.mean)

    def total(self) -> Self:
        """All periods as one."""
        return type(self)(self.exposure.sum(axis=1, keepdims=True), average(self.mean, self.exposure))

    def about(self, expected: Floats) -> Floats:
        """The variance of one unit of exposure, as this table shows it. For counts, the mean says it all."""
        return self.mean

    def noise(self, expected: Floats, variance: Floats) -> Floats:
        """One unit's standard deviation, half way from expected to observed, which gives the square-root scale."""
        seen, due = np.sqrt(self.mean), np.sqrt(expected)
        # That scale overrates a fall to nearly nothing, so it is widened to match the Poisson chance of no events.
        return np.asarray((seen + due + 0.42 * np.maximum(due - seen, 0)) / 2 + TINY)

    def loading(self, usual: Floats) -> Floats:
        """How far a sensor moves when the group's effect is 1."""
        return usual

    def moved(self, level: Floats, step: Floats) -> Floats:
        return np.asarray(level * np.exp(step))

    def step(self, level: Floats, to: Floats) -> Floats:
        """The inverse of `moved`, but finite at 0."""
        least = 0.375 / np.maximum(self.exposure, TINY)
        return np.asarray(np.log((to + least) / (level + least)))

    def unit(self, variance: Floats) -> Floats:
        """The size of step that counts as large."""
        return np.ones(1)


@dataclass(frozen=True)
class Measures:
    """The `mean` and `variance` of `exposure` numbers. The axes and methods are those of `Counts`."""

    exposure: Floats
    mean: Floats
    variance: Floats

    def only(self, kept: Mask) -> Self:
        return type(self)(self.exposure * kept, self.mean, self.variance)

    def total(self) -> Self:
        mean = average(self.mean, self.exposure)
        return type(self)(self.exposure.sum(axis=1, keepdims=True), mean, average(self.about(mean), self.exposure))

    def about(self, expected: Floats) -> Floats:
        return np.asarray(self.variance + (self.mean - expected) ** 2)

    def noise(self, expected: Floats, variance: Floats) -> Floats:
        """It grows with the observed distances, so that a few wild values prove little, however wild they are."""
        rounding = 1e-12 * np.abs(expected) + TINY
        return np.asarray((np.sqrt(np.maximum(self.about(expected), variance)) + np.sqrt(variance)) / 2 + rounding)

    def loading(self, usual: Floats) -> Floats:
        return np.ones_like(usual)

    def moved(self, level: Floats, step: Floats) -> Floats:
        return level + step

    def step(self, level: Floats, to: Floats) -> Floats:
        return to - level

    def unit(self, variance: Floats) -> Floats:
        return np.sqrt(variance)


Table = Counts | Measures


def average(values: Floats, weights: Floats, axis: int = 1) -> Floats:
    """0 where there is no weight."""
    total = np.maximum(weights.sum(axis=axis, keepdims=True), TINY)
    return np.asarray((values * weights).sum(axis=axis, keepdims=True) / total)


def quantile(values: Floats, present: Mask, level: float = 0.5) -> Floats:
    """Over the sensors that are present, and 0 where none is."""
    ordered = np.sort(np.where(present, values, np.inf), axis=0)
    ordered = ordered.reshape(len(ordered), -1)
    count = np.count_nonzero(ordered < np.inf, axis=0)
    picked = ordered[(level * (count - 1) + 0.5).astype(np.int64), np.arange(len(count))]
    return np.where(count > 0, picked, 0).reshape(1, *np.broadcast_shapes(values.shape, present.shape)[1:])
