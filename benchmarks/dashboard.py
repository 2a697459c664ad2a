"""What the dashboard's requests cost in a large fleet: `python -m benchmarks.dashboard [--sensors N]`.

Times are the CPU time of the API and the store together, after one request that is not timed.
"""

import argparse
import time

import numpy as np

from benchmarks.rig import Rig, cpu_seconds

FLEET = "/v1/fleets/large"
PERIODS, READINGS, GROUPS, REPEATS = 6, 5, 4, 10


def fill(rig, sensors):
    """Sensor 7 reads high."""
    rng = np.random.default_rng(0)
    rig.call("PUT", FLEET, json={"interval": "2m"})
    for period in range(PERIODS):
        at = time.time() - 3600 * period
        for _ in range(READINGS):
            values = rng.normal(50 + 20 * (np.arange(sensors) == 7), 2).round(1).tolist()
            rows = "".join(f"sensor-{n},site-{n % GROUPS},{value},{at:.0f}\n" for n, value in enumerate(values))
            while rig.http.post(f"{FLEET}/events", content=f"sensor,group,value,ts\n{rows}").status_code in (429, 503):
                time.sleep(1)
    rig.call("PUT", FLEET, json={"interval": "1h"})
    rig.call("POST", f"{FLEET}/evaluations")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, default=100_000)
    sensors = parser.parse_args().sensors
    requests = {
        "The fleet's picture": "overview",
        "Search": "sensors?q=R-77&order=score&limit=15",
        "A late page, by score": f"sensors?order=score&limit=15&offset={sensors - 15}",
        "A sensor's profile": "profiles/sensor-7",
    }
    with Rig() as rig:
        fill(rig, sensors)
        print(f"{sensors:,} sensors, {sensors * PERIODS * READINGS:,} values\n")
        print("| Request | CPU ms | Answer, kB |\n|---|---|---|")
        for name, path in requests.items():
            rig.call("GET", f"{FLEET}/{path}")
            before = cpu_seconds(rig.front, rig.redis)
            for _ in range(REPEATS):
                size = len(rig.http.get(f"{FLEET}/{path}").raise_for_status().content)
            spent = (cpu_seconds(rig.front, rig.redis) - before) / REPEATS
            print(f"| {name} | {1000 * spent:.0f} | {size / 1000:.0f} |")


if __name__ == "__main__":
    main()
