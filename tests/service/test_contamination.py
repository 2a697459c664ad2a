import httpx
import numpy as np
import pytest

from benchmarks.papers.faults import given, shuffled_zipf
from benchmarks.scorecard.fleets import ZIPF
from tests.support.processes import wait_for
from tests.support.receiver import Receiver
from tests.support.traffic import CODES, HEALTHY, sensor_id

FLEET = "/v1/fleets/f"
LOG_LINES = [f"line {number}" for number in range(600)]


def counted(rng, names, healthy, fault, fractions, each):
    """Sixty sensors, of which the first few have the fault in these fractions of their events."""
    fraction = np.r_[fractions, np.zeros(60 - len(fractions))][:, None]
    counts = rng.multinomial(each, (1 - fraction) * healthy + fraction * fault)
    return [
        {"sensor": sensor_id(row), "symbol": names[column], "count": int(counts[row, column])}
        for row, column in zip(*np.nonzero(counts), strict=True)
    ]


def codes(rng, *fractions):
    return counted(rng, CODES, HEALTHY, [0, 0, 0, 1], fractions, 2000)


def log_lines(rng, *fractions):
    healthy, fault = (np.arange(1.0, 601) ** -exponent for exponent in (1.1, 0.8))
    each = np.where(np.arange(60), 1000, 5000)
    return counted(rng, LOG_LINES, healthy / healthy.sum(), rng.permutation(fault / fault.sum()), fractions, each)


def temperatures(rng, *fractions):
    table = rng.normal(20, 1, (60, 400))
    for row, fraction in enumerate(fractions):
        table[row, : int(400 * fraction)] = rng.uniform(30, 35, int(400 * fraction))
    return [{"sensor": sensor_id(row), "value": value} for row in range(60) for value in table[row].round(2).tolist()]


async def contaminated(service, signature):
    found = (await service.get(f"{FLEET}/contamination"))["contaminated"]
    return {each["sensor"]: each for each in found if each["signature"] == signature}


@pytest.mark.parametrize(
    ("traffic", "signature"), [(codes, {"weights": {"E42": 1}}), (temperatures, {"ranges": [{"low": 30, "high": 35}]})]
)
async def test_a_given_signature_finds_the_sensors_that_show_it_until_it_is_deleted(working, rng, traffic, signature):
    await working.post(traffic(rng, 0.1, 0.05))
    await working.put(f"{FLEET}/signatures/worn", signature)
    found = await contaminated(working, "worn")
    assert list(found) == ["pump-0", "pump-1"]
    assert [each["fraction"] for each in found.values()] == pytest.approx([0.1, 0.05], abs=0.015)
    assert found["pump-0"]["interval"][0] < 0.1 < found["pump-0"]["interval"][1]
    assert found["pump-0"]["p_value"] < 1e-4

    await working.call("DELETE", f"{FLEET}/signatures/worn")
    assert not await contaminated(working, "worn")


@pytest.mark.parametrize("traffic", [codes, log_lines, temperatures])
async def test_a_captured_signature_finds_others_but_never_its_source(working, rng, traffic):
    await working.post(traffic(rng, 0.6, 0.1))
    await working.put(f"{FLEET}/signatures/worn", {"sensor": "pump-0"})
    found = await contaminated(working, "worn")
    assert list(found) == ["pump-1"]
    assert found["pump-1"]["fraction"] == pytest.approx(0.1, abs=0.035)


async def test_an_outlier_reveals_the_early_stage_of_its_fault_in_others(working, rng):
    await working.post(log_lines(rng, 1, 0.04, 0.04, 0.04, 0.04))
    outliers = {each["sensor"] for each in (await working.call("POST", f"{FLEET}/evaluations"))["outliers"]}
    found = await contaminated(working, "like:pump-0")
    assert "pump-0" in outliers
    assert len(found) >= 2
    assert found.keys() <= {sensor_id(number) for number in range(1, 5)} - outliers


@pytest.mark.parametrize("signature", ["given", "captured", "like:pump-0"])
def test_a_fault_too_faint_to_make_an_outlier_reaches_the_webhook(server, rng, signature):
    fleet, fault = f"faint-{signature[:4]}", shuffled_zipf(ZIPF, rng)
    fractions = [signature != "given", *[0.05] * 6]
    events = counted(rng, list(map(str, range(len(ZIPF)))), ZIPF, fault, fractions, np.where(np.arange(60), 2000, 5000))
    known = given(fault)
    bodies = {
        "given": {"weights": dict(zip(known.names, known.weights, strict=True))},
        "captured": {"sensor": "pump-0"},
    }

    def alerts():
        data = [request.verified(hook["secret"])["data"] for request in receiver.accepted]
        return [each for each in data if (each["fleet"], each["kind"]) == (fleet, "contamination")]

    with Receiver() as receiver, httpx.Client(base_url=f"{server}/v1", trust_env=False, timeout=60) as http:
        hook = http.post("/webhooks", json={"url": receiver.url}).raise_for_status().json()
        try:
            http.post(f"/fleets/{fleet}/events", json=events).raise_for_status()
            if signature in bodies:
                http.put(f"/fleets/{fleet}/signatures/{signature}", json=bodies[signature]).raise_for_status()
            http.post(f"/fleets/{fleet}/evaluations").raise_for_status()
            opened = wait_for(alerts)
            found = http.get(f"/fleets/{fleet}/contamination").json()["contaminated"]
        finally:
            http.delete(f"/webhooks/{hook['id']}")
    faint = {sensor_id(number) for number in range(1, 7)}
    assert {each["sensor"] for each in opened} <= faint
    assert {each["sensor"] for each in opened} & {each["sensor"] for each in found if each["signature"] == signature}
