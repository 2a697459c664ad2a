"""The connection to one Redis or Valkey node, or to a cluster."""

import asyncio
import hashlib
from collections.abc import Sequence
from typing import Any, Self

import redis
from redis import exceptions
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import ConstantBackoff, NoBackoff
from redis.retry import Retry as BlockingRetry

from oddone.store.keys import FORMAT

FORMAT_VERSION = 1
TIMEOUT = 2.5
_CONNECTIONS = 64

Argument = str | bytes | int | float
Command = tuple[Argument, ...]


class StoreUnavailable(Exception):
    """The store is down, stalled or full. It is worth trying again."""


class StoreFull(StoreUnavailable):
    pass


class StoreReadOnly(StoreUnavailable):
    pass


class StoreLoading(StoreUnavailable):
    pass


class StoreUnsuitable(Exception):
    """The store answers, but must not be used. The message says what to do."""


class Script:
    """Lua that runs whole or, at `maxmemory`, not at all, unless its flags say otherwise."""

    def __init__(self, body: str, flags: str = "") -> None:
        self.source = f"#!lua flags={flags}\n{body}"
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


_CLAIM_FORMAT = Script("redis.call('SET', KEYS[1], ARGV[1], 'NX') return redis.call('GET', KEYS[1])", "allow-oom")


class Store:
    """The other modules of this package are functions of one of these."""

    def __init__(self, client: Redis | RedisCluster) -> None:
        self.client = client
        self._free = asyncio.Semaphore(_CONNECTIONS)

    @classmethod
    async def connect(cls, url: str) -> Self:
        """Raises `StoreUnavailable` or `StoreUnsuitable`, and then has changed nothing."""
        options: dict[str, Any] = {
            "protocol": 2,
            "socket_timeout": None,  # `call` limits the whole wait instead
            "socket_connect_timeout": TIMEOUT,
            "retry": Retry(ConstantBackoff(0.05), 2, (exceptions.ConnectionError,)),
        }
        store = cls(Redis.from_url(url, **options))
        try:
            if (await store.call("INFO", "cluster")).get("cluster_enabled"):
                await store.close()
                store = cls(RedisCluster.from_url(url, require_full_coverage=False, **options))
            await store.check()
            await store.run(_CLAIM_FORMAT, [FORMAT], [FORMAT_VERSION])
        except BaseException:
            await store.close()
            raise
        return store

    async def close(self) -> None:
        await self.client.aclose()

    async def call(self, *command: Argument, within: float = TIMEOUT, **options: Any) -> Any:
        try:
            async with asyncio.timeout(within), self._free:
                return await self.client.execute_command(*command, **options)
        except TimeoutError:
            raise StoreUnavailable("the store did not answer in time") from None
        except exceptions.OutOfMemoryError as error:
            raise StoreFull("the store is out of memory") from error
        except exceptions.ReadOnlyError as error:
            raise StoreReadOnly("the store is a read-only replica") from error
        except exceptions.BusyLoadingError as error:
            raise StoreLoading("the store is loading its data") from error
        except (exceptions.RedisError, exceptions.RedisClusterException, OSError) as error:
            raise StoreUnavailable(f"the store cannot be used: {error}") from error

    async def run(
        self, script: Script, keys: Sequence[str], arguments: Sequence[Argument] = (), within: float = TIMEOUT
    ) -> Any:
        try:
            return await self.call("EVALSHA", script.sha, len(keys), *keys, *arguments, within=within)
        except StoreUnavailable as error:
            if not isinstance(error.__cause__, exceptions.NoScriptError):
                raise
        return await self.call("EVAL", script.source, len(keys), *keys, *arguments, within=within)

    async def nodes(self) -> list[dict[str, Any]]:
        """The `INFO` of each primary."""
        if isinstance(self.client, Redis):
            return [await self.call("INFO")]
        await self.call("EXISTS", FORMAT)  # learns the cluster's nodes
        asking = (self.call("INFO", target_nodes=node) for node in self.client.get_primaries())
        return list(await asyncio.gather(*asking))

    async def check(self) -> list[dict[str, Any]]:
        """Refuse a store that could lose our data, or whose data we could damage. Returns what `nodes` does."""
        nodes = await self.nodes()
        for node in nodes:
            if int(str(node["redis_version"]).split(".")[0]) < 7:
                raise StoreUnsuitable(f"the store is Redis {node['redis_version']}; use Redis 7 or later, or Valkey")
            if (policy := node.get("maxmemory_policy", "noeviction")) != "noeviction":
                raise StoreUnsuitable(
                    f"the store's maxmemory-policy is {policy}, which drops keys; set it to noeviction"
                )
        await self.check_format()
        return nodes

    async def check_format(self) -> None:
        if (stored := int(await self.call("GET", FORMAT) or 0)) > FORMAT_VERSION:
            raise StoreUnsuitable(
                f"the store's data has format {stored}, and this oddone knows up to {FORMAT_VERSION}; upgrade oddone"
            )


def answers(url: str) -> bool:
    """Whether a store is there and has loaded its data. It blocks for up to a second."""
    try:
        with redis.Redis.from_url(url, socket_timeout=1, retry=BlockingRetry(NoBackoff(), 0)) as client:
            return bool(client.ping())
    except exceptions.RedisError:
        return False
