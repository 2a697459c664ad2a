"""Which fleets exist, and when a worker should next look at each."""

from oddone.store.connection import Script, Store
from oddone.store.keys import HEARTBEAT, SCHEDULE

MAX_FLEETS = 10_000
_HEARTBEAT_LIFE_MS = 10_000

_ENLIST = Script("""
if redis.call('ZSCORE', KEYS[1], ARGV[1]) then return 1 end
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
return redis.call('ZADD', KEYS[1], 0, ARGV[1])
""")

_CLAIM = Script(
    """
local due = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, ARGV[3])
for _, fleet in ipairs(due) do redis.call('ZADD', KEYS[1], ARGV[2], fleet) end
return due
""",
    "allow-oom",
)

# A full store can shrink only if workers keep going, so these two must pass at `maxmemory`.
_HASTEN = Script("redis.call('ZADD', KEYS[1], 'LT', ARGV[1], ARGV[2])", "allow-oom")
_BEAT = Script("redis.call('SET', KEYS[1], 1, 'PX', ARGV[1])", "allow-oom")


class TooManyFleets(Exception):
    def __init__(self) -> None:
        super().__init__(f"there are already {MAX_FLEETS:,} fleets, which is the limit; delete one first")


async def enlist(store: Store, fleet: str) -> None:
    if not await store.run(_ENLIST, [SCHEDULE], [fleet, MAX_FLEETS]):
        raise TooManyFleets


async def strike(store: Store, fleet: str) -> None:
    await store.call("ZREM", SCHEDULE, fleet)


async def names(store: Store) -> list[str]:
    return sorted(name.decode() for name in await store.call("ZRANGE", SCHEDULE, 0, -1))


async def claim(store: Store, now: float, until: float, most: int) -> list[str]:
    """The fleets that have been due longest. Unless hastened, they are next offered at `until`."""
    return [name.decode() for name in await store.run(_CLAIM, [SCHEDULE], [now, until, most])]


async def hasten(store: Store, fleet: str, at: float = 0) -> None:
    """Have a worker look at the fleet no later than `at`."""
    await store.run(_HASTEN, [SCHEDULE], [at, fleet])


async def beat(store: Store) -> None:
    await store.run(_BEAT, [HEARTBEAT], [_HEARTBEAT_LIFE_MS])


async def worker_is_running(store: Store) -> bool:
    return bool(await store.call("EXISTS", HEARTBEAT))
