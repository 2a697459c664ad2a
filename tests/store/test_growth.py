import gc
import tracemalloc

import numpy as np

from oddone.store import keys

HOUR = 3600


async def churn(service, rng, steps_per_period, periods, sensors, measure):
    """Sensors come and go, and a third of the symbols are never seen again. Returns a measure at each period's end."""
    await service.put("/v1/fleets/f", {"retention": "6h", "retire_after": "1h"})
    measures = []
    for step in range(steps_per_period * periods):
        senders = rng.integers(sensors, size=10 * sensors) + step * sensors // 10
        symbols = [f"{step}:{n}" if n % 3 == 0 else f"E{n % 5}" for n in rng.integers(10**6, size=len(senders))]
        events = [{"sensor": f"s{sensor}", "symbol": symbol} for sensor, symbol in zip(senders, symbols, strict=True)]
        await service.post(events + [{"sensor": f"s{sensor}", "value": rng.normal()} for sensor in senders])
        await service.tick(6 * HOUR / steps_per_period)
        await service.get("/v1/fleets/f/sensors")
        if (step + 1) % steps_per_period == 0:
            measures.append(await measure())
    return np.array(measures, float)


async def test_memory_levels_off_while_sensors_and_symbols_change(service, store, rng):
    async def measure():
        gc.collect()
        parts = [keys.fleet_key("f", part) for part in keys.FLEET_PARTS]
        stored = sum([await store.call("MEMORY USAGE", key, "SAMPLES", 0) or 0 for key in parts])
        return stored, tracemalloc.get_traced_memory()[0]

    await churn(service, rng, 2, 1, 40, measure)  # fills caches and imports before the tracing starts
    tracemalloc.start()
    try:
        (_, _), (stored, held), (_, _), (stored_later, held_later) = await churn(service, rng, 12, 4, 40, measure)
    finally:
        tracemalloc.stop()
    assert stored_later < 1.15 * stored
    assert held_later < held + 200_000
