import contextlib
import time

import pytest

from tests.delivery.office import Office
from tests.support.receiver import Receiver
from tests.support.service import Clock


@pytest.fixture
def clock():
    """Near the real time, since the library that verifies signatures insists on it."""
    return Clock(time.time())


@pytest.fixture
async def office(store, clock):
    async with contextlib.aclosing(Office(store, clock)) as office:
        yield office


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def other():
    with Receiver() as receiver:
        yield receiver
