"""Reading a fleet's archive, as it stood at one version."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from oddone.sketch.archive import Archive
from oddone.store import fleets
from oddone.store.connection import TIMEOUT, Script, Store, StoreUnavailable
from oddone.store.fleets import Fleet
from oddone.store.keys import fleet_keys

T = TypeVar("T")

_ATTEMPTS = 5

_FETCH = Script(
    """
if (redis.call('HGET', KEYS[1], 'version') or '') ~= ARGV[1] then return false end
return redis.call('HMGET', KEYS[2], unpack(ARGV, 2))
""",
    "no-writes",
)


class Superseded(StoreUnavailable):
    def __init__(self) -> None:
        super().__init__("the fleet changed while it was being read")


async def fetch(store: Store, fleet: Fleet, labels: Sequence[str], within: float = TIMEOUT) -> list[bytes | None]:
    keys = fleet_keys(fleet.name, "meta", "archive")
    found: list[bytes | None] | None = await store.run(_FETCH, keys, [fleet.version, *labels], within)
    if found is None:
        raise Superseded
    return found


def open_archive(store: Store, fleet: Fleet, within: float = TIMEOUT) -> Archive:
    """An archive for use in another thread, which blocks while this event loop fetches for it."""
    loop = asyncio.get_running_loop()

    def blocking(labels: Sequence[str]) -> list[bytes | None]:
        return asyncio.run_coroutine_threadsafe(fetch(store, fleet, labels, within), loop).result(within + 5)

    return Archive(blocking)


async def consistently(store: Store, name: str, read: Callable[[Fleet], Awaitable[T]]) -> T:
    """Run `read`, and again if a worker saves meanwhile."""
    for _ in range(_ATTEMPTS):
        with suppress(Superseded):
            return await read(await fleets.get(store, name))
    raise Superseded


async def examine(store: Store, name: str, reader: Callable[[Fleet, Archive], T]) -> T:
    """Run `reader` in a thread, on one version of the archive."""
    return await consistently(store, name, lambda fleet: asyncio.to_thread(reader, fleet, open_archive(store, fleet)))
