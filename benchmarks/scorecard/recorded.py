"""Real fleets whose odd members were named by the people who recorded them.

The data is not part of the project; docs/methods/peers.md credits it. Its folder holds `truth.json`, which maps each
set and fleet to the odd sensors, and for each set a `NAME.csv.gz` with the columns `sensor`, `symbol` or `value`, and
optionally `fleet`.
"""

import json
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

Case = tuple[pd.DataFrame, Collection[str]]  # events (sensor, and symbol or value), and the odd sensors
Sets = dict[str, list[Case]]


def load(folder: Path) -> Sets:
    sets = {}
    for name, truth in json.loads((folder / "truth.json").read_text()).items():
        events = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False)
        fleets = dict(list(events.groupby("fleet"))) if "fleet" in events else {name: events}
        sets[name] = [
            (fleets[fleet].drop(columns=["fleet", "ts"], errors="ignore"), odd) for fleet, odd in truth.items()
        ]
    return sets


def average_precision(scores: pd.Series, odd: Collection[str]) -> float:
    """Ties count against the detector."""
    rank = scores.rank(ascending=False, method="max")[list(odd)]
    return float(np.mean(rank.rank(method="max") / rank))


def grade(cases: list[Case], verdicts: list[tuple[pd.Series, Collection[str]]]) -> dict[str, float]:
    """Ranking: mean average precision. Verdicts: F1 over all the set's fleets, healthy ones included."""
    pairs = [(set(odd), scores, set(flagged)) for (_, odd), (scores, flagged) in zip(cases, verdicts, strict=True)]
    hits = sum(len(odd & flagged) for odd, _, flagged in pairs)
    return {
        "ranking": round(float(np.mean([average_precision(scores, odd) for odd, scores, _ in pairs if odd])), 3),
        "F1": round(2 * hits / sum(len(odd) + len(flagged) for odd, _, flagged in pairs), 3),
    }
