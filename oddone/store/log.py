"""A fleet's log. Each entry is a MessagePack list of changes; an entry that is in the log has been acknowledged."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec

from oddone.changes import Change, Edit
from oddone.settings import MAX_SIGNALS
from oddone.store.connection import Argument, Script, Store
from oddone.store.fleets import Fleet, NoSuchFleet
from oddone.store.keys import fleet_key, fleet_keys

FOLD_AT = 16 * 2**20  # a backlog this large is folded without waiting for the interval
MAX_BACKLOG = 256 * 2**20
KEY_LIFE = 86_400

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Change]).decode

# All checks come before the first write, because a script that fails does not roll back.
_APPEND = Script(f"""
local meta, log, writer = KEYS[1], KEYS[2], KEYS[5]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local revision, backlog, total = unpack(redis.call('HMGET', meta, 'revision', 'backlog', 'events'))
backlog = tonumber(backlog) or 0
local reply, fresh, claimed = {{'done', now, backlog}}, {{}}, {{}}
local repeated = tonumber(redis.call('GET', writer) or 0) >= tonumber(ARGV[3])

-- Each write is four arguments: entry, events, new names, receipt. One with a receipt also has a key.
local key = 5
for i = 5, #ARGV, 4 do
  local earlier = false
  if ARGV[i + 3] ~= '' then
    key = key + 1
    earlier = claimed[KEYS[key]] or redis.call('GET', KEYS[key])
    claimed[KEYS[key]] = earlier or ARGV[i + 3]
  end
  reply[#reply + 1] = earlier
  if not earlier then fresh[#fresh + 1] = {{i, KEYS[key]}} end
end
if repeated then return reply end
if now > tonumber(ARGV[2]) then return {{'late', now, backlog}} end
if revision ~= ARGV[1] then return {{'stale', now, backlog}} end
if #fresh == 0 then return reply end
if backlog > {MAX_BACKLOG} or (tonumber(total) or 0) > 2^62 then return {{'backlog', now, backlog}} end

local limits, unknown, seen = {{tonumber(ARGV[4]), {MAX_SIGNALS}}}, {{{{}}, {{}}}}, {{{{}}, {{}}}}
for _, write in ipairs(fresh) do
  for set, names in ipairs(cmsgpack.unpack(ARGV[write[1] + 2])) do
    for _, name in ipairs(names) do
      if not seen[set][name] and redis.call('SISMEMBER', KEYS[2 + set], name) == 0 then
        seen[set][name] = true
        table.insert(unknown[set], name)
      end
    end
  end
end
for set, names in ipairs(unknown) do
  if #names > 0 and redis.call('SCARD', KEYS[2 + set]) + #names > limits[set] then
    return {{'crowded', now, backlog}}
  end
end

for set, names in ipairs(unknown) do
  for i = 1, #names, 1000 do redis.call('SADD', KEYS[2 + set], unpack(names, i, math.min(i + 999, #names))) end
end
for _, write in ipairs(fresh) do
  local i = write[1]
  backlog = backlog + #ARGV[i]
  redis.call('RPUSH', log, ARGV[i])
  redis.call('HINCRBY', meta, 'events', ARGV[i + 1])
  if ARGV[i + 3] ~= '' then redis.call('SET', write[2], ARGV[i + 3], 'EX', {KEY_LIFE}) end
end
redis.call('HSET', meta, 'backlog', backlog)
redis.call('SET', writer, ARGV[3], 'EX', 60)
reply[3] = backlog
return reply
""")

_VACANCIES = Script(
    """
local room, refused = tonumber(ARGV[1]) - redis.call('SCARD', KEYS[1]), {}
for _, name in ipairs(cmsgpack.unpack(ARGV[2])) do
  if redis.call('SISMEMBER', KEYS[1], name) == 0 then
    room = room - 1
    if room < 0 then refused[#refused + 1] = name end
  end
end
return refused
""",
    "no-writes",
)

_APPEND_EDITS = Script("""
if redis.call('EXISTS', KEYS[1]) == 0 then return false end
redis.call('RPUSH', KEYS[2], ARGV[1])
redis.call('HINCRBY', KEYS[1], 'backlog', #ARGV[1])
return redis.call('HINCRBY', KEYS[1], 'asked', 1)
""")

_READ = Script(
    """
local entries, size = {}, 0
for first = tonumber(ARGV[1]), tonumber(ARGV[2]) - 1, 32 do
  for _, entry in ipairs(redis.call('LRANGE', KEYS[1], first, math.min(first + 32, tonumber(ARGV[2])) - 1)) do
    entries[#entries + 1], size = entry, size + #entry
    if size >= tonumber(ARGV[3]) then return entries end
  end
end
return entries
""",
    "no-writes",
)


@dataclass(slots=True)
class Write:
    """Changes that apply together or not at all."""

    changes: list[Change]
    events: int
    sensors: list[str]  # those that may be new to the fleet
    signals: list[str]
    key: str = ""  # with a key, the write applies once, and `receipt` is kept for whoever repeats it
    receipt: bytes = b""


class Appended(NamedTuple):
    """Only `done` has written anything. `crowded` means that the new names would pass a limit."""

    outcome: Literal["done", "late", "stale", "backlog", "crowded"]
    store_time: float
    backlog: int
    earlier: list[bytes | None]  # per write: the receipt that its key already had


async def append(
    store: Store, fleet: Fleet, writes: Sequence[Write], *, writer: str, sequence: int, deadline: float, within: float
) -> Appended:
    """Append unless the store's clock is past `deadline`. A writer's sequence number applies once."""
    keys = fleet_keys(fleet.name, "meta", "log", "sensors", "signals", f"writer:{writer}")
    arguments: list[Argument] = [fleet.revision, int(deadline * 1000), sequence, fleet.settings.max_sensors]
    for write in writes:
        arguments += _encode(write.changes), write.events, _encode((write.sensors, write.signals)), write.receipt
        if write.key:
            keys.append(fleet_key(fleet.name, f"once:{fleet.life}:{write.key}"))
    outcome, now, backlog, *earlier = await store.run(_APPEND, keys, arguments, within)
    return Appended(outcome.decode(), now / 1000, backlog, earlier)


async def without_room(
    store: Store, fleet: Fleet, kind: Literal["sensors", "signals"], names: Collection[str]
) -> set[str]:
    """Which of these names would not fit, if they were added in order."""
    if not names:
        return set()
    limit = fleet.settings.max_sensors if kind == "sensors" else MAX_SIGNALS
    refused = await store.run(_VACANCIES, [fleet_key(fleet.name, kind)], [limit, _encode(names)])
    return {name.decode() for name in refused}


async def append_edits(store: Store, fleet: str, edits: Sequence[Edit]) -> None:
    if not await store.run(_APPEND_EDITS, fleet_keys(fleet, "meta", "log"), [_encode(edits)]):
        raise NoSuchFleet(fleet)


class Stretch(NamedTuple):
    changes: list[Change]
    entries: int
    size: int


async def read(store: Store, fleet: str, start: int, stop: int, within: float) -> Stretch:
    """Entries from `start`, short of `stop`, up to a size that is quick to fold."""
    entries = await store.run(_READ, [fleet_key(fleet, "log")], [start, stop, FOLD_AT // 2], within)
    return Stretch([change for entry in entries for change in _decode(entry)], len(entries), sum(map(len, entries)))
