"""One worker at a time may change a fleet's archive, and all that it changes lands in one step."""

import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from oddone.store.connection import Argument, Command, Script, Store
from oddone.store.keys import fleet_key, fleet_keys

LEASE_SECONDS = 6.0
PATIENCE = 60.0  # for a worker's bulk reads and writes, which no request waits on

_ACQUIRE = Script(
    """
if redis.call('EXISTS', KEYS[2]) == 0 then return false end
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return false end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return {tonumber(redis.call('HGET', KEYS[2], 'asked') or 0), redis.call('LLEN', KEYS[3])}
""",
    "allow-oom",
)

# ARGV: the token, then commands, each after its length.
_FENCED = Script(
    """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
local i = 2
while i <= #ARGV do
  redis.call(unpack(ARGV, i + 1, i + ARGV[i]))
  i = i + ARGV[i] + 1
end
return 1
""",
    "allow-oom",
)


class LeaseLost(Exception):
    """Another worker has the fleet, or it was deleted. Nothing was written."""


@dataclass(frozen=True)
class Lease:
    store: Store
    fleet: str
    token: str
    asked: int  # the requests for an evaluation that the log's first `entries` answer
    entries: int

    async def renew(self) -> None:
        await self._fenced([("PEXPIRE", fleet_key(self.fleet, "lease"), int(LEASE_SECONDS * 1000))])

    async def commit(self, commands: Sequence[Command]) -> None:
        """Run commands on the fleet's keys, and give up the lease, so that a repeat does nothing."""
        await self._fenced([*commands, ("DEL", fleet_key(self.fleet, "lease"))])

    async def _fenced(self, commands: Sequence[Command]) -> None:
        keys = dict.fromkeys([fleet_key(self.fleet, "lease"), *(str(command[1]) for command in commands)])
        arguments = [self.token, *chain.from_iterable((len(command), *command) for command in commands)]
        if not await self.store.run(_FENCED, list(keys), arguments, PATIENCE):
            raise LeaseLost(self.fleet)


async def acquire(store: Store, fleet: str) -> Lease | None:
    token = secrets.token_hex(12)
    found = await store.run(_ACQUIRE, fleet_keys(fleet, "lease", "meta", "log"), [token, int(LEASE_SECONDS * 1000)])
    return Lease(store, fleet, token, *found) if found else None


def in_batches(name: str, key: str, arguments: Sequence[Argument]) -> Iterator[Command]:
    """One command of any length, cut to what Lua can unpack. Pairs of arguments stay together."""
    return ((name, key, *arguments[start : start + 1000]) for start in range(0, len(arguments), 1000))


def save_archive(fleet: str, changes: Mapping[str, bytes | None]) -> Iterator[Command]:
    key = fleet_key(fleet, "archive")
    yield from in_batches("HDEL", key, [label for label, data in changes.items() if data is None])
    yield from in_batches("HSET", key, [part for label, data in changes.items() if data for part in (label, data)])
    yield "HSET", fleet_key(fleet, "meta"), "version", secrets.token_hex(8)


def trim_log(fleet: str, entries: int, size: int) -> Iterator[Command]:
    yield "LTRIM", fleet_key(fleet, "log"), entries, -1
    yield "HINCRBY", fleet_key(fleet, "meta"), "backlog", -size


def forget_events(fleet: str, events: int) -> Command:
    return "HINCRBY", fleet_key(fleet, "meta"), "events", -events


def update_names(fleet: str, kind: str, added: Collection[str], removed: Collection[str]) -> Iterator[Command]:
    """Ingestion adds names too, but not one that it believed known while it was being removed."""
    yield from in_batches("SADD", fleet_key(fleet, kind), list(added))
    yield from in_batches("SREM", fleet_key(fleet, kind), list(removed))
    if removed:
        yield "HSET", fleet_key(fleet, "meta"), "revision", secrets.token_hex(8)


def set_progress(fleet: str, **fields: float) -> Command:
    """Set fields of `Fleet`."""
    return "HSET", fleet_key(fleet, "meta"), *(str(part) for pair in fields.items() for part in pair)
