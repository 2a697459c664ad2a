import asyncio
import time

import httpx
import pytest
import redis

from oddone.store.connection import FORMAT_VERSION, Store, StoreUnsuitable
from tests.support.chaos import survive
from tests.support.processes import wait_for
from tests.support.service import Service
from tests.support.traffic import symbol_events

BATCH = [{"sensor": f"s{i % 20}", "symbol": "x" * 200} for i in range(500)]


@pytest.fixture
async def own(processes, clock):
    """A store process of the test's own, and a service on it."""
    node = processes.store()
    store = await Store.connect(node.url)
    yield node, Service(store, clock)
    await store.close()


async def offer(service, key=None):
    return await service.http.post("/v1/fleets/f/events", json=BATCH, headers={"Idempotency-Key": key} if key else {})


async def folded(service):
    await service.tick()
    total = (await service.get("/v1/fleets/f"))["events"]
    assert total == sum(sensor["events"] for sensor in (await service.get("/v1/fleets/f/sensors"))["sensors"])
    return total


async def test_a_full_store_refuses_whole_batches_and_recovers_by_folding(own):
    node, service = own
    with redis.Redis.from_url(node.url) as client:
        client.config_set("maxmemory", client.info()["used_memory"] + 4 * 2**20)
    taken = 0
    while (response := await offer(service)).is_success:
        taken += 1
        assert taken < 200
    assert (response.status_code, "retry-after" in response.headers) == (503, True)
    assert "out of memory" in response.json()["detail"]
    with redis.Redis.from_url(node.url) as client:  # now too full for even a small write
        client.config_set("maxmemory", client.info()["used_memory"] - 2**20)
    assert (await service.http.get("/readyz")).status_code == 503
    assert await folded(service) == taken * len(BATCH) > 0
    assert (await offer(service)).is_success
    assert await folded(service) == (taken + 1) * len(BATCH)


async def test_a_full_store_takes_a_shorter_retention_but_no_new_fleet(own):
    node, service = own
    await offer(service)
    await service.tick(7200)
    with redis.Redis.from_url(node.url) as client:
        client.config_set("maxmemory", 1)
    await service.put("/v1/fleets/f", {"retention": "1h"})
    assert await folded(service) == 0
    assert (await service.http.put("/v1/fleets/g", json={})).status_code == 503


async def test_a_store_paused_for_ten_seconds_refuses_and_applies_none_of_it_afterwards(own):
    node, service = own
    await offer(service)
    node.pause()
    ends, refusals = time.monotonic() + 10, []
    while time.monotonic() < ends:
        refusals += await asyncio.gather(offer(service), offer(service, "again"), offer(service))
    node.resume()
    assert {(response.status_code, "retry-after" in response.headers) for response in refusals} == {(503, True)}
    assert await folded(service) == len(BATCH)
    for _ in range(2):
        assert (await offer(service, "again")).is_success
    assert await folded(service) == 2 * len(BATCH)


async def test_a_killed_store_keeps_what_it_acknowledged_and_its_keys(own):
    node, service = own
    await offer(service, "once")
    node.kill()
    assert (await offer(service)).status_code == 503
    node.start()
    assert (await offer(service, "once")).is_success
    assert await folded(service) == len(BATCH)


async def test_data_in_a_newer_format_is_refused_untouched(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        client.set("oddone:format", FORMAT_VERSION + 1)
        with pytest.raises(StoreUnsuitable, match="upgrade oddone"):
            await Store.connect(redis_url)
        assert {key: client.get(key) for key in client.scan_iter()} == {b"oddone:format": b"%d" % (FORMAT_VERSION + 1)}


def test_a_restart_keeps_every_count_setting_and_open_alert(processes, rng):
    server = processes.serve()

    def state():
        fleet, alerts = http.get("/v1/fleets/f").json(), http.get("/v1/alerts", params={"status": "open"}).json()
        return fleet["events"], fleet["sensors"], fleet["retention"], {alert["id"] for alert in alerts["alerts"]}

    with httpx.Client(base_url=server.url, timeout=60) as http:
        http.put("/v1/fleets/f", json={"retention": "3d"})
        http.post("/v1/fleets/f/events", json=symbol_events(rng, faulty=3))
        http.post("/v1/fleets/f/evaluations")
        http.post("/v1/fleets/f/events", json=symbol_events(rng, faulty=3))
        before = state()
        assert (*before[:3], len(before[3])) == (60_000, 100, "3d", 3)
        server.stop()
        server.start()
        wait_for(lambda: http.post("/v1/fleets/f/evaluations").is_success)
        assert state() == before


@pytest.mark.timeout(400)
def test_kills_across_a_cluster_leave_counts_exact_and_each_fault_alerted_once():
    assert survive(kills=6, seed=1) > 0
