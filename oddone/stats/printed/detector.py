"""The outlier detector of section VII and the two-symbol case of section V-A, gated by their sample sizes."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from oddone.stats import bounds
from oddone.stats.fleet.wording import symbol_reason
from oddone.stats.printed.closeness import Reference, Stream, check_delta
from oddone.stats.samples import Floats, Ints, Sample
from oddone.stats.signatures.columns import columns_around
from oddone.stats.verdict import Explanation, Verdict

_TEST_ERROR = 1 / 4


def compare_printed(sample: Sample, *, alpha: float = 0.05, delta: float, outliers: int | None = None) -> Verdict:
    """Find the sensors that are at least `delta` from the rest in L1, if all the rest are identical.

    A sensor takes part once it has the events that the paper's bound asks for, and nobody does until most have.
    `outliers` is the most that there may be: by default the paper's limit, a twelfth of the sensors.
    """
    check_delta(delta)
    if not 0 < alpha < 1 or (outliers is not None and outliers < 1):
        raise ValueError("alpha must be between 0 and 1, and outliers at least 1")
    columns, events = columns_around(sample, []), sample.events()
    used = np.flatnonzero(np.bincount(columns.of_cell, minlength=len(columns)))
    counts = sparse.csr_array((sample.count, (sample.row, columns.of_cell)), (sample.sensors, len(columns)))[:, used]
    sensors = max(1, int(np.count_nonzero(events)))
    outliers = outliers or max(1, sensors // 12)
    enough = bounds.upper_bound(sensors, outliers, len(used), delta, alpha)

    shortfall = (enough - events).clip(0, 2.0**62).astype(np.int64)
    quorum = max(3, sensors // 2 + 1)
    needed = shortfall.clip(min=np.sort(shortfall)[quorum - 1]) if sensors >= quorum else shortfall
    ready = np.flatnonzero(needed == 0)
    log_tail, odd = np.zeros(sample.sensors), np.zeros(sample.sensors, bool)
    if len(ready) >= quorum and len(used) == 2:
        log_tail[ready], odd[ready] = cluster_two_symbols(counts[ready].toarray(), delta)
    elif len(ready) >= quorum and len(used) > 2:
        repeats = bounds.repeats(sensors, alpha)
        log_tail[ready], odd[ready] = vote(counts[ready], enough / repeats, repeats, outliers, delta)
    log_p = np.where(odd, (log_tail + np.log(sensors)).clip(max=0), 0)
    flagged = np.flatnonzero(log_p <= np.log(alpha))

    shares = sparse.csr_array(counts / events.clip(min=1)[:, None])
    typical = (events > 0) & ~odd
    pool = np.asarray(shares.T @ typical) / max(1, typical.sum())
    distance = np.sqrt((1 - np.asarray(shares.sqrt() @ np.sqrt(pool))).clip(min=0)) * (events > 0)

    def explain(row: int) -> Explanation:
        if not events[row]:
            return Explanation([])
        own = shares[[row]].toarray()[0]
        top = int(np.abs(own - pool).argmax())
        label = columns.describe(used[[top]])[0][0]
        return Explanation(
            [
                symbol_reason(label, own[top], pool[top]),
                f"its L1 distance from its peers is {np.abs(own - pool).sum():.2g}",
            ]
        )

    order = np.lexsort((-distance[flagged], log_p[flagged]))
    return Verdict(flagged[order], -log_tail / np.log(10), log_p, needed, distance, None, explain)


def vote(
    counts: sparse.csr_array, events: float, repeats: int, outliers: int, delta: float
) -> tuple[Floats, NDArray[np.bool_]]:
    """Repeat the closeness test between each row and a random pool of others, on `events` fresh events per row.

    Returns the log chance that a typical row gets so many votes against it, and whether they are a majority. The paper
    draws one pool, which holds an outlier one time in twelve. Drawing one per repeat lets the majority absorb that.
    """
    sensors, rng = counts.shape[0], np.random.default_rng(0)
    size = max(1, sensors // (12 * outliers))
    n1 = size * events / 4
    pools = np.array([rng.choice(sensors, size, replace=False) for _ in range(repeats)])
    streams = {row: Stream(counts[[row]].toarray()[0], rng) for row in np.unique(pools)}
    references = [Reference([streams[row] for row in pool], n1, min(events / 2, n1), delta) for pool in pools]

    against, cast = np.zeros((2, sensors), np.int64)
    for row in range(sensors):
        stream = streams.get(row) or Stream(counts[[row]].toarray()[0], rng)
        tests = np.flatnonzero((pools != row).all(axis=1))
        cast[row] = len(tests)
        for done, test in enumerate(tests):
            if 2 * (done - against[row]) >= len(tests):  # a majority against it is no longer possible
                break
            against[row] += bool(references[test].failed(stream))
    error = min(1, _TEST_ERROR + size * outliers / sensors)
    return np.log(special.bdtrc(against - 1, cast, error).clip(min=1e-300)), 2 * against > cast


def cluster_two_symbols(counts: Ints, delta: float) -> tuple[Floats, NDArray[np.bool_]]:
    """Link rows within delta / 4. Returns Hoeffding's log bound for each, and who is outside the largest cluster."""
    events = counts.sum(axis=1)
    share = counts[:, 0] / events
    ranked = np.sort(share)
    largest = max(np.split(ranked, np.flatnonzero(np.diff(ranked) > delta / 4) + 1), key=len)
    gap = np.abs(share - share.clip(largest[0], largest[-1]))
    return (np.log(2) - events.min() * gap**2 / 2).clip(max=0), gap > 0
