"""A known fault's distribution, in a form that is small enough to store."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite

MAX_PARTS = 2048


@dataclass(frozen=True)
class Signature:
    """The share of a fault's events that is each of `names`, or that lies in each range from `low` to `high`.

    Ranges include both ends and may overlap. The weights add up to less than 1 if a captured fault had more than
    `MAX_PARTS` symbols. `events` is how many events the weights were learnt from, or None if they were given.
    """

    weights: list[float]
    names: list[str] = field(default_factory=list)
    low: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)
    events: float | None = None

    @property
    def numeric(self) -> bool:
        return bool(self.low)


def from_weights(weights: Mapping[str, float]) -> Signature:
    """A fault that sends these symbols, in proportion to their weights.

    >>> from_weights({"E42": 3, "E43": 1}).weights
    [0.75, 0.25]
    """
    return Signature(_shares(list(weights.values())), names=list(weights))


def from_ranges(ranges: Sequence[tuple[float, float, float]]) -> Signature:
    """A fault whose values are spread evenly over each `(low, high, weight)`."""
    weights = _shares([weight for _, _, weight in ranges])
    for low, high, _ in ranges:
        if not (isfinite(high - low) and low <= high):
            raise ValueError(f"a range must run from a finite low to a finite high, not from {low} to {high}")
    return Signature(weights, low=_floats(part[0] for part in ranges), high=_floats(part[1] for part in ranges))


def _shares(weights: list[float]) -> list[float]:
    if not 0 < len(weights) <= MAX_PARTS:
        raise ValueError(f"a signature needs between 1 and {MAX_PARTS} weights, not {len(weights)}")
    total = sum(weights)
    if not (isfinite(total) and total > 0 and min(weights) >= 0):
        raise ValueError("a signature's weights must be finite, not negative, and not all zero")
    return _floats(weight / total for weight in weights)


def _floats(numbers: Iterable[float]) -> list[float]:
    return [float(number) for number in numbers]
