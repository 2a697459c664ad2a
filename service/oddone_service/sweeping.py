"""Reading something of many fleets."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from oddone.store.fleets import NoSuchFleet

T = TypeVar("T")

_AT_ONCE = 16  # leaves most of the store's connections to ingestion


async def each_fleet(names: Sequence[str], read: Callable[[str], Awaitable[T]]) -> dict[str, T]:
    """In the order given, less any that have been deleted."""

    async def if_present(name: str) -> dict[str, T]:
        try:
            return {name: await read(name)}
        except NoSuchFleet:
            return {}

    found: dict[str, T] = {}
    for start in range(0, len(names), _AT_ONCE):
        for one in await asyncio.gather(*map(if_present, names[start : start + _AT_ONCE])):
            found |= one
    return found
