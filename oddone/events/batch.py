"""Accepted events, in the two forms that they travel in: packed for the store's log, and as an Arrow table.

A delta is stored, so its format must stay readable. It is the MessagePack array `[arrival, columns]`. `arrival` is in
epoch seconds. `columns` maps field names of `SCHEMA` to arrays of one length, and always has `sensor`. A nil or an
absent column means the default: no group, the default signal, a count of 1. Without `ts`, all events are at `arrival`.
"""

from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa

DEFAULT_SIGNAL = "default"
MAX_ERRORS = 100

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
    errors: list[Rejection]  # the first MAX_ERRORS
    signals: Set[str]  # those of the accepted events
    sensors: Collection[str]  # likewise, with repeats
    events: int  # the sum of their counts


class BadInput(ValueError):
    """A whole body or file cannot be read. The message names the cause."""


class TooLarge(BadInput):
    """A body is past a stated limit."""


_ENCODER = msgspec.msgpack.Encoder()
_DECODER = msgspec.msgpack.Decoder(tuple[float, dict[str, list[Any]]])
_DEFAULTS = {"signal": DEFAULT_SIGNAL, "count": 1}


def pack(arrival: float, columns: Mapping[str, list[Any]]) -> bytes:
    return _ENCODER.encode((arrival, columns))


def unpack(deltas: Iterable[bytes]) -> pa.Table:
    """The events of many deltas as one table, in order, with a `ts` column."""
    merged: dict[str, list[Any]] = {"sensor": [], "ts": []}
    size = 0
    for delta in filter(None, deltas):
        arrival, columns = _DECODER.decode(delta)
        added = len(columns["sensor"])
        if "ts" not in columns:
            merged["ts"] += [arrival] * added
        for field, cells in columns.items():
            column = merged.setdefault(field, [])
            if len(column) < size:
                column += [None] * (size - len(column))
            column += cells
        size += added
    for column in merged.values():
        column += [None] * (size - len(column))
    return to_table(merged)


def to_table(columns: Mapping[str, Any]) -> pa.Table:
    """Clean columns, as lists or Arrow arrays, with the defaults filled in."""
    arrays = {}
    for field in SCHEMA:
        cells = columns.get(field.name)
        if cells is not None:
            array = pa.array(cells, field.type) if isinstance(cells, list) else cells
            fill = array.null_count and field.name in _DEFAULTS
            arrays[field.name] = array.fill_null(_DEFAULTS[field.name]) if fill else array
    return pa.table(arrays)
