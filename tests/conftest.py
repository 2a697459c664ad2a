import asyncio

import numpy as np
import pytest
import redis

from oddone.store.connection import Store
from tests.support.processes import Processes
from tests.support.service import Clock, Service


@pytest.fixture(scope="session")
def shared_redis():
    with Processes() as processes:
        yield processes.store(durable=False).url


@pytest.fixture
def processes():
    with Processes() as processes:
        yield processes


@pytest.fixture(scope="session")
def server():
    """The address of one `oddone serve` that all tests share, so each should use fleets of its own."""
    with Processes() as processes:
        yield processes.serve(ODDONE_WEBHOOK_ALLOW="127.0.0.0/8").url


@pytest.fixture
def redis_url(shared_redis):
    """An empty Redis."""
    with redis.Redis.from_url(shared_redis) as client:
        client.flushall()
    return shared_redis


@pytest.fixture
async def store(redis_url):
    store = await Store.connect(redis_url)
    yield store
    await store.close()


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def service(store, clock):
    return Service(store, clock)


@pytest.fixture
async def working(service):
    """The same service, with its worker's loop running."""
    stop = asyncio.Event()
    running = asyncio.create_task(service.worker.run(stop))
    yield service
    stop.set()
    await running
