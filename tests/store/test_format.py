"""`format-1.oddone` is a backup that format 1 wrote. Every later version must open it, so it is never written again.

Its fleet has 16 pumps with a day of symbols and values. Two had a fault, and one of those recovered. Its last events,
a new sensor and a new name are still in the log, and three messages wait for a receiver on a closed loopback port.
"""

from pathlib import Path

import pytest

from oddone.store.backup.restoring import restore
from tests.support.access import Guarded, client_of
from tests.support.traffic import symbol_events

FLEET = "/v1/fleets/pumps"
AGE = 400  # seconds from the start of the tests' clock to the backup
EVENTS = 305_329
READ_KEY = "odd_5dab267f53b5c5b1fdb979ab09fb65140f43fdb2c2f674e1"  # opens nothing but this file's store


@pytest.fixture
async def opened(service):
    with Path(__file__).with_name("format-1.oddone").open("rb") as file:
        assert await restore(service.store, file) == ["pumps"]
    service.clock.advance(AGE)
    return service


async def story(service):
    return [(a["id"], a["sensor"], a["resolution"]) for a in (await service.get("/v1/alerts"))["alerts"]]


async def test_what_was_stored_is_served(opened):
    fleet = await opened.get(FLEET)
    assert (fleet["events"], fleet["sensors"], fleet["retention"], fleet["alpha"]) == (EVENTS, 17, "3d", 0.01)
    assert fleet["signals"] == {"pressure": {"direction": "high"}}
    (outlier,) = (await opened.get(f"{FLEET}/outliers"))["outliers"]
    assert (outlier["sensor"], outlier["reasons"][0]) == ("pump-0", "E42 is 26% of its events, against 0.5% for peers")
    sensor = await opened.get(f"{FLEET}/sensors/pump-3")
    assert (sensor["name"], sensor["group"], sensor["events"]) == ("Boiler feed", "north", 18_780)
    overload, seal = (await opened.get(f"{FLEET}/signatures"))["signatures"]
    assert overload["ranges"] == [{"low": 101_400, "high": 101_500, "weight": 1}]
    assert seal["weights"] == {"E42": 0.7, "E43": 0.3}
    (mute,) = (await opened.get(f"{FLEET}/mutes"))["mutes"]
    assert (mute["sensor"], mute["comment"]) == ("pump-9", "Part on order")
    assert await story(opened) == [
        ("pumps-692d6c91d1f13565", "pump-0", None),
        ("pumps-3a3b29f0371ed417", "pump-1", "recovered"),
    ]
    (receiver,) = (await opened.get("/v1/webhooks"))["webhooks"]
    pending = (await opened.get(f"/v1/webhooks/{receiver['id']}/deliveries", status="pending"))["deliveries"]
    assert sorted(delivery["type"] for delivery in pending) == ["alert.opened", "alert.opened", "alert.resolved"]


async def test_its_key_still_opens_its_fleet_alone(opened):
    reader = client_of(Guarded(opened.store, opened.clock).app, READ_KEY)
    assert [(await reader.get(path)).status_code for path in (FLEET, "/v1/fleets/other")] == [200, 403]


async def test_its_log_folds_into_its_counts(opened):
    await opened.tick(fleet="pumps")
    sensors = {row["sensor"]: row for row in (await opened.get(f"{FLEET}/sensors"))["sensors"]}
    assert sum(row["events"] for row in sensors.values()) == EVENTS
    assert (sensors["hall/Ω 7"]["events"], sensors["pump-4"]["name"]) == (1, "Sump")
    assert [name for name, row in sensors.items() if row["status"] == "outlier"] == ["pump-0"]
    pressure = await opened.get(f"{FLEET}/profiles/pump-3", signal="pressure", window="1d")
    (median,) = (row["value"]["own"] for row in pressure["percentiles"] if row["percentile"] == 50)
    assert median == pytest.approx(101_325, abs=1)  # of about 480 draws whose standard deviation is 5


async def test_its_open_alert_lives_on_until_the_sensor_recovers(opened, rng):
    for _ in range(10):
        await opened.post(symbol_events(rng, sensors=16, signal="status"), "pumps")
        await opened.tick(30, "pumps")
    assert await story(opened) == [
        ("pumps-692d6c91d1f13565", "pump-0", "recovered"),
        ("pumps-3a3b29f0371ed417", "pump-1", "recovered"),
    ]
