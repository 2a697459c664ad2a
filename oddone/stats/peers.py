"""Which sensors differ from their peers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse, special

from oddone.stats.defaults import DEFAULT_DELTA
from oddone.stats.samples import Sample, Symbols
from oddone.stats.verdict import Direction, Explanation, Verdict

ENOUGH_EVENTS = 30


def find_outliers(
    counts: Any, alpha: float = 0.05, *, delta: float = DEFAULT_DELTA, names: Sequence[str] | None = None
) -> Verdict:
    """Compare the rows of a sensors-by-symbols matrix of counts, dense or sparse."""
    cells = sparse.coo_array(counts)
    row, column = (index.astype(np.int64) for index in cells.coords)
    names = [str(n) for n in range(cells.shape[1])] if names is None else names
    sample = Symbols(cells.shape[0], 1, row, np.zeros_like(row), cells.data.astype(np.int64), column, names)
    return compare_peers(sample, alpha=alpha, delta=delta)


def compare_peers(
    sample: Sample, *, alpha: float = 0.05, delta: float = DEFAULT_DELTA, direction: Direction = "both"
) -> Verdict:
    """Compare each sensor of one group with the others."""
    events = sample.events()
    if isinstance(sample, Symbols):
        column, names = sample.column, sample.names
    else:
        edges = np.unique(np.quantile(sample.low, np.linspace(0.1, 0.9, 9))) if len(sample.low) else np.zeros(1)
        column = np.searchsorted(edges, sample.low)
        names = [f"up to {edge:g}" for edge in edges] + [f"above {edges[-1]:g}"]
    table = sparse.csr_array((sample.count.astype(float), (sample.row, column)), (sample.sensors, len(names))).tocoo()
    row, column = table.coords
    share = table.data / events[row]
    pool = np.bincount(column, share, len(names)) / max(1, np.count_nonzero(events))
    squared = (1 - np.bincount(row, np.sqrt(share * pool[column]), sample.sensors)).clip(0) * (events > 0)
    root = np.cbrt(squared * events)
    z = np.zeros(sample.sensors)
    if np.count_nonzero(events) > 2:
        middle, upper = np.quantile(root[events > 0], [0.5, 0.84])
        z = (root - middle) / (1.3 * max(upper - middle, 0.25))
    tail = special.log_ndtr(-z)
    distance = np.sqrt(squared)
    log_p = np.where(distance >= delta, np.minimum(tail + np.log(max(1, sample.sensors)), 0), 0)

    def explain(sensor: int) -> Explanation:
        own = np.bincount(column[row == sensor], share[row == sensor], len(names))
        top = int(np.abs(np.sqrt(own) - np.sqrt(pool)).argmax())
        reason = f"{names[top]} is {own[top]:.1%} of its events, against {pool[top]:.1%} for peers"
        return Explanation([reason], None if isinstance(sample, Symbols) else ("high" if high[sensor] else "low"))

    high = np.bincount(row, share * column, sample.sensors) > pool @ np.arange(len(pool))
    if direction != "both" and not isinstance(sample, Symbols):
        log_p[high != (direction == "high")] = 0
    flagged = np.flatnonzero(log_p <= np.log(alpha))
    needed = (ENOUGH_EVENTS - events).clip(0).astype(np.int64)
    return Verdict(flagged[np.argsort(tail[flagged])], -tail / np.log(10), log_p, needed, distance, None, explain)
