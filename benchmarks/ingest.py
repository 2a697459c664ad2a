"""Events per CPU second over HTTP: `python -m benchmarks.ingest [--seconds S] [batches] [formats]`.

CPU time is that of the store, the API and the worker together, until every event has been folded and evaluated.
"""

import argparse
import gzip
import json
import sys
import time
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.rig import KEY, Rig, cpu_seconds, load, request, zipf
from tests.support.processes import Processes, environment, free_port, is_live

SENSORS = 10_000
CONNECTIONS = {1: 64, 100: 32, 10_000: 4}
TARGETS = {1: 4, 100: 10, 10_000: 15}
PATH = "/v1/fleets/bench/events"


def batches(size, events=1_000_000):
    rng = np.random.default_rng(size)
    events = min(events, 200_000 * size)
    pairs = zip(rng.integers(0, SENSORS, events).tolist(), zipf(rng, events).tolist(), strict=True)
    flat = [{"sensor": f"sensor-{sensor}", "symbol": f"E{symbol}"} for sensor, symbol in pairs]
    return [flat[start : start + size] for start in range(0, events, size)]


def as_json(events):
    return json.dumps(events[0] if len(events) == 1 else events).encode()


def ours(bodies, size, seconds, settings=None, again=True):
    """Events per CPU second, and the requests' latencies."""
    requests = [request("POST", PATH, body) for body in bodies]
    with Rig() as rig:
        rig.call("PUT", "/v1/fleets/bench", json=settings or {})
        for body in bodies[:3]:  # loads the code that the first events need
            rig.call("PUT", "/v1/fleets/warm", json=settings or {})
            rig.call("POST", "/v1/fleets/warm/events", content=body)
        rig.call("POST", "/v1/fleets/warm/evaluations")
        rig.call("DELETE", "/v1/fleets/warm")
        before = rig.cpu()
        latencies = load(rig.front.url, cycle(requests) if again else requests, CONNECTIONS[size], seconds)
        rig.call("POST", "/v1/fleets/bench/evaluations")
        spent = rig.cpu() - before
        events = rig.call("GET", "/v1/fleets/bench")["events"]
        assert events == size * len(latencies), (events, len(latencies))
        return events / spent, latencies


def baseline(bodies, size, seconds):
    requests = [request("POST", PATH, body) for body in bodies]
    with Processes() as processes:
        store, url = processes.store(), f"http://127.0.0.1:{(port := free_port())}"
        command = [sys.executable, "-m", "uvicorn", "benchmarks.baseline:app", "--port", port, "--no-access-log"]
        env = environment(REDIS_URL=store.url, KEY=KEY, PYTHONPATH=Path(__file__).parents[1])
        api = processes.start(command, env=env, is_up=lambda: is_live(url))
        before = cpu_seconds(store, api)
        latencies = load(url, cycle(requests), CONNECTIONS[size], seconds)
        return size * len(latencies) / (cpu_seconds(store, api) - before), latencies


def compare_batches(seconds):
    print("| Batch | oddone, events per CPU second | Baseline | Ratio (target) | oddone's latency, ms | Baseline's |")
    print("|---|---|---|---|---|---|")
    for size, target in TARGETS.items():
        bodies = list(map(as_json, batches(size)))
        (rate, waits), (usual, usual_waits) = ours(bodies, size, seconds), baseline(bodies, size, seconds)
        spans = [f"{np.median(w) * 1000:.1f}, p99 {np.quantile(w, 0.99) * 1000:.0f}" for w in (waits, usual_waits)]
        print(f"| {size:,} | {rate:,.0f} | {usual:,.0f} | {rate / usual:.1f}x ({target}x) | {' | '.join(spans)} |")


def compare_formats(seconds, size=10_000):
    rng, plain = np.random.default_rng(1), batches(size)

    def timed(spell):
        return lambda events: as_json([event | {"ts": spell(time.time() - 60 * rng.random())} for event in events])

    def values(events):
        numbers = rng.lognormal(3, 0.5, size).round(1).tolist()
        return as_json([{"sensor": e["sensor"], "value": value} for e, value in zip(events, numbers, strict=True)])

    def mapped(events):
        return as_json([{"tags": {"host": e["sensor"]}, "fields": {"state": e["symbol"]}} for e in events])

    def newcomers(each):
        first = iter(range(0, 10**9, size))
        return lambda events: as_json([e | {"sensor": f"new-{n // each}"} for n, e in enumerate(events, next(first))])

    forms = {
        "JSON": as_json,
        "NDJSON": lambda events: "\n".join(map(json.dumps, events)).encode(),
        "CSV": lambda events: "\n".join(["sensor,symbol", *(",".join(e.values()) for e in events)]).encode(),
        "gzip": lambda events: gzip.compress(as_json(events)),
        "values": values,
        "epoch times": timed(float),
        "RFC 3339 times": timed(lambda ts: datetime.fromtimestamp(ts, UTC).isoformat()),
        "mapped fields": mapped,
    }
    print("| Form | Microseconds of CPU per event | Against JSON (target 3x) |\n|---|---|---|")
    mapping = {"fields": {"sensor": "tags.host", "symbols": {"state": "fields.state"}}}
    usual = None
    for name, spell in forms.items():
        cost = 1e6 / ours(list(map(spell, plain)), size, seconds, mapping if spell is mapped else None)[0]
        usual = usual or cost
        print(f"| {name} | {cost:.2f} | {cost / usual:.1f}x |")
    for each, events in (100, plain * 5), (1, plain[:20]):
        cost = 1e6 / ours(list(map(newcomers(each), events)), size, seconds, again=False)[0]
        print(f"| a new sensor every {each} events | {cost:.2f} | {cost / usual:.1f}x |".replace("1 events", "event"))


def main():
    parts = {"batches": compare_batches, "formats": compare_formats}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seconds", type=float, default=12)
    args = parser.parse_args()
    for part in args.parts:
        parts[part](args.seconds)


if __name__ == "__main__":
    main()
