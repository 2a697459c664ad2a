"""Where the fields of events are found in records, and how records become events."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import compress

from oddone.events.rules import RULES, Column, clean

MISSING = "(missing)"
PRESENT = "(present)"

Columns = dict[str, Column]  # by the field names of `batch.SCHEMA`; a field that no event has is left out


@dataclass(frozen=True, slots=True)
class Reading:
    """One signal that a record may carry. `field` is "symbol" or "value"."""

    signal: str
    field: str
    source: str
    count_missing: bool = False


@dataclass(frozen=True, slots=True)
class Layout:
    """`sources` maps an event's fields to columns or JSON paths.

    Without `readings` a record is one event. With them it is one event for each reading that it has.
    """

    sources: Mapping[str, str]
    readings: tuple[Reading, ...] = ()
    records: str | None = None  # the path to a list of records inside each JSON document

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.sources.values(), *(reading.source for reading in self.readings)]))


STANDARD = Layout({field: field for field in RULES})


@dataclass(slots=True)
class Records:
    """Raw cells by column or path, and the reasons why some records are malformed, by position."""

    size: int
    cells: Mapping[str, Column]
    problems: dict[int, str]


@dataclass(slots=True)
class Events:
    """Clean events, the record that each came from, and the records that gave none or lost a reading."""

    columns: Columns
    origin: Column | range
    malformed: dict[int, str]
    refused: dict[int, str]

    def keep(self, wanted: list[bool]) -> None:
        self.columns = {field: list(compress(cells, wanted)) for field, cells in self.columns.items()}
        self.origin = list(compress(self.origin, wanted))


def to_events(records: Records, layout: Layout) -> Events:
    """Apply the rules to every record."""
    size, cells, problems = records.size, records.cells, records.problems
    columns = {}
    for field, source in layout.sources.items():
        if source in cells:
            columns[field] = clean(RULES[field], source, cells[source], problems)
    sensors = columns.get("sensor") or [None] * size
    if not all(sensors):
        _blame(problems, (not sensor for sensor in sensors), f"{layout.sources['sensor']} is missing or empty")
    if not layout.readings:
        _check_one_reading(columns, size, problems)
    events = Events(columns, range(size), problems, {})
    if problems:
        events.keep(_all_but(problems, size))
    return _spread(events, records, layout) if layout.readings else events


def _check_one_reading(columns: Columns, size: int, problems: dict[int, str]) -> None:
    symbols, values = columns.get("symbol"), columns.get("value")
    if (values is None and symbols and all(symbols)) or (symbols is None and values and None not in values):
        return
    for index, (symbol, value) in enumerate(zip(symbols or [None] * size, values or [None] * size, strict=True)):
        if (symbol is None) == (value is None):
            problems.setdefault(index, "has no symbol or value" if symbol is None else "has both a symbol and a value")


def _spread(shared: Events, records: Records, layout: Layout) -> Events:
    """One event for each reading of each good record. A wrong reading does not cost its record the others."""
    columns: Columns = defaultdict(list)
    origin: Column = []

    def add(signal: str, field: str, cells: Column, present: Callable[[], list[bool]] | None) -> None:
        part = Events(shared.columns | {field: cells}, shared.origin, {}, {})
        if present:
            part.keep(present())
        part.columns["signal"] = [signal] * len(part.origin)
        for name, column in part.columns.items():
            columns[name] += [None] * (len(origin) - len(columns[name]))
            columns[name] += column
        origin.extend(part.origin)

    for reading in layout.readings:
        wrong: dict[int, str] = {}
        raw = records.cells.get(reading.source) or [None] * records.size
        cells = clean(RULES[reading.field], reading.source, raw, wrong)
        if len(shared.origin) < records.size:
            cells = [cells[index] for index in shared.origin]
        for index, reason in wrong.items():
            shared.malformed.setdefault(index, reason)
        if reading.count_missing and reading.field == "symbol":
            cells = [c or (None if i in wrong else MISSING) for i, c in zip(shared.origin, cells, strict=True)]
        elif reading.count_missing:
            add(f"{reading.signal} readings", "symbol", [MISSING if c is None else PRESENT for c in cells], None)
        add(
            reading.signal,
            reading.field,
            cells,
            (lambda c=cells: [x is not None for x in c]) if None in cells else None,
        )
    for column in columns.values():
        column += [None] * (len(origin) - len(column))
    empty = set(shared.origin).difference(origin, shared.malformed)
    return Events(dict(columns), origin, shared.malformed, dict.fromkeys(empty, "has none of the readings"))


def _blame(problems: dict[int, str], wrong: Iterable[bool], reason: str) -> None:
    for index, is_wrong in enumerate(wrong):
        if is_wrong:
            problems.setdefault(index, reason)


def _all_but(indexes: Iterable[int], size: int) -> list[bool]:
    wanted = [True] * size
    for index in indexes:
        wanted[index] = False
    return wanted
