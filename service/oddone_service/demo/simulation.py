"""A simulated station of pumps. Each is a little different, and a few have a fault."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddone.stats.samples import Floats, Ints

PUMPS = 120
HISTORY = 2 * 3600.0
EVERY = 10.0  # seconds between one pump's reports

_INTAKE_PUMPS = 72  # the others are boosters, which run hotter and at a higher pressure
_STATUSES = {
    "RUNNING": 0.78,
    "IDLE": 0.12,
    "PRIMING": 0.05,
    "FLUSHING": 0.03,
    "W11 low flow": 0.012,
    "W17 link retry": 0.006,
    "E03 overcurrent": 0.0015,
    "E42 seal leak": 0.0005,
}
_LEAK = list(_STATUSES).index("E42 seal leak")


class Planted(NamedTuple):
    pump: int
    minutes: int  # before the demo started
    what: str

    @property
    def sensor(self) -> str:
        return _NAMES[self.pump]


_NAMES = [f"pump-{number:03}" for number in range(PUMPS)]
LEAKING = Planted(17, 50, "reports E42 seal leak in a fifth of its statuses")
WEEPING = Planted(31, 90, "has the early stage of the same leak, in 1 status of 40")
HOT = Planted(58, 35, "has a bearing that runs 9 degrees hot")
STARVED = Planted(93, 80, "loses a quarter of its pressure in 1 reading of 6")
DEAD = Planted(104, 12, "has stopped reporting")
PLANTED = (LEAKING, WEEPING, HOT, STARVED, DEAD)


@dataclass(frozen=True)
class _Reports:
    pump: Ints
    time: Floats  # from the start of the demo

    def having(self, fault: Planted) -> np.typing.NDArray[np.bool_]:
        return np.equal(self.pump, fault.pump) & (self.time >= -60 * fault.minutes)


class Station:
    def __init__(self, start: float, seed: int = 1) -> None:
        self._start = start
        self._rng = rng = np.random.default_rng(seed)
        self._turn = rng.uniform(0, EVERY, PUMPS)
        self._phase = rng.uniform(0, 2 * np.pi, PUMPS)
        self._booster = np.arange(PUMPS) >= _INTAKE_PUMPS
        mix = np.array(list(_STATUSES.values())) * rng.lognormal(0, 0.12, (PUMPS, len(_STATUSES)))
        self._mix = (mix / mix.sum(axis=1, keepdims=True)).cumsum(axis=1)[:, :-1]
        self._temperature = np.where(self._booster, 64, 56) + rng.normal(0, 0.7, PUMPS)
        self._pressure = np.where(self._booster, 640, 310) * rng.lognormal(0, 0.008, PUMPS)

    def events(self, since: float, until: float) -> list[pa.Table]:
        """What the pumps report in this time, in seconds from the start, as a table for each signal."""
        times = np.arange(since // EVERY, until // EVERY + 1)[:, None] * EVERY + self._turn
        due = (since <= times) & (times < until)
        due[:, DEAD.pump] &= times[:, DEAD.pump] < -60 * DEAD.minutes
        reports = _Reports(np.nonzero(due)[1], times[due])
        common = {
            "sensor": pa.array(_NAMES).take(reports.pump),
            "group": pa.array(["intake", "booster"]).take(self._booster[reports.pump].astype(np.int8)),
            "ts": (self._start + reports.time).round(3),
        }
        readings = {
            "status": {"symbol": self._status(reports)},
            "bearing_temp_c": {"value": self._bearing(reports).round(1)},
            "pressure_kpa": {"value": self._outlet(reports).round()},
        }
        size = len(reports.pump)
        return [pa.table(common | own | {"signal": pa.repeat(signal, size)}) for signal, own in readings.items()]

    def _status(self, reports: _Reports) -> pa.Array:
        usual, faulty = self._rng.random((2, len(reports.pump)))
        status = (usual[:, None] > self._mix[reports.pump]).sum(axis=1)
        status[faulty < reports.having(LEAKING) / 5 + reports.having(WEEPING) / 40] = _LEAK
        return pa.array(list(_STATUSES)).take(status)

    def _bearing(self, reports: _Reports) -> Floats:
        ambient = 0.6 * np.sin(reports.time / 1500)
        wander = 0.3 * np.sin(reports.time / 400 + self._phase[reports.pump])
        return self._rng.normal(self._temperature[reports.pump] + ambient + wander + 9 * reports.having(HOT), 1.4)

    def _outlet(self, reports: _Reports) -> Floats:
        starved = reports.having(STARVED) & (self._rng.random(len(reports.pump)) < 1 / 6)
        return self._pressure[reports.pump] * self._rng.normal(1 - starved / 4, 0.022)
