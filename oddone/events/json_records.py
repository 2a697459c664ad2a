"""Records from JSON: one object, an array, or one document a line."""

import json
from typing import Any

import msgspec

from oddone.events.batch import BadInput, TooLarge
from oddone.events.layout import STANDARD, Layout, Records
from oddone.events.rules import Column

_DECODER = msgspec.json.Decoder()
_UNREADABLE = (msgspec.DecodeError, ValueError)
_NOTHING: dict[str, Any] = {}


class _Broken(str):
    """Stands in for a line that is not JSON, and says why."""


def parse(text: bytes) -> list[Any]:
    """The documents in a text. Those that are arrays are replaced by their items."""
    try:
        try:
            documents = _DECODER.decode_lines(text)
        except _UNREADABLE:
            documents = _parse_leniently(text)
    except RecursionError:
        raise TooLarge("the JSON is nested too deeply") from None
    if len(documents) == 1:
        return documents[0] if type(documents[0]) is list else documents
    return _flatten(documents)


def _flatten(documents: list[Any]) -> list[Any]:
    if list not in set(map(type, documents)):
        return documents
    return [item for document in documents for item in (document if type(document) is list else [document])]


def _parse_leniently(text: bytes) -> list[Any]:
    """Keep what msgspec refuses whole (NaN, 1e999, broken Unicode, a broken line), to reject it event by event."""
    whole = _parse_one(text)
    if type(whole) is not _Broken:
        return [whole]
    lines = [line for line in text.splitlines() if line.strip()]
    # In a document that is spread over lines, a line that happens to parse is not a record.
    if (
        len(lines) == 1
        or lines[0].strip() == b"{"
        or (lines[0].lstrip()[:1] == b"[" and lines[0].rstrip()[-1:] != b"]")
    ):
        raise BadInput(f"the input {whole}")
    documents = []
    for line in lines:
        try:
            documents.append(_DECODER.decode(line))
        except _UNREADABLE:
            documents.append(_parse_one(line))
    return documents


def _parse_one(text: bytes) -> Any:
    try:
        return json.loads(text.decode(errors="surrogateescape"))
    except ValueError as error:
        return _Broken(f"is not valid JSON: {error}")


def to_records(documents: list[Any], layout: Layout) -> Records:
    """The cells that a layout asks for."""
    if layout.records:
        inner = pick(documents, layout.records)
        documents = _flatten([outer if found is None else found for outer, found in zip(documents, inner, strict=True)])
    problems = {}
    if len(documents) != 1 or type(documents[0]) is not dict:
        if set(map(type, documents)) != {dict}:
            for index, document in enumerate(documents):
                if type(document) is not dict:
                    problems[index] = str(document) if type(document) is _Broken else "is not a JSON object"
                    documents[index] = _NOTHING
    elif layout is STANDARD:
        return Records(1, {key: [cell] for key, cell in documents[0].items()}, problems)
    if layout is STANDARD:
        keys = set().union(*documents).intersection(layout.sources)
        return Records(len(documents), {key: [record.get(key) for record in documents] for key in keys}, problems)
    return Records(len(documents), {path: pick(documents, path) for path in layout.names()}, problems)


def pick(documents: list[Any], path: str) -> Column:
    """What each document holds at a dotted path. A key may itself have dots in it."""
    key, dot, rest = path.partition(".")
    found = _step(documents, key)
    if not dot:
        return found
    found = pick(found, rest)
    if None in found:
        found = [whole if cell is None else cell for cell, whole in zip(found, _step(documents, path), strict=True)]
    return found


def _step(documents: list[Any], key: str) -> Column:
    try:
        return [document.get(key) for document in documents]
    except AttributeError:
        position = int(key) if key.isdecimal() else None
        return [
            document.get(key)
            if type(document) is dict
            else document[position]
            if type(document) is list and position is not None and position < len(document)
            else None
            for document in documents
        ]
