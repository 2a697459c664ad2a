"""Accepted events, in the two forms that they travel in: packed for the store's log, and as an Arrow table."""

from collections.abc import Iterable, Set
from dataclasses import dataclass

import msgspec
import pyarrow as pa

DEFAULT_SIGNAL = "default"

# One row per event. Exactly one of `symbol` and `value` is set, and `value` is finite. `ts` is in epoch seconds.
# A table may leave out any column but `sensor`: no group, the default signal, no clock, a count of 1.
# Text columns may be dictionary-encoded.
SCHEMA = pa.schema(
    {
        "sensor": pa.string(),
        "group": pa.string(),
        "signal": pa.string(),
        "symbol": pa.string(),
        "value": pa.float64(),
        "ts": pa.float64(),
        "count": pa.int64(),
    }
)


@dataclass(slots=True)
class Admission:
    """Which well-formed events a fleet takes. The others are rejected by index, but never cause a 422."""

    now: float
    retention: float
    refused_sensors: Set[str] = frozenset()  # new ones, in a fleet that is at its limit
    refused_signals: Set[str] = frozenset()  # likewise


class Rejection(msgspec.Struct):
    index: int
    reason: str


class Decoded(msgspec.Struct):
    """One request's outcome."""

    delta: bytes  # the accepted events, packed, each with its time
    accepted: int
    rejected: int
    well_formed: bool  # false when the body had events and every one of them was malformed
    errors: list[Rejection]  # the first 100
    signals: Set[str]  # those of the accepted events


class BadInput(ValueError):
    """A whole body or file cannot be read. The message names the cause."""


class TooLarge(BadInput):
    """A body is past a stated limit."""


def unpack(deltas: Iterable[bytes]) -> pa.Table:
    """The events of many deltas as one table, in order, with a `ts` column."""
    raise NotImplementedError
