"""What the API appends to a fleet's log, and the worker folds into the sketch in the same order."""

import msgspec


class Events(msgspec.Struct, tag=0, array_like=True, gc=False):
    arrived: float
    size: int
    delta: bytes


class Relabel(msgspec.Struct, tag=1, array_like=True):
    """None leaves the group or name as it is, and "" clears it."""

    sensor: str
    group: str | None
    name: str | None


class Retire(msgspec.Struct, tag=2, array_like=True):
    sensor: str


class Repair(msgspec.Struct, tag=3, array_like=True):
    sensor: str
    at: float


Edit = Relabel | Retire | Repair
Change = Events | Edit
