"""From a request's body to its packed events and its rejections."""

import gzip
import heapq
import io
import json
import zlib
from typing import TYPE_CHECKING

from oddone.events import csv_records, json_records
from oddone.events.batch import DEFAULT_SIGNAL, Admission, BadInput, Decoded, Rejection, TooLarge, pack
from oddone.events.layout import STANDARD, Events, Layout, Records, to_events

if TYPE_CHECKING:
    from oddone.events.fields import Fields

MAX_BODY = 16 * 2**20  # on the wire
MAX_INFLATED = 32 * 2**20
MAX_CELLS = 4_000_000  # bounds the memory that parsing takes, which bytes alone do not
MAX_TOTAL = 10**13  # of one request's counts
MAX_AHEAD = 600.0
MAX_ERRORS = 100

_ONLY_DEFAULT = frozenset({DEFAULT_SIGNAL})


def decode(body: bytes, admission: Admission, fields: "Fields | None" = None) -> Decoded:
    """Read one event, a JSON array, NDJSON or CSV, plain or gzip. Safe to call from any thread.

    Raises `BadInput` or `TooLarge` when the body cannot be read at all.
    """
    layout = STANDARD if fields is None else fields.layout
    events = to_events(_records(body, layout), layout)
    well_formed = bool(events.origin or events.refused or not events.malformed)
    if events.origin:
        _admit(events, admission)
    reasons = events.refused | events.malformed
    errors = [Rejection(index, reasons[index]) for index in heapq.nsmallest(MAX_ERRORS, reasons)] if reasons else []
    if not events.origin:
        return Decoded(b"", 0, len(reasons), well_formed, errors, frozenset())
    columns = events.columns
    if "count" in columns and sum(filter(None, columns["count"])) > MAX_TOTAL:
        raise TooLarge(f"the counts of one request may add up to at most {MAX_TOTAL:,}")
    signals = {name or DEFAULT_SIGNAL for name in set(columns["signal"])} if "signal" in columns else _ONLY_DEFAULT
    return Decoded(pack(admission.now, columns), len(events.origin), len(reasons), well_formed, errors, signals)


def _records(body: bytes, layout: Layout) -> Records:
    if len(body) > MAX_BODY:
        raise TooLarge(f"the body is larger than {MAX_BODY >> 20} MiB; send it in parts")
    is_json = body.startswith((b'{"', b"[{"))
    if not is_json:
        body = _utf8(_inflate(body) if body.startswith(b"\x1f\x8b") else body)
        is_json = body.lstrip()[:1] in b"{["
    if len(body) > MAX_CELLS and len(body) - len(body.translate(None, b",;|\t\r\n[{")) > MAX_CELLS:
        raise TooLarge(f"the body has more than {MAX_CELLS:,} fields; send it in parts")
    if is_json:
        return json_records.to_records(json_records.parse(body), layout)
    return csv_records.to_records(body, layout)


def _inflate(body: bytes) -> bytes:
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_INFLATED + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"the gzip data is damaged: {error}") from None
    if len(body) > MAX_INFLATED:
        raise TooLarge(f"the body is larger than {MAX_INFLATED >> 20} MiB after gzip; send it in parts")
    return body


def _utf8(body: bytes) -> bytes:
    encoding = json.detect_encoding(body)
    return body if encoding == "utf-8" else body.decode(encoding, "replace").encode()


def _admit(events: Events, admission: Admission) -> None:
    columns, now = events.columns, admission.now
    reasons: dict[int, str] = {}
    if times := columns.get("ts"):
        if None in times:
            times = columns["ts"] = [now if ts is None else ts for ts in times]
        oldest = now - admission.retention
        if min(times) < oldest or max(times) > now:
            for index, ts in enumerate(times):
                if ts < oldest:
                    reasons[index] = "is older than the fleet's retention"
                elif ts > now + MAX_AHEAD:
                    reasons[index] = f"is more than {MAX_AHEAD / 60:g} minutes ahead of the server's clock"
                elif ts > now:
                    times[index] = now
    if admission.refused_sensors or admission.refused_signals:
        for field, refused in (("sensor", admission.refused_sensors), ("signal", admission.refused_signals)):
            for index, name in enumerate(columns.get(field) or [None] * len(events.origin)):
                if (name or DEFAULT_SIGNAL) in refused:
                    reasons[index] = f"has a new {field}, and the fleet is at its limit of {field}s"
    if reasons:
        events.refused.update((events.origin[index], reason) for index, reason in reasons.items())
        events.keep([index not in reasons for index in range(len(events.origin))])
