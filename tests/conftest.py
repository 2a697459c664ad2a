import asyncio
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import redis

from oddone.store.connection import Store
from tests.support.service import Clock, Service


@pytest.fixture(scope="session")
def shared_redis():
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "redis.sock")
        command = ["redis-server", "--port", "0", "--unixsocket", socket, "--dir", folder, "--save", ""]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            while not socket.exists():
                time.sleep(0.01)
            yield f"unix://{socket}"
            server.terminate()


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
