"""Write alternatives.json: what each peer achieves. Needs pyod, and takes a few minutes.

    python -m benchmarks.scorecard.rate_alternatives DATA_FOLDER

On simulated fleets a peer is handed a perfect threshold: the one that 5% of healthy fleets cross,
found by simulating the true distribution. No user could have it, and the product does not get it.
On recorded fleets a peer uses its customary rule.
"""

import json
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.scorecard import alternatives, fleets, recorded
from benchmarks.scorecard.fleets import Fleet
from benchmarks.scorecard.measure import ALPHA, TRIALS, draws, events_needed

HEALTHY_TRIALS = 60
_thresholds: dict[bytes, dict[str, float]] = {}
_recalls: dict[tuple[object, bytes], dict[str, float]] = {}


def _key(fleet: Fleet) -> bytes:
    return fleet.typical.tobytes() + repr(replace(fleet, fault=None, faulty=0)).encode()


def thresholds(fleet: Fleet) -> dict[str, float]:
    if (key := _key(fleet)) not in _thresholds:
        runs = [alternatives.scores(counts) for counts in draws(fleet.healthy(), HEALTHY_TRIALS, 1)]
        _thresholds[key] = {p: float(np.quantile([r[p].max() for r in runs], 1 - ALPHA)) for p in runs[0]}
    return _thresholds[key]


def recalls(fleet: Fleet) -> dict[str, float]:
    if (key := (fleet.fault, _key(fleet))) not in _recalls:
        runs = [alternatives.scores(counts) for counts in draws(fleet, TRIALS, 2)]
        _recalls[key] = {
            peer: float(np.mean([run[peer][: fleet.faulty] > limit for run in runs]))
            for peer, limit in thresholds(fleet).items()
        }
    return _recalls[key]


def recall(peer: str, fleet: Fleet) -> float:
    return recalls(fleet)[peer]


def grades(cases: list[recorded.Case]) -> dict[str, dict[str, float]]:
    runs = [alternatives.verdicts(events) for events, _ in cases]
    return {peer: recorded.grade(cases, [run[peer] for run in runs]) for peer in runs[0]}


def rate(power: dict[str, Fleet], hard: dict[str, Fleet], sets: recorded.Sets, out: Path) -> None:
    names = list(recalls(next(iter(hard.values()))))
    table = {
        "events needed": {
            name: {peer: round(events_needed(partial(recall, peer), fleet)) for peer in names}
            for name, fleet in power.items()
        },
        "recall": {name: {p: round(r, 3) for p, r in recalls(fleet).items()} for name, fleet in hard.items()},
        "recorded": {name: grades(cases) for name, cases in sets.items()},
    }
    out.write_text(json.dumps(table, indent=1) + "\n")


if __name__ == "__main__":
    rate(fleets.POWER, fleets.HARD, recorded.load(Path(sys.argv[1])), Path(__file__).with_name("alternatives.json"))
