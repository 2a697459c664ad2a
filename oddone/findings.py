"""One evaluation's verdicts."""

from typing import Any, Literal

import msgspec

Kind = Literal["outlier", "contamination", "drift", "silent", "rate", "split", "shift"]


class Finding(msgspec.Struct, kw_only=True):
    """Something odd about a sensor or, where `sensor` is None, about a whole group or fleet."""

    kind: Kind
    sensor: str | None
    group: str | None = None
    signal: str | None = None
    window: str | None = None
    score: float
    log_p: float  # adjusted for everything tested beside it, so that `log_p <= log(a)` has the error rate a
    reasons: list[str]
    details: dict[str, Any] = {}  # plain JSON values, particular to the kind
    pages: bool = True  # False for what is worth showing but must open no alert
