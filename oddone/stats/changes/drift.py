"""A sensor against its own longer past."""

from functools import partial
from typing import Any

import numpy as np

from oddone.stats.changes import wording
from oddone.stats.changes.features import LEVEL, SCATTER
from oddone.stats.changes.habits import LEAST_MARGIN, Habits, Reading, departure, group_effect, log_tail, twice
from oddone.stats.changes.past import Past
from oddone.stats.changes.stretch import Change, Stretch
from oddone.stats.changes.tables import TINY, Measures, Table, average
from oddone.stats.defaults import DEFAULT_DELTA
from oddone.stats.fleet.schedule import keep_cells
from oddone.stats.samples import Floats
from oddone.stats.verdict import Direction


def find_drift(
    past: Past, recent: Stretch, *, alpha: float = 0.05, delta: float = DEFAULT_DELTA, direction: Direction = "both"
) -> list[Change]:
    """The sensors whose symbols or values have left their own range, in a way that their peers' have not."""
    changes, known, recent = [], recent.past_rows(), recent.thickened()
    tests = len(known) * len(past.features.labels)
    for rows, sample in recent.blocks():
        habits, table = past.since_then(sample, known[rows], recent.start)
        reading = twice(partial(_measure, past.record.habits, past.least_part(recent), habits, table), table)
        z, now, expected = (
            wording.wanted(reading.z[:, 0], sample, direction),
            reading.total.mean[:, 0],
            reading.expected[:, 0],
        )
        log_p = log_tail(np.abs(z).max(axis=1), tests)
        for row in np.flatnonzero(log_p <= np.log(alpha)).tolist():
            if (distance := wording.distance(now[row], expected[row], sample)) >= delta:
                reasons = wording.reasons(
                    z[row], now[row], expected[row], past.features, keep_cells(sample, sample.row == row), "its"
                )
                whole_row = range(len(known))[rows][row]
                details: dict[str, Any] = {"distance": distance, "direction": wording.direction_of(z[row], sample)}
                details["since"] = float(past.until[known[whole_row]])
                changes.append(Change(whole_row, float(log_p[row]), reasons, details))
    return sorted(changes, key=lambda change: change.log_p)


def _measure(group: Habits, least_part: Floats, habits: Habits, table: Table, peers: Table) -> Reading:
    effect = group_effect(peers, habits.usual, habits.variance, habits.burst)
    table = table.only(np.isfinite(effect.exposure))
    total = table.total()
    expected = habits.usual + table.loading(habits.usual) * average(effect.size, table.exposure)
    pooled = total.exposure**2 / ((table.exposure**2 / effect.exposure).sum(axis=1, keepdims=True) + TINY) + TINY
    # When the group goes where it has never been, a sensor that stays behind has not drifted.
    low = np.minimum(expected, total.moved(habits.usual, group.above)) * least_part
    high = np.maximum(expected, total.moved(habits.usual, -group.below))
    margin = LEAST_MARGIN * total.unit(habits.variance)
    if isinstance(total, Measures):
        # Scatter that the sensor usually has, but not within this stretch, is a slower swing that moves its level.
        within = total.variance[..., LEVEL] * (1 + 3 * np.sqrt(habits.burst / (total.exposure + TINY))[..., LEVEL])
        margin[..., LEVEL] = np.sqrt(margin[..., LEVEL] ** 2 + (expected[..., SCATTER] - within).clip(min=0))
    return Reading(departure(total, habits, low, high, margin, pooled), total, habits, expected, pooled)
