"""Group commit for one fleet: requests that arrive during one write share the next."""

import asyncio
import contextlib
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from oddone.store import fleets, log, schedule
from oddone.store.connection import TIMEOUT, Store, StoreUnavailable
from oddone.store.fleets import Fleet
from oddone.store.log import Write
from oddone_service.problems import Problem

_MARGIN = 0.3  # the store drops a write this long before we stop waiting for it


class Outdated(Exception):
    """Nothing was written, because the events were checked against old facts. Decode them again."""


@dataclass(slots=True)
class _Waiting:
    write: Write
    fleet: Fleet
    deadline: float
    done: asyncio.Future[bytes | None]


class Gate:
    """Also remembers the fleet's settings and names, which the store confirms with every write."""

    def __init__(self, store: Store, name: str) -> None:
        self.fleet: Fleet | None = None
        self.sensors: set[str] = set()
        self.signals: set[str] = set()
        self.crowded = False  # near a limit on names, so each request must first ask which of its own fit
        self._store, self._name = store, name
        self._loop = asyncio.get_running_loop()
        self._loading: asyncio.Task[Fleet] | None = None
        self._flushing: asyncio.Task[None] | None = None
        self._queue: list[_Waiting] = []
        self._writer, self._sequence = secrets.token_hex(8), 0
        self._store_ahead = 0.0  # the store's clock less the event loop's
        self._hastened = -TIMEOUT

    async def load(self) -> Fleet:
        """Read the fleet afresh, creating it on first use."""
        if self._loading is None or self._loading.done():
            self._loading = asyncio.create_task(self._load())
        return await asyncio.shield(self._loading)

    def submit(self, fleet: Fleet, write: Write) -> asyncio.Future[bytes | None]:
        """Resolves once the write is durable, to None, or to the receipt that its key already had."""
        waiting = _Waiting(write, fleet, self._loop.time() + TIMEOUT, self._loop.create_future())
        self._queue.append(waiting)
        if self._flushing is None:
            self._flushing = asyncio.create_task(self._flush())
        return waiting.done

    async def _load(self) -> Fleet:
        fleet = await fleets.configure(self._store, self._name, {})
        self._store_ahead = fleet.store_time - self._loop.time()
        if self.fleet is None or self.fleet.revision != fleet.revision:
            self.fleet, self.sensors, self.signals, self.crowded = fleet, set(), set(), False
        return self.fleet

    async def _flush(self) -> None:
        try:
            while self._queue:
                group, self._queue = self._queue, []
                fleet = self.fleet
                _fail((waiting for waiting in group if waiting.fleet is not fleet), Outdated)
                if fleet and (group := [waiting for waiting in group if waiting.fleet is fleet]):
                    try:
                        await self._commit(fleet, group)
                    except Exception as error:
                        _fail(group, lambda error=error: error)  # type: ignore[misc]
        finally:
            self._flushing = None

    async def _commit(self, fleet: Fleet, group: list[_Waiting]) -> None:
        keyed = [waiting for waiting in group if waiting.write.key]
        writes = [waiting.write for waiting in keyed]
        if len(keyed) < len(group):
            writes.append(_combine(waiting.write for waiting in group if not waiting.write.key))
        self._sequence += 1
        deadline = group[0].deadline
        result = await log.append(
            self._store,
            fleet,
            writes,
            writer=self._writer,
            sequence=self._sequence,
            deadline=deadline - _MARGIN + self._store_ahead,
            within=deadline - self._loop.time(),
        )
        self._store_ahead = result.store_time - self._loop.time()
        match result.outcome:
            case "late":
                raise StoreUnavailable("the store did not answer in time")
            case "backlog":
                raise Problem(429, "the fleet's backlog is full, because no worker is running or none can keep up")
            case "stale" | "crowded":
                self.crowded = True
                if result.outcome == "stale":
                    self.fleet = None
                return _fail(group, Outdated)
        for write, earlier in zip(writes, result.earlier, strict=True):
            if earlier is None and self.fleet is fleet:
                self.sensors.update(write.sensors)
                self.signals.update(write.signals)
        receipts = iter(result.earlier)
        for waiting in group:
            earlier = next(receipts) if waiting.write.key else None
            if not waiting.done.cancelled():
                waiting.done.set_result(earlier)
        if result.backlog >= log.FOLD_AT and self._loop.time() > self._hastened + 0.5:
            self._hastened = self._loop.time()
            with contextlib.suppress(StoreUnavailable):
                await schedule.hasten(self._store, self._name)
        return None


def _combine(writes: Iterable[Write]) -> Write:
    combined = Write([], 0, [], [])
    for write in writes:
        combined.changes += write.changes
        combined.events += write.events
        combined.sensors += write.sensors
        combined.signals += write.signals
    return combined


def _fail(group: Iterable[_Waiting], error: Callable[[], Exception]) -> None:
    for waiting in group:
        if not waiting.done.done():
            waiting.done.set_exception(error())
