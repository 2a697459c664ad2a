"""An alert is one problem's life, from opened to resolved. A notice tells receivers of a change in it."""

from typing import Any, Literal

import msgspec

from oddone.findings import Kind


class Alert(msgspec.Struct, kw_only=True):
    """`sensor` is None for an alert about a whole group or fleet. Times are in epoch seconds."""

    id: str
    fleet: str
    sensor: str | None
    name: str | None = None  # the sensor's display name
    group: str | None = None
    kind: Kind  # what opened it; this and the fields above never change
    signal: str | None = None
    window: str | None = None
    score: float = 0.0
    reasons: list[str]
    details: dict[str, Any] = {}
    opened_at: float
    resolved_at: float | None = None
    resolution: str | None = None  # why it was resolved, as a short phrase
    muted: bool = False  # True while receivers have not been told of it


class Notice(msgspec.Struct):
    """The changes of one type that one evaluation made. It is an entry of the fleet's outbox, as MessagePack."""

    id: str
    type: Literal["alert.opened", "alert.resolved"]
    at: float
    alerts: list[Alert]  # most serious first
